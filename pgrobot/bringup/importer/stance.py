"""Finds a standing pose, in the trunk's frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bringup.importer.bearings import knee_ways
from pgrobot.bringup.importer.legs import Chain, geometry_of
from pgrobot.bringup.importer.skeleton import NO_JOINT, Skeleton, lengths, surface_of
from pgrobot.errors import UserError
from pgrobot.gait.trot.paths import FRONT, LEFT
from pgrobot.robot.geometry import GRAVITY_M_S2, Geometry
from pgrobot.robot.inverse import straight_knees_rad

# From the best for striding to the best for weak motors or a low belly.
TALLNESS = (0.0, 0.25, 0.5, 0.75, 1.0)
# How far a dog's feet stand apart and forward, in leg lengths. Soft joints need a wider footing.
FOOTINGS = ((0.0, 0.0), (0.1, -0.1), (0.1, 0.1), (0.2, -0.15), (0.2, 0.15))
DOG_HEIGHT = (0.74, 0.93)  # of the leg at full stretch
SPIDER_SHIN_RAD = (0.9, 1.35)  # below level
SPIDER_SPLAY_RAD = 1.0  # from the body's long axis
EASY_LOAD = 0.3  # of a motor's peak torque, on four feet; a trot doubles it


@dataclass(frozen=True)
class Stance:
    """A standing pose, the torques that hold it, and its ground clearance."""

    angles_rad: Floats  # (leg, joint)
    torques_nm: Floats  # that hold the robot up on four feet
    clearance_m: float  # of the belly


def find_stances(
    skeleton: Skeleton, chains: Sequence[Chain], sprawls: bool, peak_torques_nm: Floats
) -> Iterator[Stance]:
    """Stands to try. The first is the lowest that is easy on the motors and clears the floor."""
    poser, leg_m = _Poser(skeleton, chains, sprawls), chains[0].length_m

    def cost(stance: Stance) -> tuple[float, float]:
        load = float((stance.torques_nm / peak_torques_nm).max())
        return max(load, EASY_LOAD), -min(stance.clearance_m, 0.15 * leg_m)

    found = False
    for spread, shift in FOOTINGS[:1] if sprawls else FOOTINGS:
        stances = [poser.stance(tallness, spread, shift) for tallness in TALLNESS]
        clear = [stance for stance in stances if stance and stance.clearance_m > 0.02 * leg_m]
        found |= bool(clear)
        yield from sorted(clear, key=cost)
    if not found:
        raise UserError(
            "No pose within the joints' limits puts all four feet on the floor and the trunk above "
            "it. Check the limits (in radians) and axes of the legs' joints, or give --up."
        )


class _Poser:
    def __init__(self, skeleton: Skeleton, chains: Sequence[Chain], sprawls: bool) -> None:
        self._chains, self._sprawls = chains, sprawls
        self._geometry = geometry = geometry_of(chains, skeleton.mass_kg)
        self._leg_m = float(np.mean([leg.length_m for leg in chains]))
        self._radii_m = np.array([leg.foot_radius_m for leg in chains])
        trunk = skeleton.carried_by(j.id for leg in chains for j in leg.joints)[NO_JOINT]
        self._belly_m = surface_of(trunk)[:, 2].min(initial=0)
        # Legs are taken to weigh evenly round the hips' middle, whatever their zero pose.
        self._weight_x_m = sum(p.mass_kg * p.centre_m[0] for p in trunk) / skeleton.mass_kg
        # Keep clear of the limits, so that each joint has room to stride.
        room = np.minimum(0.25 * (geometry.upper_rad - geometry.lower_rad), 0.25)
        room[np.abs(geometry.axes[..., 2]) > 0.7] *= 2
        self._lower, self._upper = geometry.lower_rad + room, geometry.upper_rad - room
        self._straight = straight_knees_rad(geometry)
        ways = knee_ways(chains, np.eye(3)[0], np.eye(3)[2])
        leftward = [leg.knee_axis(np.eye(3)[2])[1] for leg in chains]
        self._bend_signs = np.where(ways, ways, -1) * np.sign(leftward)

    def stance(self, tallness: float, spread: float, shift: float) -> Stance | None:
        targets = self._spider_feet(tallness) if self._sprawls else self._dog_feet(tallness)
        targets[:, 0] += (spread * FRONT.ravel() + shift) * self._leg_m
        angles = self._reach(targets)
        # Whatever the limits made of that, the soles must be level.
        soles = self._geometry.forward(angles[..., None])[0][:, 2, 0] - self._radii_m
        targets[:, 2] = soles.mean() + self._radii_m
        angles = self._refine(angles[..., None], targets, height_weight=30)[0][..., 0]
        feet, jacobians = self._geometry.forward(angles[..., None])
        soles = feet[:, 2, 0] - self._radii_m
        if np.ptp(soles) > 0.03 * self._leg_m:
            return None
        torques = np.abs(jacobians[:, :, 2, 0]) * self._geometry.mass_kg * GRAVITY_M_S2 / 4
        return Stance(angles, torques, float(self._belly_m - soles.mean()))

    def _dog_feet(self, tallness: float) -> Floats:
        """Under the hips, and evenly round the centre of mass."""
        stretch_m = min(
            lengths(leg.joints[-1].across(leg.points_m[[-3, -1]])).sum() for leg in self._chains
        )
        hips = self._geometry.anchors_m[:, -2]
        feet: Floats = hips.copy()
        feet[:, 0] += np.clip(
            self._weight_x_m - hips[:, 0].mean(), *np.array([-0.2, 0.2]) * stretch_m
        )
        feet[:, 1] = self._geometry.feet_m[:, 1]
        feet[:, 2] = hips[:, 2].mean() - np.interp(tallness, (0, 1), DOG_HEIGHT) * stretch_m
        return feet

    def _spider_feet(self, tallness: float) -> Floats:
        """Out from the corners, with level thighs and sloping shins."""
        points = np.array([leg.points_m for leg in self._chains])
        links = lengths(np.diff(points, axis=1))
        slope = np.interp(tallness, (0, 1), SPIDER_SHIN_RAD)
        if links.shape[1] == 3:
            slope = np.pi / 2 - 0.4 * (np.pi / 2 - slope)
            droop = 0.8 * tallness
            out = lengths((points[:, 1] - points[:, 0])[:, :2]) + links[:, 1] * np.cos(droop)
            height = points[:, 1, 2] - links[:, 1] * np.sin(droop)
        else:
            out, height = lengths((points[:, 1] - points[:, 0])[:, :2]), points[:, 1, 2]
        out = out + links[:, -1] * np.cos(slope)
        feet: Floats = points[:, 0].copy()
        feet[:, 0] += FRONT.ravel() * out * np.cos(SPIDER_SPLAY_RAD)
        feet[:, 1] += LEFT.ravel() * out * np.sin(SPIDER_SPLAY_RAD)
        feet[:, 2] = np.mean(height - links[:, -1] * np.sin(slope))
        return feet

    def _reach(self, targets_m: Floats) -> Floats:
        """Of all the ways to reach the targets, the one with the right knees and least turning."""
        shares = np.array(list(product((0.1, 0.3, 0.5, 0.7, 0.9), repeat=self._lower.shape[1]))).T
        starts = self._lower[..., None] + (self._upper - self._lower)[..., None] * shares
        angles, misses = self._refine(starts, targets_m, height_weight=2)
        costs = misses + 0.01 * np.abs(angles).sum(axis=1)
        if not self._sprawls:
            bends = np.sin(angles[:, -1] - self._straight[:, None]) * self._bend_signs[:, None]
            costs += 0.2 * (bends < 0)
        elif angles.shape[1] == 3:  # the knee is above the line from hip to foot
            costs -= 0.3 * self._knee_heights_m(angles) / self._leg_m
        best: Floats = angles[np.arange(4), :, costs.argmin(axis=1)]
        return best

    def _knee_heights_m(self, angles_rad: Floats) -> Floats:
        to_knee = self._ending_at(self._geometry.anchors_m[:, -1])
        return to_knee.forward(angles_rad)[0][:, 2]

    def _ending_at(self, points_m: Floats) -> Geometry:
        return self._geometry.model_copy(update={"feet_m": points_m})

    def _refine(
        self, angles_rad: Floats, targets_m: Floats, height_weight: float
    ) -> tuple[Floats, Floats]:
        """Damped least squares from each start (leg, joint, n). Also gives each one's miss."""
        geometry, joints = self._geometry, angles_rad.shape[1]
        weights = np.array([1, float(self._sprawls), height_weight])[:, None] / self._leg_m
        # A dog's leg is kept in an upright plane by keeping its knee's axis level and sideways.
        along_axis = self._ending_at(geometry.feet_m + geometry.axes[:, -1])
        tilt_weights = np.array([1, 0, 1])[:, None] * (joints == 3 and not self._sprawls)
        lower, upper = self._lower[..., None], self._upper[..., None]
        for _ in range(25):
            feet, slopes = geometry.forward(angles_rad)
            beside, beside_slopes = along_axis.forward(angles_rad)
            miss = np.hstack(
                [(targets_m[..., None] - feet) * weights, (feet - beside) * tilt_weights]
            )
            slopes = np.concatenate([slopes * weights, (beside_slopes - slopes) * tilt_weights], 2)
            downhill = np.einsum("ljxn,lxn->ljn", slopes, miss)
            free = ~np.where(downhill > 0, angles_rad >= upper, angles_rad <= lower)
            slopes *= free[:, :, None]
            normal = np.einsum("laxn,lbxn->lnab", slopes, slopes) + 1e-3 * np.eye(joints)
            step = np.linalg.solve(normal, (downhill * free).swapaxes(1, 2)[..., None])[..., 0]
            angles_rad = np.clip(angles_rad + step.swapaxes(1, 2).clip(-0.4, 0.4), lower, upper)
        return angles_rad, np.linalg.norm(miss, axis=1)
