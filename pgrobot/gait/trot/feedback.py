"""Compiles a trot's feedback: gains that are set by hand, and a learned policy."""

from collections.abc import Mapping, Sequence

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.cycle import PHASES
from pgrobot.gait.feedback import RATE_UNIT_RAD, is_learned, policy_fields
from pgrobot.gait.parameters import Parameter
from pgrobot.gait.policy import ACTIONS, ANGLE_UNIT_RAD, FEATURES, REACH_SHARE, Feedback
from pgrobot.gait.trot.paths import FRONT, LEFT, foot_paths
from pgrobot.robot.geometry import Robot
from pgrobot.robot.inverse import LegSolver

DECIMALS = 6

# A gain moves feet by this many leg lengths for each radian of tilt, or for the tilt that a rate
# adds in √(L/g). A positive one lengthens the legs on the low side, or steps towards that side.
_GAINS: dict[str, tuple[str, dict[str, float]]] = {
    f"{feature}{kind}_gain": (feature, actions)
    for axis, levelling, stepping in [
        ("roll", {"roll": -1.0}, {"shift_y": -0.5, "sidestep": -0.5}),
        ("pitch", {"pitch": -1.0}, {"shift_x": 1.0}),
    ]
    for feature in (axis, f"{axis}_rate")
    for kind, actions in [("", levelling), ("_step", stepping)]
}


def feedback_parameters() -> dict[str, Parameter]:
    """The gains that a config may name. They have no units, so their bounds suit any robot."""
    spans = {name: 0.3 if "rate" in name else 0.8 for name in _GAINS}
    return {name: Parameter(start=0, low=-span, high=span) for name, span in spans.items()}


class FeedbackCompiler:
    """With `within_limits`, feedback may shorten and slow the stride, but not the reverse."""

    def __init__(self, robot: Robot, solver: LegSolver, within_limits: bool = False) -> None:
        self._robot, self._solver = robot, solver
        self._high = np.array([not (within_limits and a in ("stride", "pace")) for a in ACTIONS])

    def compile(
        self,
        parameters: Sequence[Mapping[str, float]],
        values: Mapping[str, Floats],
        cycles: Floats,
    ) -> list[Feedback | None]:
        """`values` are the same parameters as (gait, 1), and `cycles` are (gait, phase, joint)."""
        wanted = [any(map(each.get, _GAINS)) or any(map(is_learned, each)) for each in parameters]
        if not any(wanted):
            return [None] * len(wanted)
        offsets, level_pitches = self.tables(values, cycles)
        return [
            self._feedback(each, table, level) if has_one else None
            for each, table, level, has_one in zip(
                parameters, offsets, level_pitches, wanted, strict=True
            )
        ]

    def tables(self, values: Mapping[str, Floats], cycles: Floats) -> tuple[Floats, Floats]:
        """Offsets (gait, action, phase, joint), and the sine of each gait's pitch."""
        count, paths = len(cycles), foot_paths(values)
        angles = cycles.transpose(2, 0, 1).reshape(4, -1, count * PHASES)
        feet, jacobians = self._robot.geometry.forward(angles)
        ground = feet.reshape(4, 3, count, PHASES)
        x, z = (ground[:, 0] - paths.ahead_m).mean(-1), (ground[:, 2] - paths.lifted_m).mean(-1)
        pitch = np.arctan2(z[0] - z[2], x[0] - x[2])[:, None]
        # Joint offsets (leg, joint, gait, phase) that move a foot along each of the trunk's axes.
        reach_m = REACH_SHARE * self._robot.leg_length_m
        along_x, left, along_z = (
            self._solver.offsets(jacobians, reach_m * axis[None, :, None], damping=20).reshape(
                4, -1, count, PHASES
            )
            for axis in np.eye(3)
        )
        ahead = np.cos(pitch) * along_x + np.sin(pitch) * along_z
        up = np.cos(pitch) * along_z - np.sin(pitch) * along_x
        stroke = (paths.sweep / paths.sweep.max(axis=-1, keepdims=True))[:, None]  # 1 as it lands
        front, side = FRONT[..., None], LEFT[..., None]
        moves = {
            "shift_x": ahead,
            "shift_y": left,
            "stride": ahead * stroke * np.where(values["stride_m"] < 0, -1, 1),
            "sidestep": left * stroke,
            "twist": left * stroke * front,
            "roll": -up * side,
            "pitch": up * front,
            "crouch": up,
            "widen": left * side,
        }
        offsets = np.array([moves[action] for action in ACTIONS[:-1]])
        offsets = offsets.reshape(len(moves), -1, count, PHASES).transpose(2, 0, 3, 1)
        return offsets.round(DECIMALS), np.sin(pitch[:, 0]).round(DECIMALS)

    def _feedback(
        self, parameters: Mapping[str, float], offsets_rad: Floats, level_pitch: float
    ) -> Feedback:
        fields = policy_fields(parameters, self._robot.time_scale_s)
        fields["high"], weights = self._high.astype(float), fields["weights"]
        for name, (feature, actions) in _GAINS.items():
            unit_rad = RATE_UNIT_RAD if "rate" in feature else ANGLE_UNIT_RAD
            for action, share in actions.items():
                gain = parameters.get(name, 0.0) * share * unit_rad / REACH_SHARE
                weights[ACTIONS.index(action), FEATURES.index(feature)] += gain
        return Feedback.model_construct(
            level_pitch=float(level_pitch), offsets_rad=offsets_rad, **fields
        )
