"""Sees that no limit or cost of the objective is dropped because a robot does not measure it."""

import logging
from collections.abc import Iterable

from pgrobot.trial.records import Measurement, Request, Result
from pgrobot.tuning.on_model import modelled_measurement
from pgrobot.tuning.runlog.reader import Run

log = logging.getLogger(__name__)


class UnmeasuredFigures:
    """Fills in unmeasured figures from the robot's model. With no model, it aborts the trial."""

    def __init__(self, run: Run) -> None:
        self._run, plan = run, run.plan
        self._needs = plan.venue.figures_to_check(plan.objective)
        self._has_model = plan.venue.has_model
        self._modelled: dict[tuple[float, ...], Measurement | None] = {}
        self._announced: set[str] = set()
        self._has_measurement = False

    def precompute(self, requests: Iterable[Request]) -> None:
        """Simulate now, while every robot stands, since a busy optimizer stops one that walks."""
        if self._needs and self._has_model and (self._announced or not self._has_measurement):
            for parameters in [self._run.plan.start, *(each.parameters for each in requests)]:
                self._on_model(parameters)

    def lack(self, result: Result) -> str:
        """Why the result cannot be scored, if it cannot."""
        return "; ".join(
            f"it gave no {figure}, which objective.{self._needs[figure]} needs"
            for figure in self._missing(result)
        )

    def filled_in(self, request: Request, result: Result) -> Result:
        """The result with the model's figures beside it; aborted, if the model has none."""
        self._has_measurement |= result.measurement is not None
        if not (missing := self._missing(result)):
            return result
        modelled = self._on_model(request.parameters) if self._has_model else None
        stand_ins = modelled.flat() if modelled else {}
        if not stand_ins.keys() >= set(missing):
            aborted = {"outcome": "aborted", "measurement": None, "reason": self.lack(result)}
            return result.model_copy(update=aborted)
        for figure in missing:
            if figure not in self._announced:
                self._announced.add(figure)
                log.warning(
                    "Nothing measures %s here, so objective.%s goes by the robot's model.",
                    figure,
                    self._needs[figure],
                )
        return result.model_copy(update={"modelled": {key: stand_ins[key] for key in missing}})

    def _missing(self, result: Result) -> list[str]:
        figures = result.figures
        return [name for name in self._needs if figures and name not in figures.flat()]

    def _on_model(self, parameters: dict[str, float]) -> Measurement | None:
        if (key := tuple(parameters.values())) not in self._modelled:
            plan, robot_model = self._run.plan, self._run.robot_model
            (gait,) = plan.family(robot_model.robot).compile([parameters])
            self._modelled[key] = modelled_measurement(robot_model, gait, plan.confirm_course)
        return self._modelled[key]
