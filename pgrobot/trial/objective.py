"""Turns a measurement into a score, in metres per second."""

import math
from typing import Literal, TypeVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from pgrobot.arrays import Floats
from pgrobot.files import Settings
from pgrobot.trial.records import Measurement, Result

CRAWL_M_S = 0.01  # energy per metre is taken at this speed or more, so that it stays finite
LOAD_MARGIN = 0.85  # the score falls from this share of max_load on, so that the result has room

Speed = TypeVar("Speed", float, Floats)


class Objective(Settings):
    """Each weight is the speed that one unit of its cost is worth."""

    direction: Literal["forward", "backward"] = "forward"
    target_speed_m_s: NonNegativeFloat | None = None
    max_speed_m_s: PositiveFloat | None = None  # speed beyond it counts against a gait
    turn_rad_s: float = Field(0.0, ge=-6, le=6)  # positive is to the left
    drift_weight: NonNegativeFloat = 1.0  # per m/s sideways
    energy_weight: NonNegativeFloat = 0.0  # per J/m
    shake_weight: NonNegativeFloat = 0.0  # per rad/s of roll and pitch
    lean_weight: NonNegativeFloat = 0.0  # share of the speed, per rad² of the furthest roll
    turn_weight: NonNegativeFloat = 1.0  # per rad/s of missed turn, when a turn is asked for
    max_load: PositiveFloat | None = None  # the most torque to ask of a motor, over its peak

    @property
    def sign(self) -> int:
        return 1 if self.direction == "forward" else -1

    @property
    def needs(self) -> dict[str, str]:
        """The figures that the score reads beside the speed, each with the key that asks for it."""
        keys = {
            "sideways_m_s": "drift_weight",
            "power_w": "energy_weight",
            "shake_rad_s": "shake_weight",
            "lean_rad": "lean_weight",
            "peak_load": "max_load",
        } | ({"turn_rad_s": "turn_rad_s"} if self.turn_weight else {})
        return {figure: key for figure, key in keys.items() if getattr(self, key)}

    def score(self, result: Result) -> float | None:
        """A fall scores zero, and an abort has no score."""
        figures = result.figures
        return result.speed_m_s if figures is None else self.score_of(figures)

    def score_of(self, figures: Measurement) -> float:
        """The score of a walk with these figures."""
        return self.progress(figures.speed_m_s) - self._costs(figures)

    def accepts(self, result: Result) -> bool:
        """Whether a gait that did this can still be the result."""
        figures = result.figures
        return figures is not None and (figures.peak_load or 0) <= (self.max_load or math.inf)

    def aims(self, figures: Measurement) -> list[str]:
        """A phrase for each thing but sheer speed that is asked for, saying how the walk did."""
        phrases = []
        if self.target_speed_m_s is not None:
            miss_m_s = self.sign * figures.speed_m_s - self.target_speed_m_s
            phrases.append(f"{miss_m_s:+.3f} from the target of {self.target_speed_m_s:g} m/s")
        if self.turn_rad_s and figures.turn_rad_s is not None:
            phrases.append(f"turn {figures.turn_rad_s:.3f} of {self.turn_rad_s:g} rad/s")
        if self.energy_weight and figures.power_w is not None:
            phrases.append(f"energy {_energy_j_m(figures):.3g} J/m")
        if self.shake_weight and figures.shake_rad_s is not None:
            phrases.append(f"shake {figures.shake_rad_s:.3f} rad/s")
        if self.max_load and figures.peak_load is not None:
            phrases.append(f"load {figures.peak_load:.2f} of {self.max_load:g}")
        return phrases

    def progress(self, speed_m_s: Speed) -> Speed:
        """The score before any cost."""
        peaks = [each for each in (self.target_speed_m_s, self.max_speed_m_s) if each is not None]
        speed = self.sign * speed_m_s
        return min(peaks) - abs(speed - min(peaks)) if peaks else speed

    def _costs(self, measured: Measurement) -> float:
        costs = (
            self.drift_weight * abs(measured.sideways_m_s or 0)
            + self.energy_weight * _energy_j_m(measured)
            + self.shake_weight * (measured.shake_rad_s or 0)
            # A lean is a near fall, and a fall loses all the speed.
            + self.lean_weight * (measured.lean_rad or 0) ** 2 * abs(measured.speed_m_s)
        )
        if self.max_load and measured.peak_load:
            excess = max(0.0, measured.peak_load / self.max_load - LOAD_MARGIN)
            costs += 3 * excess * max(abs(measured.speed_m_s), CRAWL_M_S)
        if self.turn_rad_s and measured.turn_rad_s is not None:
            costs += self.turn_weight * abs(measured.turn_rad_s - self.turn_rad_s)
        return costs


def _energy_j_m(figures: Measurement) -> float:
    return (figures.power_w or 0) / max(abs(figures.speed_m_s), CRAWL_M_S)
