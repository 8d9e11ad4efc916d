"""The resolved config. It is stored with the run, so that later defaults cannot change the run."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from pydantic import model_validator

from pgrobot import plugins
from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.files import Record
from pgrobot.gait.compiled import Gait
from pgrobot.gait.families import DEFAULT_FAMILY, FamilyChoice, family_class
from pgrobot.gait.family import Family
from pgrobot.gait.feedback import learned_of
from pgrobot.gait.limits import GaitLimits
from pgrobot.gait.parameters import Parameter, columns
from pgrobot.learn import Learner, learner_class, make_learner
from pgrobot.learn.atlas import Atlas
from pgrobot.learn.base import Insight
from pgrobot.robot.geometry import Robot
from pgrobot.robot.spec import divides
from pgrobot.stepwise.estimators import ESTIMATORS
from pgrobot.stepwise.feedback import FeedbackLearner
from pgrobot.trial.driving import Demands
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Course
from pgrobot.tuning.config.budget import Budget, share_out
from pgrobot.tuning.config.driving import demands_of, for_driving, refuse_one_speed_keys, tour
from pgrobot.tuning.config.file import Config, Stage
from pgrobot.tuning.config.learners import feedback_options, learns_feedback
from pgrobot.tuning.config.parameters import fixed_parameters, tuned_parameters
from pgrobot.tuning.venues import AnyVenue, Simulation, with_venue

DEFAULT_SEARCH_TRIALS = 4000
AIMED_SHARE_OF_LIMIT = 0.95  # a gait that aims at the limit itself breaks it half the time
TOWED_RUN_UP = 0.32  # of the ramp
SIMULATION = Simulation()


class Plan(Record):
    """All that defines a run, with every default filled in."""

    name: str  # of the config
    robot: str
    seed: int
    controllers: int | None  # None leaves it to the machine
    learner: str
    learner_options: dict[str, Any]
    ramp_s: float
    objective: Objective
    parameters: dict[str, Parameter]
    traversals: int
    stages: tuple[Stage, ...]
    confirm_course: Course
    confirm_push_m_s: float = 0.0
    budget: Budget
    venue: AnyVenue
    within_limits: bool  # whether every gait keeps to the robot's hardware limits
    atlas: Atlas | None = None  # what simulation knows, for a learner that takes a prior
    family_name: str = DEFAULT_FAMILY
    demands: Demands | None = None  # if the search is by the tasks of a drivable gait
    plugin: str | None = None  # the path of the file with the user's own costs, family or learner

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        return with_venue(stored) if isinstance(stored, dict) and "on" in stored else stored

    @property
    def start(self) -> dict[str, float]:
        """The starting gait's parameters."""
        return {name: parameter.start for name, parameter in self.parameters.items()}

    @property
    def learns_feedback(self) -> bool:
        """Whether the run learns feedback on a fixed gait, rather than the gait's parameters."""
        return self.learner in ESTIMATORS

    @property
    def family_choice(self) -> FamilyChoice:
        """What a controller needs in order to compile this run's gaits."""
        return FamilyChoice(
            name=self.family_name,
            plugin=self.plugin,
            ramp_s=self.ramp_s,
            within_limits=self.within_limits,
            turn_rad_s=self.objective.turn_rad_s,
        )

    def family(self, robot: Robot) -> Family:
        """The run's gait family, fitted to the robot."""
        return self.family_choice.fitted_to(robot)

    def insight(self, robot: Robot) -> Insight | None:
        """What the family's geometry says of a gait's score, if it says anything."""
        geometry = self.family(robot).geometric_features(self.start)
        if geometry is None:
            return None

        def scores_and_features(gaits: Floats) -> tuple[Floats, Floats]:
            speeds_m_s, features = geometry(gaits)
            return self.objective.progress(speeds_m_s), features

        return scores_and_features

    def new_learner(self, robot: Robot | None) -> Learner:
        """The run's learner before any update. `robot` is None where the venue has no model."""
        plugins.use(self.plugin)
        bounds = columns(self.parameters)
        learner = make_learner(self.learner, *bounds, self.seed, **self.learner_options)
        if self.atlas:
            learner = learner.with_prior(self.atlas)
        if robot and learner.takes_insight:
            learner.insight = self.insight(robot)
        learner.planned_updates = self.budget.updates
        return learner

    def stage(self, update: int) -> Stage:
        """The stage of the search in which that update falls, counting from 0."""
        ends = list(accumulate(stage.share for stage in self.stages))
        least_ends = accumulate(stage.least_updates for stage in self.stages)
        reached = ends[-1] * (update + 1) / max(self.budget.updates, update + 1)
        return next(
            stage
            for stage, end, least_end in zip(self.stages, ends, least_ends, strict=True)
            if reached <= end + 1e-9 or update < least_end
        )

    def search_course(self, update: int, speed_m_s: float = 0.0) -> Course:
        """The course for that update's trials. A towed stage tows up to `speed_m_s`."""
        if not self.venue.draws_worlds:
            return self.confirm_course
        stage = self.stage(update)
        return Course(
            run_up_s=round(self.ramp_s * (TOWED_RUN_UP if stage.towed else 1), 3),
            tow_m_s=round(speed_m_s, 3) if stage.towed else None,
            measure_s=stage.measure_s,
            turn_rad_s=self.objective.turn_rad_s,
            step_s=stage.step_s,
        )


