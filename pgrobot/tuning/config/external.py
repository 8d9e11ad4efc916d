"""A config for a controller that the user already has: its parameters, and how to walk a trial."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from pgrobot.errors import UserError
from pgrobot.files import Record, Settings, find, read_json, read_table, validate
from pgrobot.gait.compiled import BEST_FILE, Confirmation
from pgrobot.gait.parameters import Parameter
from pgrobot.learn import learner_class
from pgrobot.robot.heat import DEFAULT_THERMAL_TIME_S
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import FIGURES, Condition, Course
from pgrobot.tuning.config.budget import share_out
from pgrobot.tuning.config.file import MAX_TRIALS, Confirm, bundled_configs
from pgrobot.tuning.config.plan import Plan, first_learner
from pgrobot.tuning.venues import OwnController

# A parameter is a column of the run's table, beside these.
TAKEN_NAMES = {
    *("id", "round", "slot", "purpose", "outcome", "reason", "controller", "trials"),
    *("score", "walked_s", "finished_unix_s"),
    *FIGURES,
    *Condition.model_fields,
    *(f"course_{key}" for key in Course.model_fields),
}


def _not_taken(name: str) -> str:
    if name in TAKEN_NAMES:
        raise ValueError(f"the log has a column '{name}' of its own. Choose another name.")
    return name


Name = Annotated[
    str, StringConstraints(pattern=r"^[A-Za-z_][\w./-]{0,79}$"), AfterValidator(_not_taken)
]


class OwnParameter(Settings, Parameter):
    """One entry of `[parameters]`: its start and bounds, in the user's own units."""

    frozen: bool = False

    @model_validator(mode="after")
    def _whole_throughout(self) -> Self:
        if self.whole and any(value % 1 for value in (self.start, self.low, self.high)):
            raise ValueError("with `whole`, the start and the bounds must be whole numbers")
        return self


class External(Settings):
    """What walks one trial. It runs in the config's folder."""

    command: tuple[str, ...] | None = Field(None, min_length=1)  # no shell reads it
    function: str | None = Field(None, pattern=r"^.+:\w+$")  # FILE.py:NAME or MODULE:NAME
    timeout_s: float = Field(300.0, gt=0, le=86_400)

    @model_validator(mode="before")
    @classmethod
    def _words_apart(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(values.get("command"), str):
            raise ValueError('write the command as a list of words, as in ["python", "walk.py"]')
        return values

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.command is None) == (self.function is None):
            raise ValueError("give either `command` or `function`")
        return self


class ExternalConfig(Settings):
    """A config with `[external]`. It may drive a real robot, so it has a robot run's defaults."""

    external: External
    parameters: dict[Name, OwnParameter] = Field(min_length=1, max_length=200)
    seed: int = Field(0, ge=0, lt=2**63)
    trials: int = Field(Hardware.model_fields["trials"].default, ge=2, le=MAX_TRIALS)
    learner: str = Hardware.model_fields["learner"].default
    learners: dict[str, dict[str, Any]] = {}
    traversals: int = Field(1, ge=1, le=100)  # of each gait
    confirm_trials: int = Field(4, ge=1, le=1000)
    reference_every: int = Field(Hardware.model_fields["reference_every"].default, ge=2)
    objective: Objective = Objective()


class OwnGait(Record):
    """The `best.json` of such a run."""

    format: Literal[1] = 1
    external: Literal[True] = True
    parameters: dict[str, int | float]
    confirmed: Confirmation | None = None


def load_external(config: str | Path) -> tuple[ExternalConfig, Path] | None:
    """The config and its real path; None if it has no `[external]` table."""
    path = find(config, bundled_configs(), "config")
    table = {} if path.is_dir() else read_table(path)
    return (validate(ExternalConfig, table, path), path.resolve()) if "external" in table else None


def _with_thermal_time(objective: Objective) -> Objective:
    """No spec gives one, so heat is asked for only if the config names it."""
    if objective.thermal_time_s or "lasting_minutes" not in objective.model_fields_set:
        return objective
    return objective.model_copy(update={"thermal_time_s": DEFAULT_THERMAL_TIME_S})


def external_plan(config: ExternalConfig, path: Path, start_from: Path | None) -> Plan:
    """The plan for the config at `path`. `start_from` is an earlier run or its `best.json`."""
    starts = {}
    if start_from is not None:
        gait_path = start_from / BEST_FILE if start_from.is_dir() else start_from
        starts = read_json(gait_path, OwnGait).parameters
        if not starts.keys() & config.parameters.keys():
            raise UserError(f"{start_from} has none of the parameters of {path}.")
    parameters = {}
    for name, own in config.parameters.items():
        values = own.model_dump(exclude={"frozen"}) | {"start": starts.get(name, own.start)}
        parameter = validate(Parameter, values, f"{path}: parameters.{name}")
        parameters[name] = parameter.frozen_at_start() if own.frozen else parameter
    for name, given in config.learners.items():
        validate(learner_class(name).Options, given, f"{path}: learners.{name}")
    options = learner_class(config.learner).cautious | config.learners.get(config.learner, {})
    learner = first_learner(config.learner, {config.learner: options}, parameters)
    confirm = Confirm(finalists=2, finalist_trials=0, trials=config.confirm_trials)
    update_trials = learner.batch_size * config.traversals
    venue = OwnController(config=str(path), reference_every=config.reference_every)
    return Plan(
        name=path.stem,
        robot=path.stem,
        venue=venue,
        seed=config.seed,
        controllers=1,
        learner=config.learner,
        learner_options=learner.options.model_dump(),
        objective=_with_thermal_time(config.objective),
        parameters=parameters,
        traversals=config.traversals,
        budget=share_out(confirm, update_trials, config.trials, 0, venue.reference_share),
        # The user's controller lays out its own trial.
        confirm_course=Course(run_up_s=0, measure_s=1),
        ramp_s=0,
        stages=(),
        within_limits=False,
    )
