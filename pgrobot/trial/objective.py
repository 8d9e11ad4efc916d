"""Turns a measurement into a score, in metres per second."""

from typing import Literal, Self, TypeVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from pgrobot.arrays import Floats
from pgrobot.errors import UserError, suggest
from pgrobot.files import Settings
from pgrobot.robot.geometry import Robot
from pgrobot.robot.heat import LASTING_MINUTES, MotorHeat
from pgrobot.trial.cost import Cost, Readings, TraceCost
from pgrobot.trial.costs import WITH_OWN_KEYS, trace_costs
from pgrobot.trial.records import Measurement, Result
from pgrobot.trial.requirements import REQUIREMENTS

SILL_SHARE = 0.07  # of the leg: 3 cm for a Go2

Speed = TypeVar("Speed", float, Floats)


class Objective(Settings):
    """The `[objective]` table. Each weight is the speed that one unit of its cost is worth."""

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
    # Zero sets either aside. The clearance is by default a door sill's, to the robot's scale.
    lasting_minutes: NonNegativeFloat = LASTING_MINUTES  # at top speed, from cold
    clearance_m: NonNegativeFloat | None = None
    # The motors' thermal time constant. By default, the shortest in the robot's spec.
    thermal_time_s: PositiveFloat | None = Field(None, exclude_if=lambda time_s: time_s is None)
    # The weights of `TraceCost`s, by name.
    costs: dict[str, NonNegativeFloat] = Field({}, exclude_if=lambda weights: not weights)

    @property
    def sign(self) -> int:
        """1 for forward, and -1 for backward."""
        return 1 if self.direction == "forward" else -1

    @property
    def terms(self) -> list[Cost]:
        """The costs that are turned on, in the order in which they are summed."""
        costs = [kind(self) for kind in WITH_OWN_KEYS + REQUIREMENTS]
        costs += [trace_costs().get(name, TraceCost)(self, name) for name in self.costs]
        return [cost for cost in costs if cost.is_on]

    @property
    def needs(self) -> dict[str, str]:
        """The figures that the score reads beside the speed, each with the key that asks for it."""
        return {cost.figure: cost.key for cost in self.terms}

    def wanted_clearance_m(self, robot: Robot) -> float:
        """How high each of this robot's feet must lift."""
        sill_m = round(SILL_SHARE * robot.leg_length_m, 4)
        return sill_m if self.clearance_m is None else self.clearance_m

    def fitted_to(self, robot: Robot) -> Self:
        """With this robot's sill and thermal time. Until then, only what was named is asked for."""
        time_s = self.thermal_time_s or MotorHeat(robot.spec).shortest_time_s
        clearance_m = self.wanted_clearance_m(robot)
        return self.model_copy(update={"clearance_m": clearance_m, "thermal_time_s": time_s})

    def check_costs_exist(self) -> None:
        """Raise UserError if `costs` names one that nothing here can measure."""
        known = list(trace_costs())
        for name in self.costs:
            if name not in known:
                hint = suggest(name, known) if known else "Name its file with `plugin`."
                raise UserError(f"objective.costs: no cost is named '{name}'. {hint}")

    def score(self, result: Result) -> float | None:
        """A trial's score in m/s. A fall scores zero, and an abort has no score."""
        figures = result.figures
        return result.speed_m_s if figures is None else self.score_of(figures)

    def score_of(self, figures: Measurement) -> float:
        """The score of a walk with these figures, in m/s."""
        total_m_s, kept = 0.0, 1.0
        for cost in self.terms:  # not `sum`, whose rounding differs between Python versions
            total_m_s += cost.of_trial(figures)
            kept *= cost.kept_share(figures)
        if figures.task_score_m_s is not None:
            return figures.task_score_m_s - total_m_s
        # A drivable gait must not gain speed by commanding more than it reaches.
        score_m_s = self.progress(figures.speed_m_s) - (figures.speed_error_m_s or 0.0) - total_m_s
        return score_m_s * (kept if score_m_s > 0 else 2 - kept)  # a loss must not shrink

    def step_scores(self, readings: Readings) -> Floats:
        """The score at each reading of a feedback policy, in m/s. A target speed ramps up."""
        ahead = self.sign * readings.mean_velocity_m_s(0)
        scores: Floats = self.sign * readings.velocities_m_s[:, 0]
        if self.target_speed_m_s is not None:
            target = self.target_speed_m_s * readings.ramp
            scores = target - np.abs(ahead - target)
        if self.max_speed_m_s:
            scores -= 2 * np.maximum(ahead - self.max_speed_m_s, 0)
        for cost in self.terms:
            scores -= cost.of_steps(readings)
        return scores

    def accepts(self, result: Result) -> bool:
        """Whether a gait that did this can still be the result."""
        figures = result.figures
        return figures is not None and all(cost.accepts(figures) for cost in self.terms)

    def aims(self, figures: Measurement) -> list[str]:
        """A phrase for each thing but sheer speed that is asked for, saying how the walk did."""
        phrases = []
        if self.target_speed_m_s is not None:
            miss_m_s = self.sign * figures.speed_m_s - self.target_speed_m_s
            phrases.append(f"{miss_m_s:+.3f} from the target of {self.target_speed_m_s:g} m/s")
        if self.turn_rad_s and figures.turn_rad_s is not None:
            phrases.append(f"turn {figures.turn_rad_s:.3f} of {self.turn_rad_s:g} rad/s")
        return phrases + [phrase for cost in self.terms if (phrase := cost.describe(figures))]

    def progress(self, speed_m_s: Speed) -> Speed:
        """The score before any cost, in m/s."""
        peaks = [each for each in (self.target_speed_m_s, self.max_speed_m_s) if each is not None]
        speed = self.sign * speed_m_s
        return min(peaks) - abs(speed - min(peaks)) if peaks else speed