def long_course(robot: Robot, ramp_s: float, measure_s: float, turn_rad_s: float = 0.0) -> Course:
    """A course on fine physics, with time after the ramp for the speed to settle."""
    return Course(
        run_up_s=round(1.6 * ramp_s, 3),
        measure_s=measure_s,
        turn_rad_s=turn_rad_s,
        step_s=robot.spec.physics.step_s,
    )


def make_plan(
    config: Config,
    name: str,
    robot: Robot,
    start_from: Gait | None,
    venue: AnyVenue = SIMULATION,
) -> Plan:
    """Resolve a config into a plan.

    Args:
        config: For a run on robots, the result of `Config.on_hardware`.
        name: What the run is called.
        robot: Gives the defaults, and the limits.
        start_from: A gait whose parameters replace the config's start.
        venue: Where the trials run.

    Raises:
        UserError: A parameter, a stage or the budget does not suit the robot.
    """
    config.objective.check_costs_exist()
    ramp_s = config.ramp_s or (start_from.ramp_s if start_from else None)
    family = family_class(config.family)(robot, ramp_s, config.within_limits)
    demands = None
    if family.takes_commands:
        refuse_one_speed_keys(config)
    if family.takes_commands and venue.draws_worlds:
        config, demands = for_driving(config, robot), demands_of(config, robot)
    fixed = learns_feedback(config.learner)
    if fixed and not family.takes_policy:
        raise UserError(f"'{config.learner}' learns feedback, which '{family.name}' cannot take.")
    parameters = (fixed_parameters if fixed else tuned_parameters)(config, family, start_from)
    if venue.in_real_time and not fixed:  # those that the config names stay as it has them
        named = {name: parameters[name] for name in config.parameters}
        parameters = family.for_runway(parameters, venue.sensors == "all") | named
    weights = learned_of(start_from.parameters) if start_from else {}
    parameters |= {key: Parameter(start=w, low=w, high=w) for key, w in weights.items()}
    if venue.in_real_time:  # a robot's ramp is part of its runway's plan
        parameters = family.without_ramp(parameters)
    ramp_s = family.longest_ramp_s(parameters)
    learner: Learner | FeedbackLearner
    if fixed:
        options = feedback_options(config.learner, config.learners)
        learner = FeedbackLearner(config.learner, options, weights, 0, venue.in_real_time)
    else:
        busy = learner_class(config.learner).parallel_options(len(venue.bridge_addresses))
        given = busy | config.learners.get(config.learner, {})
        learner = first_learner(config.learner, {config.learner: given}, parameters)
    update_trials = learner.batch_size * config.search.traversals
    updates = config.search.updates
    if updates is None:
        updates = DEFAULT_SEARCH_TRIALS // update_trials
    elif config.trials is not None:
        raise UserError("give `trials` or `search.updates`, not both.")
    stages = config.search.stages or _default_stages(robot)
    if fixed:  # its rewards are reckoned from the gait's own ramp
        stages = tuple(stage.model_copy(update={"towed": False}) for stage in stages)
    for stage in () if demands else stages:  # a drivable gait's trials round the step to fit
        if stage.step_s and not divides(stage.step_s, robot.spec.control.feedback_s):
            raise UserError(
                f"search.stages: the robot's feedback_s, {robot.spec.control.feedback_s}, must be "
                f"a whole multiple of step_s, {stage.step_s}."
            )
    objective = config.objective.fitted_to(robot)
    turn_rad_s = objective.turn_rad_s
    if demands:
        course = tour(robot, demands)
        if "measure_s" in config.confirm.model_fields_set:  # at top speed
            course = course.model_copy(update={"measure_s": config.confirm.measure_s})
    elif venue.draws_worlds:
        course = long_course(robot, ramp_s, config.confirm.measure_s, turn_rad_s)
    else:
        runway = venue.hardware_settings
        course = runway.course(robot.spec.limits, turn_rad_s, config.objective.sign < 0)
    return Plan(
        venue=venue,
        within_limits=config.within_limits,
        name=name,
        robot=robot.spec.name,
        family_name=config.family,
        plugin=config.plugin,
        demands=demands,
        seed=config.seed,
        controllers=config.controllers,
        learner=config.learner,
        learner_options=learner.options.model_dump(),
        ramp_s=ramp_s,
        objective=_within(objective, robot) if config.within_limits else objective,
        parameters=parameters,
        traversals=config.search.traversals,
        stages=stages,
        confirm_course=course,
        confirm_push_m_s=config.confirm.push_m_s,
        budget=share_out(
            config.confirm,
            update_trials,
            config.trials,
            updates,
            venue.reference_share,
            venue.can_test_turns and not family.takes_commands,
        ),
    )


