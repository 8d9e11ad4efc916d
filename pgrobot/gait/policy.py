"""The feedback policy of a gait file: what it reads, and how it turns that into actions."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from pgrobot.arrays import Floats, Matrix, Tensor, Vector
from pgrobot.files import Record

FEATURES = ("one", "roll", "pitch", "heading", "roll_rate", "pitch_rate", "yaw_rate", "lean")
# Each but the last moves the feet. The last changes the rate of the phase.
ACTIONS = (
    "shift_x", "shift_y", "stride", "sidestep", "twist", "roll", "pitch", "crouch", "widen", "pace",
)  # fmt: skip
HIDDEN_UNITS = 16
ANGLE_UNIT_RAD = 0.15
MAX_FEATURE, MAX_WEIGHT = 5.0, 1e6
PACE_SHARE = 0.25  # how much quicker the cycle runs at a pace of 1
REACH_SHARE = 0.12  # of the leg's length: how far an action of 1 moves a foot
ACTION_RISE_SHARE = 0.5  # of the time to the next action, in which one is reached
NOISE_BLOCK = 64  # readings
# Times a quaternion's outer product, flat: the world's up in the trunk's frame, and |q|².
_UP = np.zeros((16, 3))
_UP[[11, 1], 0], _UP[[2, 7], 1], _UP[[0, 5, 10, 15], 2] = (2, 2), (2, -2), 1


class Policy(Record):
    """actions = weights · f + output · tanh(hidden · f) + exploration · noise, within bounds."""

    level_pitch: float = Field(ge=-1, le=1)  # the sine of the pitch at which the gait walks
    rate_unit_rad_s: float = Field(ge=0.01, le=100)
    weights: Matrix  # (action, feature)
    hidden: Matrix | None = None  # (unit, feature)
    output: Matrix | None = None  # (action, unit)
    exploration: Vector | None = None  # a standard deviation for each action, while learning
    exploration_memory: float = Field(0.0, ge=0, lt=1)  # the share of noise that a reading keeps
    exploration_seed: int = Field(0, ge=0, lt=2**32)
    low: Vector
    high: Vector

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        actions, features = len(ACTIONS), len(FEATURES)
        shapes = {
            "weights": (actions, features),
            "hidden": (HIDDEN_UNITS, features),
            "output": (actions, HIDDEN_UNITS),
            **dict.fromkeys(("exploration", "low", "high"), (actions,)),
        }
        for key, shape in shapes.items():
            if (value := getattr(self, key)) is not None:
                if value.shape != shape:
                    raise ValueError(f"{key} has the shape {value.shape}, but needs {shape}")
                if np.abs(value).max() > MAX_WEIGHT:
                    raise ValueError(f"{key} holds {np.abs(value).max():g}, which is too large")
        if (self.hidden is None) != (self.output is None):
            raise ValueError("hidden and output go together")
        if not ((self.low >= -1) & (self.low <= 0) & (self.high >= 0) & (self.high <= 1)).all():
            raise ValueError("low must lie within [-1, 0], and high within [0, 1]")
        return self


class Feedback(Policy):
    """The policy of a gait at one speed, with the joint offsets that its actions stand for."""

    offsets_rad: Tensor  # (action, phase, joint), at an action of 1

    @model_validator(mode="after")
    def _in_radians(self) -> Self:
        if np.abs(self.offsets_rad).max(initial=0) > np.pi:
            raise ValueError("offsets_rad is in radians, and at most π")
        return self


def features_of(
    orientation_wxyz: Floats | None,
    gyro: Floats | None,
    heading_error_rad: Floats,
    level_pitch: Floats | float,
    rate_unit_rad_s: Floats | float,
) -> Floats:
    """(n, feature), each of about unit size. A sensor that is missing reads as all being well."""
    features = np.zeros((len(heading_error_rad), len(FEATURES)))
    if orientation_wxyz is not None:
        squares = orientation_wxyz[:, :, None] * orientation_wxyz[:, None]
        up = (squares.reshape(-1, 1, 16) @ _UP)[:, 0]
        features[:, 1:3] = up[:, :2] / up[:, 2:]
        features[:, 2] -= level_pitch
        features[:, 3] = heading_error_rad
        features[:, 7] = np.abs(features[:, 1])
        features /= ANGLE_UNIT_RAD
    if gyro is not None:
        features[:, 4:7] = gyro / rate_unit_rad_s
    features[:, 0] = 1
    return np.minimum(np.maximum(features, -MAX_FEATURE), MAX_FEATURE)


def exploration_noise(seeds: Sequence[int], memories: Floats) -> Iterator[Floats]:
    """Each reading's noise (seed, action), which tends to unit variance."""
    streams = [np.random.RandomState(seed) for seed in seeds]  # NumPy never changes this one
    noise, kept = np.zeros((len(seeds), len(ACTIONS))), memories[:, None]
    while True:
        draws = [stream.standard_normal((NOISE_BLOCK, len(ACTIONS))) for stream in streams]
        for fresh in np.stack(draws, axis=1) * np.sqrt(1 - kept**2):
            noise = kept * noise + fresh
            yield noise


class Reflexes:
    """Runs the policies of a batch of gaits. A gait without one takes no action."""

    def __init__(self, feedbacks: Sequence[Policy | None]) -> None:
        def stacked(key: str, absent: float = 0.0) -> Floats | None:
            values = [None if each is None else getattr(each, key) for each in feedbacks]
            like = next((value for value in values if value is not None), None)
            if like is None:
                return None
            return np.array([np.full_like(like, absent) if v is None else v for v in values])

        def needed(key: str, absent: float = 0.0) -> Floats:
            values = stacked(key, absent)
            assert values is not None
            return values

        self._level, self._rate_unit = needed("level_pitch"), needed("rate_unit_rad_s", 1)[:, None]
        self._weights, self._low, self._high = needed("weights"), needed("low"), needed("high")
        self._hidden, self._output = stacked("hidden"), stacked("output")
        self._exploration = stacked("exploration")
        seeds = [each.exploration_seed if each else 0 for each in feedbacks]
        self._noise = exploration_noise(seeds, needed("exploration_memory"))

    def features(
        self, orientation_wxyz: Floats | None, gyro: Floats | None, heading_error_rad: Floats
    ) -> Floats:
        """What the policy reads, (gait, feature). A sensor that is missing reads as zero."""
        return features_of(orientation_wxyz, gyro, heading_error_rad, self._level, self._rate_unit)

    def act(self, features: Floats, nudges: Floats | None = None) -> Floats:
        """(gait, action). `nudges` are added to what the policies want."""
        column = features[..., None]
        wanted = self._weights @ column
        if self._hidden is not None and self._output is not None:
            wanted += self._output @ np.tanh(self._hidden @ column)
        actions: Floats = wanted[..., 0]
        if self._exploration is not None:
            actions += self._exploration * next(self._noise)
        if nudges is not None:
            actions += nudges
        return np.minimum(np.maximum(actions, self._low), self._high)
