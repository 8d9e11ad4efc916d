"""The commands that a drivable gait takes."""

import math
from typing import Self

from pydantic import Field

from pgrobot.files import Record

MOST_CURVE_M_S2 = 2.0  # speed times turn rate: half of what a tiled floor grips


class Envelope(Record):
    """The top speed in each direction. Together they span an ellipsoid of commands."""

    forward_m_s: float = Field(gt=0, le=50)
    backward_m_s: float = Field(gt=0, le=50)
    sideways_m_s: float = Field(ge=0, le=50)  # zero on legs of two joints
    turn_rad_s: float = Field(gt=0, le=20)

    @property
    def fastest_m_s(self) -> float:
        """The top speed in the best direction."""
        return max(self.forward_m_s, self.backward_m_s, self.sideways_m_s)

    def hold(self, forward_m_s: float, left_m_s: float, turn_rad_s: float) -> list[float]:
        """The command, scaled down as a whole until it is inside. Its curve keeps its radius."""
        command = [forward_m_s, left_m_s if self.sideways_m_s else 0.0, turn_rad_s]
        if (largest := max(map(abs, command))) > 1e6:  # so that nothing overflows
            command = [value / largest * 1e6 for value in command]
        ends = self._ends(forward_m_s)
        size = math.hypot(*(value / end for value, end in zip(command, ends, strict=True) if value))
        curve = math.sqrt(math.hypot(*command[:2]) * abs(command[2]) / MOST_CURVE_M_S2)
        return [value / max(1.0, size, curve) for value in command]

    def at(self, forward: float, left: float, turn: float) -> list[float]:
        """The command at these shares of the top speeds, each from -1 to 1."""
        shares = forward, left, turn
        return self.hold(*(a * b for a, b in zip(shares, self._ends(forward), strict=True)))

    def narrowed(self, speed_m_s: float) -> Self:
        """The part of it that is no faster than this. A very low speed slows the turn too."""
        speeds = {key: min(top, speed_m_s) for key, top in self if key.endswith("_m_s")}
        share = min(1.0, speed_m_s / (self.backward_m_s / 2))
        return self.model_copy(update=speeds | {"turn_rad_s": self.turn_rad_s * share})

    def _ends(self, forward: float) -> tuple[float, float, float]:
        along_m_s = self.forward_m_s if forward > 0 else self.backward_m_s
        return along_m_s, self.sideways_m_s, self.turn_rad_s