def aimed_speed_m_s(robot: Robot) -> float:
    """The most that a run within the robot's limits aims for."""
    return round(AIMED_SHARE_OF_LIMIT * GaitLimits(robot).body_speed_m_s, 4)


def _within(objective: Objective, robot: Robot) -> Objective:
    """Springy legs can carry a robot much faster than its gait commands, so that must not pay."""
    most_m_s, wanted_m_s = aimed_speed_m_s(robot), objective.max_speed_m_s
    return objective.model_copy(update={"max_speed_m_s": min(most_m_s, wanted_m_s or most_m_s)})


def first_learner(
    name: str, options: Mapping[str, dict[str, Any]], parameters: Mapping[str, Parameter]
) -> Learner:
    """The learner with a config's options, and told which parameters are choices."""
    given = options.get(name, {})
    if learner_class(name).takes_choices:
        given = given | {"discrete": [at for at, p in enumerate(parameters.values()) if p.whole]}
    return make_learner(name, *columns(parameters), **given)


def _default_stages(robot: Robot) -> tuple[Stage, ...]:
    """Short, coarse trials while any step helps; long, fine ones near the limit."""
    physics, beat_s = robot.spec.physics, max(robot.time_scale_s, 0.2)
    return tuple(
        Stage(share=share, step_s=step_s, measure_s=round(beats * beat_s, 1))
        for share, step_s, beats in [
            (0.5, physics.coarse_step_s, 10),
            (0.35, physics.coarse_step_s, 20),
            (0.15, physics.step_s, 20),
        ]
    )
