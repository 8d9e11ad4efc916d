"""The trot as a family: its parameters, scaled to the robot, and where they put the feet."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from typing_extensions import override

from pgrobot.arrays import Floats
from pgrobot.gait.compiled import CycleGait, peak_joint_speeds
from pgrobot.gait.cycle import CycleFamily, as_table
from pgrobot.gait.family import GeometricFeatures
from pgrobot.gait.parameters import Parameter, tidy
from pgrobot.gait.policy import Feedback
from pgrobot.gait.trot.feedback import FeedbackCompiler, feedback_parameters
from pgrobot.gait.trot.paths import FRONT, LEFT, PATTERNS, foot_paths, of_leg

SLOWEST_FROUDE_SPEED = 0.05  # a start that steps on the spot still needs a scale
# Of the leg. Nearer straight, the knee must turn so fast that the whole gait is slowed for it.
MOST_HEIGHT = 0.88
_POSSIBLE = {"ground_share": (0.05, 0.95), "skew": (-1, 1), "pattern": (0, len(PATTERNS) - 1)}


class Trot(CycleFamily):
    """Each foot follows a half ellipse, and diagonal legs move together."""

    name = "trot"
    takes_policy = True

    @override
    def parameters(self, backward: bool = False) -> dict[str, Parameter]:
        """Kohl and Stone's twelve, then the gains. x and y move the feet from the stand."""
        robot, leg = self.robot, self.robot.leg_length_m
        rows: dict[str, tuple[float, float, float]] = {}
        for end, legs in (("front", slice(0, 2)), ("rear", slice(2, 4))):
            height = robot.stand_heights_m[legs].mean()
            lowest = height - min(0.35 * leg, 0.6 * height)
            rows[f"{end}_lift_m"] = (0.15 * leg, 0.02 * leg, 0.3 * leg)
            rows[f"{end}_x_m"] = (0.0, -0.4 * leg, 0.3 * leg)
            rows[f"{end}_y_m"] = (0.0, -0.2 * leg, 0.25 * leg)
            rows[f"{end}_height_m"] = (height, lowest, height + 0.2 * leg)
        rows["stride_m"] = (0.3 * leg, 0.0, 1.3 * leg)
        rows["skew"] = (0.0, -0.05, 0.05)
        if backward:
            for key in ("stride_m", "front_x_m", "rear_x_m"):
                start, low, high = rows[key]
                rows[key] = (0 - start, 0 - high, 0 - low)
        if robot.stand_rad.shape[1] == 2:  # such legs cannot move a foot sideways at will
            for key in ("front_y_m", "rear_y_m", "skew"):
                del rows[key]
        shared = super().parameters()
        return {
            **{name: Parameter.tidied(*row) for name, row in rows.items()},
            "period_s": shared["period_s"],
            "ground_share": Parameter(start=0.5, low=0.25, high=0.75),
            **shared,
        }

    @override
    def further_parameters(self) -> dict[str, Parameter]:
        leg, ramp_s = self.robot.leg_length_m, self.ramp_s
        spans = {"rear_phase": 0.5}
        for end in ("front", "rear"):
            spans |= {
                f"{end}_split": 0.5,
                f"{end}_extra_stride_m": 0.4 * leg,
                f"{end}_extra_ground_share": 0.2,
                f"{end}_stance_lead": 0.4,
                f"{end}_swing_lead": 0.5,
                f"{end}_swing_reach": 0.4,
                f"{end}_early_lift": 1.0,
                f"{end}_press_m": 0.15 * leg,
                f"{end}_push_off_m": 0.15 * leg,
            }
        return {
            "pattern": Parameter(start=0, low=0, high=len(PATTERNS) - 1, whole=True),
            "ramp_s": Parameter(start=ramp_s, low=max(0.1, tidy(0.4 * ramp_s)), high=ramp_s),
            **{name: Parameter.tidied(0, -span, span) for name, span in spans.items()},
            **feedback_parameters(),
        }

    @override
    def without_ramp(self, parameters: dict[str, Parameter]) -> dict[str, Parameter]:
        return {name: each for name, each in parameters.items() if name != "ramp_s"}

    @override
    def longest_ramp_s(self, parameters: Mapping[str, Parameter]) -> float:
        return parameters["ramp_s"].high if "ramp_s" in parameters else self.ramp_s

    @override
    def other_starts(self) -> list[dict[str, float]]:
        leg_m, period_s = self.robot.leg_length_m, self.start()["period_s"]
        return [
            {
                "period_s": tidy(period * period_s),
                "front_lift_m": tidy(lift * leg_m),
                "rear_lift_m": tidy(lift * leg_m),
                "front_x_m": tidy(shift * leg_m),
                "rear_x_m": tidy(shift * leg_m),
                "ground_share": share,
            }
            for period, lift, shift, share in product(
                (0.65, 1), (0.06, 0.15), (-0.12, 0), (0.5, 0.65)
            )
        ]

    def narrower_bounds(self, agility: float) -> dict[str, dict[str, float]]:
        """Bounds without what the legs and motors cannot do anyway.

        `agility` is 0 for hobby servos, and 1 for motors that no trot outruns.
        """
        leg_m, defaults = self.robot.leg_length_m, self.parameters()
        bounds = {"stride_m": {"high": (0.8 + 0.5 * agility) * leg_m}}
        for end in ("front", "rear"):
            height = defaults[f"{end}_height_m"]
            highest_m = min(max(MOST_HEIGHT * leg_m, height.start), height.high)
            bounds |= {
                f"{end}_lift_m": {"high": (0.16 + 0.09 * agility) * leg_m},
                f"{end}_height_m": {"high": highest_m},
                f"{end}_x_m": {"low": -0.3 * leg_m, "high": 0.2 * leg_m},
                # Pressing down in mid stance makes up for what soft joints give under the weight.
                f"{end}_press_m": {"low": -0.04 * leg_m, "high": 0.08 * leg_m},
            }
            if f"{end}_y_m" in defaults:  # feet that are drawn further in trip over each other
                bounds[f"{end}_y_m"] = {"low": -0.1 * leg_m, "high": 0.2 * leg_m}
        return {name: {k: tidy(v) for k, v in each.items()} for name, each in bounds.items()}

    def manoeuvres(self) -> list[CycleGait]:
        """The default trot, and the same stepping on the spot."""
        start = self.start()
        return self.compile([start, start | {"stride_m": 0.0}])

    def unslipped_speed_m_s(self) -> float:
        """How fast the default trot goes if no foot slips."""
        return float(self._speeds_and_periods(_columns(self.start()))[0].item())

    @override
    def geometric_features(self, start: Mapping[str, float]) -> GeometricFeatures:
        """Each feature is scaled so that 1 matters about as much as a parameter's whole range."""
        leg_m, time_scale_s = self.robot.leg_length_m, self.robot.time_scale_s
        start_m_s = self._speeds_and_periods(_columns(start))[0].item()
        unit_m_s = max(abs(start_m_s), SLOWEST_FROUDE_SPEED * leg_m / time_scale_s)

        def speeds_and_features(gaits: Floats) -> tuple[Floats, Floats]:
            values = dict(zip(start, gaits.T[..., None], strict=True))
            speeds_m_s, periods_s = self._speeds_and_periods(values)
            gains = np.abs(speeds_m_s) / unit_m_s
            front_m, rear_m = values["front_height_m"], values["rear_height_m"]
            features = [
                0.5 * np.log(periods_s / time_scale_s),
                2 * (front_m - rear_m) / leg_m,  # the trunk's pitch
                (front_m + rear_m) / leg_m,  # its height
                (values["front_x_m"] + values["rear_x_m"]) / leg_m,  # its place over the feet
                0.4 * np.log(gains + 0.3),
                0.1 * gains,
            ]
            return speeds_m_s, np.column_stack(features)

        return speeds_and_features

    @override
    def foot_offsets_m(self, values: Mapping[str, Floats], phases: Floats) -> tuple[Floats, Floats]:
        paths = foot_paths(values)
        return paths.ahead_m, paths.lifted_m

    def _speeds_and_periods(self, values: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """About the periods that `compile` gives, but quickly, and the speeds with no slip."""
        periods_s = values["period_s"][:, 0]
        if self._max_speeds is not None:
            cycle_m = self._feet_m(values)[0][..., ::2]
            cycle = as_table(self._solver.solve(cycle_m.reshape(4, 3, -1))[0], len(periods_s))
            shortest_s = (peak_joint_speeds(cycle, 1.0) / self._max_speeds).max(axis=1)
            periods_s = np.maximum(periods_s, shortest_s)
        if self._limits:
            limited_s = np.abs(_travel_m(values)) / self._limits.body_speed_m_s
            periods_s = np.maximum(periods_s, limited_s)
        # Less than half the cycle on the ground pays only once the robot leaps.
        return _travel_m(values, least_ground_share=0.5) / periods_s, periods_s

    @override
    def _possible_range(self, name: str) -> tuple[float, float]:
        least, most = _POSSIBLE.get(name) or super()._possible_range(name)
        return (least, most) if np.isfinite(most) else (-10, 10)

    @override
    def _feedbacks(
        self,
        parameters: Sequence[Mapping[str, float]],
        values: Mapping[str, Floats],
        cycles_rad: Floats,
    ) -> Sequence[Feedback | None]:
        compiler = FeedbackCompiler(self.robot, self._solver, self.within_limits)
        return compiler.compile(parameters, values, cycles_rad)

    @override
    def _feet_m(self, values: Mapping[str, Floats]) -> list[Floats]:
        robot = self.robot
        ahead, lifted, stepping, sweep = foot_paths(values)
        stand_x, stand_y, stand_z = robot.standing_feet_m.T[..., None, None]
        x = stand_x + of_leg(values, "x_m")
        y = stand_y + LEFT * of_leg(values, "y_m")
        z = robot.hips_m[:, 2, None, None] - of_leg(values, "height_m")
        # Unequal heights pitch the trunk; the ellipse stays level with the floor.
        pitch = np.arctan2(z[0] - z[2], x[0] - x[2])
        cos, sin = np.cos(pitch), np.sin(pitch)
        skewed = FRONT * values.get("skew", 0) * ahead
        paths = [
            (x + cos * ahead - sin * lifted, y + skewed, z + sin * ahead + cos * lifted),
            (stand_x, stand_y, stand_z + stepping),
            # To turn, the feet on the ground sweep round the middle of the footprint.
            (-cos * y * sweep, (x - x.mean(axis=0)) * sweep, -sin * y * sweep),
        ]
        return self._stacked(values, *paths)


def _travel_m(values: Mapping[str, Floats], least_ground_share: float = 0.0) -> Floats:
    """How far each gait carries the body in a cycle, if no foot slips."""
    return (values["stride_m"] / np.maximum(values["ground_share"], least_ground_share))[:, 0]


def _columns(values: Mapping[str, float]) -> dict[str, Floats]:
    return {name: np.array([[value]]) for name, value in values.items()}
