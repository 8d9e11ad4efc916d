"""What the robot did during a trial, sample by sample."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.errors import UserError

SAMPLE_S = 0.01
# The column of a trace that each sense fills. No bridge reports "position".
SENSED_COLUMNS = {
    "angles": "angles_rad",
    "speeds": "speeds_rad_s",
    "torques": "torques_nm",
    "orientation": "orientation_wxyz",
    "gyro": "gyro_rad_s",
    "position": "position_m",
}


@dataclass(frozen=True)
class Trace:
    """Each array has a row for each time. Joints are in the order of the spec's `joint_names`.

    What the robot cannot sense is None, and a single missed reading is NaN.
    """

    time_s: Floats  # from the gait's first tick
    targets_rad: Floats
    position_m: Floats | None = None
    orientation_wxyz: Floats | None = None
    gyro_rad_s: Floats | None = None
    angles_rad: Floats | None = None
    speeds_rad_s: Floats | None = None
    torques_nm: Floats | None = None
    rms_torques_nm: Floats | None = None  # since the sample before; only while simulating

    def between(self, first_s: float, last_s: float) -> Self:
        """The samples from `first_s` to `last_s`, both included."""
        rows = (first_s <= self.time_s) & (self.time_s <= last_s)
        return type(self)(
            **{k: array[rows] for k, array in vars(self).items() if array is not None}
        )

    def only(self, senses: Sequence[str]) -> Self | None:
        """A copy with times, targets and these senses, less the samples with a missed reading.

        None if one of them is not sensed. Raises UserError for a sense that does not exist.
        """
        if not set(senses) <= SENSED_COLUMNS.keys():
            raise UserError(f"senses must be a tuple of {list(SENSED_COLUMNS)}, not {senses!r}.")
        keys = ["targets_rad", *(SENSED_COLUMNS[sense] for sense in senses)]
        columns = {key: getattr(self, key) for key in keys}
        if any(column is None for column in columns.values()):
            return None
        rows = np.isfinite(np.hstack(list(columns.values()))).all(axis=1)
        return type(self)(self.time_s[rows], **{key: each[rows] for key, each in columns.items()})

    def nearest(self, times_s: Floats) -> Self:
        """The samples nearest to these times, stamped with them."""
        rows = np.interp(times_s, self.time_s, np.arange(len(self.time_s))).round().astype(int)
        columns = {key: array[rows] for key, array in vars(self).items() if array is not None}
        return type(self)(**columns | {"time_s": times_s})

    def to_bytes(self) -> bytes:
        """An `.npz` archive. Joint columns keep three digits, which is all that encoders give."""
        precise = ("time_s", "position_m", "orientation_wxyz")
        arrays = {
            key: array.astype(np.float32 if key in precise else np.float16)
            for key, array in vars(self).items()
            if array is not None and key != "rms_torques_nm"
        }
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """The inverse of `to_bytes`. Raises UserError if the archive is damaged."""
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                return cls(**{key: arrays[key].astype(float) for key in arrays})
        except Exception as error:  # zipfile and NumPy raise a dozen kinds
            raise UserError(f"A stored trace is damaged: {error}") from None
