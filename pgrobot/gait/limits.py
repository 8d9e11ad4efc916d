"""The robot's hardware limits on a gait, worked out from its tables and the legs' geometry."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import Command, CycleGait, Gait, peak_joint_speeds
from pgrobot.gait.drive.file import AIMED_SHARE, DriveGait
from pgrobot.gait.policy import PACE_SHARE, Feedback
from pgrobot.robot.geometry import GRAVITY_M_S2, Robot

DEFAULT_FROUDE_SPEED = 0.6  # body speed over √(gL): a brisk trot
RANGE_TOLERANCE_RAD = 1e-5  # gait files are rounded
ON_THE_SPOT_SHARE = 0.03  # of the leg, in a cycle
AnyGait = TypeVar("AnyGait", bound=Gait)
BEARINGS = np.exp(2j * np.pi * np.arange(16) / 16)


def halt_s(speed_m_s: float) -> float:
    """How long a robot takes to halt from this speed, braking at 0.3 g."""
    return max(0.3, speed_m_s / (0.3 * GRAVITY_M_S2))


class GaitLimits:
    """A gait is judged by what it would play. What its file says can only count against it."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        limits, control = robot.spec.limits, robot.spec.control
        top_speeds = robot.spec.per_joint("top_speed_rad_s")
        if limits.max_joint_speed_rad_s is None:
            self.joint_speeds_rad_s = top_speeds * (1.0 if control.keep_to_top_speed else 0.5)
        elif isinstance(limits.max_joint_speed_rad_s, dict):
            by_joint = limits.max_joint_speed_rad_s
            self.joint_speeds_rad_s = np.array([by_joint[name] for name in robot.spec.joint_names])
        else:
            self.joint_speeds_rad_s = np.full_like(top_speeds, limits.max_joint_speed_rad_s)
        self.stiffness_nm_rad = limits.max_stiffness_nm_rad or control.stiffness_nm_rad
        self.damping_nm_s_rad = control.max_damping_nm_s_rad or control.damping_nm_s_rad
        self.body_speed_m_s = limits.max_body_speed_m_s or round(
            DEFAULT_FROUDE_SPEED * math.sqrt(GRAVITY_M_S2 * robot.leg_length_m), 2
        )

    def commanded_speed_m_s(self, gait: Gait, command: Command | None = None) -> float:
        """How fast the body would go if no foot slipped, and feedback hurried it all it can.

        A drivable gait goes at `command`, or with none at the fastest that it is allowed.
        """
        if not isinstance(gait, CycleGait):
            assert isinstance(gait, DriveGait)
            gait = self.narrowed(gait)
            if command is None:
                return gait.envelope.fastest_m_s
            return math.hypot(*gait.held_command(command)[:2])
        on_the_spot = gait.stand_rad + gait.lift_rad
        turning = on_the_spot + gait.max_turn_rad_s * gait.turn_rad
        tables = np.array([gait.cycle_rad, on_the_spot, turning])
        travel_m = np.abs(self._travel_m(tables)).max()
        if gait.feedback:
            travel_m = max(travel_m, self._hurried_m(gait.cycle_rad, gait.feedback))
        return float(travel_m * _quickest_pace(gait.feedback) / gait.period_s)

    def narrowed(self, gait: AnyGait) -> AnyGait:
        """The gait to play: a drivable one held to the limits, or any other as it is."""
        if not isinstance(gait, DriveGait):
            return gait
        geometry, stand_rad = self._robot.geometry, gait.stand_rad
        changes = {
            "envelope": gait.envelope.narrowed(round(AIMED_SHARE * self.body_speed_m_s, 4)),
            "gentle_speed_m_s": min(gait.gentle_speed_m_s, self.body_speed_m_s),
            "lower_rad": np.maximum(
                gait.lower_rad, np.minimum(geometry.lower_rad.ravel(), stand_rad)
            ),
            "upper_rad": np.minimum(
                gait.upper_rad, np.maximum(geometry.upper_rad.ravel(), stand_rad)
            ),
        }
        caps: list[tuple[str, Floats | float]] = [
            ("gentle_joint_speed_rad_s", self.joint_speeds_rad_s),
            ("max_joint_speed_rad_s", self.joint_speeds_rad_s),
            ("stiffness_nm_rad", self.stiffness_nm_rad),
            ("damping_nm_s_rad", self.damping_nm_s_rad),
        ]
        for key, most in caps:
            changes[key] = np.minimum(getattr(gait, key), most)
        return gait.model_copy(update=changes)

    def allows_gains(self, parameters: Mapping[str, float]) -> bool:
        """Whether the stiffness, if it is a parameter, is allowed. It is quicker than compiling."""
        return parameters.get("stiffness_nm_rad", 0) <= self.stiffness_nm_rad

    def walks_backward(self, gait: Gait) -> bool:
        """Whether the gait carries the robot tail first."""
        return isinstance(gait, CycleGait) and bool(
            self._travel_m(gait.cycle_rad[None]).real[0]
            > ON_THE_SPOT_SHARE * self._robot.leg_length_m
        )

    def shortest_periods_s(
        self, cycles_rad: Floats, lifts_rad: Floats, feedbacks: Sequence[Feedback | None]
    ) -> Floats:
        """For tables (gait, phase, joint), the periods that just keep to the speed limits."""
        swings = np.maximum(peak_joint_speeds(cycles_rad, 1.0), peak_joint_speeds(lifts_rad, 1.0))
        by_joints = (swings / self.joint_speeds_rad_s).max(axis=1)
        travel_m = np.abs(self._travel_m(cycles_rad))
        for index, feedback in enumerate(feedbacks):
            if feedback:
                travel_m[index] = max(travel_m[index], self._hurried_m(cycles_rad[index], feedback))
        paces = [_quickest_pace(feedback) for feedback in feedbacks]
        periods_s: Floats = np.maximum(by_joints, travel_m / self.body_speed_m_s) * paces
        return periods_s

    def broken_by(self, gait: Gait) -> list[str]:
        """A sentence for each limit that the gait breaks. Its joints must be the robot's.

        A drivable gait is played `narrowed`, so only its stand can break one.
        """
        if not isinstance(gait, CycleGait):
            return self._beyond_range(gait.stand_rad[None])
        names = gait.joint_names
        speeds = peak_joint_speeds(np.array([gait.cycle_rad, gait.lift_rad]), gait.period_s)
        speeds *= _quickest_pace(gait.feedback)
        fastest = int((speeds.max(axis=0) / self.joint_speeds_rad_s).argmax())
        figures = [
            (f"turns {names[fastest]} at", speeds[:, fastest].max(), "rad/s",
             "limits.max_joint_speed_rad_s", self.joint_speeds_rad_s[fastest]),
            ("has a stiffness of", gait.stiffness_nm_rad.max(), "N m/rad",
             "limits.max_stiffness_nm_rad", self.stiffness_nm_rad),
            ("has a damping of", gait.damping_nm_s_rad.max(), "N m s/rad",
             "control.max_damping_nm_s_rad", self.damping_nm_s_rad),
            ("commands a body speed of", self.commanded_speed_m_s(gait), "m/s",
             "limits.max_body_speed_m_s", self.body_speed_m_s),
            ("walked at", abs(gait.confirmed.speed_m_s) if gait.confirmed else 0.0, "m/s",
             "limits.max_body_speed_m_s", self.body_speed_m_s),
        ]  # fmt: skip
        broken = [
            f"it {does} {value:.3g} {unit}, but {key} is {limit:.3g}"
            for does, value, unit, key, limit in figures
            if value > limit * (1 + 1e-9)
        ]
        return broken + self._beyond_range(np.vstack([gait.stand_rad, gait.cycle_rad]))

    def _beyond_range(self, poses: Floats) -> list[str]:
        geometry = self._robot.geometry
        beyond = np.maximum(geometry.lower_rad.ravel() - poses, poses - geometry.upper_rad.ravel())
        joint = self._robot.spec.joint_names[beyond.max(axis=0).argmax()]
        sentence = f"it takes {joint} {beyond.max():.3g} rad beyond its range"
        return [sentence] if beyond.max() > RANGE_TOLERANCE_RAD else []

    def _hurried_m(self, cycle_rad: Floats, feedback: Feedback) -> float:
        """The longest travel in a cycle, with each action held at the end that helps most."""
        ends = np.array([feedback.low, feedback.high])[:, :-1, None, None] * feedback.offsets_rad
        alone = self._travel_m(cycle_rad + ends.reshape(-1, *cycle_rad.shape)).reshape(2, -1)
        takes_high = ((alone[1] - alone[0]) * BEARINGS[:, None]).real > 0
        # Actions also help each other, so climb from the best of those guesses, a change at a time.
        longest_m = 0.0
        while True:
            corners = np.where(takes_high[..., None, None], ends[1], ends[0]).sum(axis=1)
            travels_m = np.abs(self._travel_m(cycle_rad + corners))
            if not travels_m.max() > longest_m:
                return max(longest_m, float(np.abs(alone).max()))
            longest_m = float(travels_m.max())
            takes_high = takes_high[travels_m.argmax()] ^ np.eye(alone.shape[1], dtype=bool)

    def _travel_m(self, tables_rad: Floats) -> NDArray[np.complex128]:
        """Where each table (table, phase, joint) would carry the floor in a cycle, as x + iy.

        A foot goes to and fro. Whichever way it goes lower, it is on the ground and pushes.
        """
        count, phases, _ = tables_rad.shape
        angles = tables_rad.transpose(2, 0, 1).reshape(4, -1, count * phases)
        feet = self._robot.geometry.forward(angles)[0].reshape(4, 3, count, phases)
        level, height = feet[:, 0] + 1j * feet[:, 1], feet[:, 2]
        moves = np.roll(level, -1, axis=-1) - level
        heights = (np.roll(height, -1, axis=-1) + height) / 2
        line = np.exp(0.5j * np.angle((moves**2).sum(axis=-1, keepdims=True)))
        along = (moves * line.conj()).real
        lower_way = np.where((along * heights).sum(axis=-1, keepdims=True) > 0, -1.0, 1.0)
        pushes = np.maximum(along * lower_way, 0)
        # Weighted by distance, so that dawdling at the ends of a stroke hides nothing.
        pace = (pushes**2).sum(axis=-1) / np.maximum(pushes.sum(axis=-1), 1e-12)
        travel: NDArray[np.complex128] = (pace * (lower_way * line)[..., 0]).mean(axis=0) * phases
        return travel


def _quickest_pace(feedback: Feedback | None) -> float:
    return 1 + PACE_SHARE * float(feedback.high[-1]) if feedback else 1.0
