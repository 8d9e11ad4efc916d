"""The config file. Whatever it leaves out is worked out from the robot."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveFloat, model_validator

from pgrobot import plugins
from pgrobot.errors import UserError
from pgrobot.files import DATA, Settings, find, read_table, validate
from pgrobot.gait.families import DEFAULT_FAMILY, family_class
from pgrobot.robot.spec import Ground, WorldRanges, bundled_robots
from pgrobot.trial.driving import SearchTask
from pgrobot.trial.hardware import Hardware
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import MAX_TRIAL_S
from pgrobot.trust import trust
from pgrobot.tuning.config.learners import cautious, learns_feedback, options_class

MAX_TRIALS = 10_000_000
TRIALS_TO_CHOOSE_BY = 4  # fewer cannot tell finalists apart


class ParameterChange(Settings):
    """One entry of `[parameters]`. What it leaves out keeps the robot's default."""

    start: float | None = None
    low: float | None = None
    high: float | None = None
    frozen: bool = False

    @model_validator(mode="wrap")
    @classmethod
    def _a_number_is_the_start(cls, value: Any, handler: Any) -> Any:
        return handler(value if isinstance(value, dict | cls) else {"start": value})


class Stage(Settings):
    """A part of the search."""

    share: PositiveFloat  # of the updates, beside the other stages' shares
    least_updates: int = Field(0, ge=0)  # which a short run takes from the later stages
    step_s: float | None = Field(None, ge=0.0001, le=0.02)  # the robot's fine step, if left out
    measure_s: float = Field(ge=0.1, le=MAX_TRIAL_S)
    push_m_s: float = Field(0.0, ge=0, le=10)  # shoves, which leave the result a margin
    towed: bool = False  # up to the last round's speed, in place of the ramp


class Search(Settings):
    """The `[search]` table."""

    updates: int | None = Field(None, ge=0, le=MAX_TRIALS)  # in place of `trials`
    traversals: int = Field(1, ge=1, le=100)  # of each gait
    further: tuple[str, ...] = ()  # parameters to add, which a robot has too few trials for
    tasks: tuple[SearchTask, ...] | None = Field(None, min_length=1)  # of a drivable gait, in turn
    stages: tuple[Stage, ...] | None = Field(None, min_length=1)


class Confirm(Settings):
    """The `[confirm]` table: the trials that measure the start and test the finalists."""

    start_trials: int = Field(8, ge=1, le=1000)  # at most `trials`
    finalists: int = Field(6, ge=1, le=32)
    finalist_trials: int = Field(16, ge=0, le=1000)
    trials: int = Field(48, ge=1, le=1000)
    measure_s: float = Field(15.0, ge=0.1, le=MAX_TRIAL_S)
    # With shoves, the confirmed gait must beat the start under them, not in a calm walk.
    push_m_s: float = Field(0.0, ge=0, le=10)
    push_trials: int = Field(96, ge=2, le=1000)  # of each of the two

    def shortened(self, share: float) -> "Confirm":
        """Fewer trials, for a run cut to that share, of which these would else be most."""
        fewest = {"start_trials": 2, "finalists": 4, "finalist_trials": 0, "trials": 8}
        counts = {key: getattr(self, key) for key in fewest}
        cut = {key: min(n, max(fewest[key], round(share * n))) for key, n in counts.items()}
        if cut["finalist_trials"] < min(TRIALS_TO_CHOOSE_BY, self.finalist_trials):
            cut["finalist_trials"] = 0  # the latest finalist is then the first to be confirmed
        return self.model_copy(update=cut)


class Config(Settings):
    """A whole config file. docs/config.md describes each key."""

    robot: str  # a bundled name, or a path from the config's folder
    family: str = DEFAULT_FAMILY
    plugin: str | None = None  # a Python file with your own costs, gait families or learners
    seed: int = Field(0, ge=0, lt=2**63)
    trials: int | None = Field(None, ge=2, le=MAX_TRIALS)
    controllers: int | None = Field(None, ge=1, le=64)
    learner: str = "gaussian"
    within_limits: bool = True  # keep every gait to the robot's hardware limits
    ramp_s: float | None = Field(None, ge=0.1, le=60)
    objective: Objective = Objective()
    parameters: dict[str, ParameterChange] = {}
    learners: dict[str, dict[str, Any]] = {}
    search: Search = Search()
    confirm: Confirm = Confirm()
    worlds: WorldRanges = WorldRanges()  # only the keys given replace the robot's
    ground: Ground = Ground()  # likewise
    hardware: Hardware = Hardware()

    @model_validator(mode="before")
    @classmethod
    def _limits_by_family(cls, values: Any) -> Any:
        """A bridge narrows a drivable gait to its limits, so tuning need not."""
        if isinstance(values, dict) and isinstance(family := values.get("family"), str):
            return {"within_limits": not family_class(family).takes_commands} | values
        return values

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        family_class(self.family)
        tables: dict[str, Config | Hardware] = {"": self, "hardware.": self.hardware}
        for prefix, table in tables.items():
            learns_feedback(table.learner)
            for name, options in table.learners.items():
                validate(options_class(name), options, f"{prefix}learners.{name}")
        return self

    def on_hardware(self) -> "Config":
        """The config for a robot: the gait, the objective and `[hardware]`, and nothing else."""
        hardware, ways = self.hardware, len(self.hardware.directions)
        return Config(
            robot=self.robot,
            family=self.family,
            plugin=self.plugin,
            seed=self.seed,
            objective=self.objective,
            parameters=self.parameters,
            hardware=hardware,
            within_limits=True,
            trials=hardware.trials,
            ramp_s=hardware.ramp_s,
            learner=hardware.learner,
            learners=cautious(hardware.learners),
            search=Search(traversals=ways),
            confirm=Confirm(finalists=2, finalist_trials=0, trials=4),
        )


def bundled_configs() -> dict[str, Path]:
    """The paths of the configs that come with pgrobot, by name."""
    return {path.stem: path for path in (DATA / "configs").glob("*.toml")}


def with_plugin(table: dict[str, Any], config: Path) -> dict[str, Any]:
    """Run the plug-in of a config that the user named, and return its table with the full path."""
    plugin = table.get("plugin")
    if not isinstance(plugin, str):
        plugins.use(None)
        return table
    path = config.parent / Path(plugin.replace("\\", "/")).expanduser()
    if not path.is_file():
        raise UserError(f"{config}: its plugin, {path}, is missing.")
    plugins.use(plugin := str(trust(path)))
    return table | {"plugin": plugin}


def load_config(config: str | Path) -> tuple[Config, Path]:
    """The config with its robot made a bundled name or a full path, and the config's own path."""
    path = find(config, bundled_configs(), "config")
    if path.is_dir():
        raise UserError(
            f"{path} is a folder. Name the config file, or use `pgrobot resume` on a run."
        )
    loaded = validate(Config, with_plugin(read_table(path), path), path)
    beside = path.parent / Path(loaded.robot.replace("\\", "/")).expanduser()
    if beside.is_file() or loaded.robot not in bundled_robots():
        if not beside.exists() and not beside.suffix:
            find(loaded.robot, bundled_robots(), "robot")  # suggests the bundled name
        loaded = loaded.model_copy(update={"robot": str(beside)})
    return loaded.model_copy(update={"hardware": loaded.hardware.resolved(path.parent)}), path
