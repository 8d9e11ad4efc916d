"""Checks everything that a new run needs, before its folder is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from pgrobot.bridge.protocol import Description
from pgrobot.bridge.suitability import shared_sensors
from pgrobot.errors import UserError
from pgrobot.files import validate
from pgrobot.learn import learner_class
from pgrobot.robot.spec import Ground
from pgrobot.simulation.bundle import bundle, unbundle
from pgrobot.simulation.model import RobotModel
from pgrobot.tuning.config.external import ExternalConfig, external_plan, load_external
from pgrobot.tuning.config.file import Config, load_config
from pgrobot.tuning.config.learners import learns_feedback
from pgrobot.tuning.config.plan import Plan, make_plan
from pgrobot.tuning.prior import atlas_from
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.start import family_and_start
from pgrobot.tuning.venues import AnyVenue, Robots, Simulation
from pgrobot.tuning.venues.bridges import inspect_bridges


@dataclass(frozen=True)
class RunOptions:
    """A run as it was asked for."""

    config: str | Path
    start_from: str | Path | None = None
    overrides: dict[str, object] = field(default_factory=dict)  # of the config; None is not given
    bridges: Sequence[str] = ()
    keys: Path | None = None
    described: Sequence[Description] = ()  # of the bridges, where they cannot be asked from here


def prepare(options: RunOptions) -> tuple[Plan, dict[str, bytes]]:
    """A new run's plan, and its robot's files by name. Raises UserError for a bad request."""
    external = load_external(options.config)
    if (external or options.bridges) and options.overrides.get("within_limits") is False:
        # A robot always keeps to its limits, and a user's own controller has none.
        options = replace(options, overrides=options.overrides | {"within_limits": None})
    if external:
        return _prepare_external(*external, options), {}
    config, path = load_config(options.config)
    config = _overridden(config.on_hardware() if options.bridges else config, options.overrides)
    robot_model = RobotModel.load(config.robot)
    robot = robot_model.robot
    venue: AnyVenue = Simulation()
    bridges: list[Description] = []
    if options.bridges:
        robot, bridges = inspect_bridges(
            options.bridges,
            robot,
            config.hardware,
            config.objective,
            options.keys,
            options.described,
        )
        venue = Robots(
            bridges=tuple(options.bridges),
            hardware=config.hardware,
            simulated=bridges[0].simulated,
            sensed=shared_sensors(bridges),
        )
        blind = any({"orientation", "gyro"}.isdisjoint(bridge.senses) for bridge in bridges)
        if blind and learns_feedback(config.learner):
            raise UserError(f"'{config.learner}' learns feedback from an IMU, which a robot lacks.")
    start_from = None if options.start_from is None else Path(options.start_from).expanduser()
    config, gait = family_and_start(config, start_from, robot, bridges)
    name = path.parent.resolve().name if path.stem == "tune" else path.stem
    try:
        plan = make_plan(config, name, robot, gait, venue)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    changed = {
        key: getattr(robot.spec, key).model_copy(update=given.model_dump(exclude_unset=True))
        for key, given in [("worlds", config.worlds), ("ground", config.ground)]
    }
    if plan.demands:  # some of its tasks are on that ground, and the rest on a level floor
        changed["ground"] = Ground()
    return plan, bundle(replace(robot_model, spec=robot.spec.model_copy(update=changed)))


def with_prior(plan: Plan, robot_files: dict[str, bytes], start_from: str | Path | None) -> Plan:
    """The plan with an atlas from the run in `start_from`, if it is on robots and can use one."""
    folder = Path(start_from or "").expanduser()
    takes_prior = not plan.learns_feedback and learner_class(plan.learner).takes_prior
    wanted = plan.venue.differs_from_model and takes_prior and plan.budget.updates
    if not (wanted and start_from and folder.is_dir()):
        return plan
    with Run(folder) as source, TemporaryDirectory(prefix="pgrobot-") as scratch:
        robot = unbundle(robot_files, Path(scratch)).robot
        return plan.model_copy(update={"atlas": atlas_from(source, plan, robot)})


def _prepare_external(config: ExternalConfig, path: Path, options: RunOptions) -> Plan:
    given = {key: value for key, value in options.overrides.items() if value is not None}
    if options.bridges or not given.keys() <= ExternalConfig.model_fields.keys():
        raise UserError(
            f"{path} names your own controller, which does not go with --bridge, --controllers "
            "or --within-limits."
        )
    start_from = None if options.start_from is None else Path(options.start_from).expanduser()
    config = validate(ExternalConfig, dict(config) | given, "The options")
    return external_plan(config, path, start_from)


def unused_folder(name: str) -> Path:
    """The first of `runs/NAME`, `runs/NAME-2` and so on that does not exist."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(folder for each in names if not (folder := Path("runs", each)).exists())


def _overridden(config: Config, overrides: dict[str, object]) -> Config:
    given = {key: value for key, value in overrides.items() if value is not None}
    if "trials" in given:
        given["search"] = config.search.model_copy(update={"updates": None})
    # Only the keys that were set, since a family may have other defaults for the rest.
    written = {key: getattr(config, key) for key in config.model_fields_set}
    asked = validate(Config, written | given, "The options")
    if config.trials and asked.trials:
        shortened = config.confirm.shortened(asked.trials / config.trials)
        return asked.model_copy(update={"confirm": shortened})
    return asked
