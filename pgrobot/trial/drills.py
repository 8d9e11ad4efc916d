"""The tasks on which a drivable gait is tuned and confirmed, and how each is scored.

Each round of the search sets one task, and explores the parameters that matter in it. A fall in a
kick then adds no noise to the small differences in energy between two ways of cruising.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.drive.scales import DriveScales
from pgrobot.gait.drive.table import parameter_rows
from pgrobot.robot.geometry import GRAVITY_M_S2, Robot
from pgrobot.robot.heat import MotorHeat
from pgrobot.robot.spec import Ground
from pgrobot.trial.driving import Demands, Driving, Task
from pgrobot.trial.records import Course

# The score falls from a little inside each demand, so that the result has room.
CLEARANCE_MARGIN, HEAT_MARGIN = 1.15, 0.8
TURN_AS_SPEED = 2.0  # a turn counts as this many times the speed of its feet
SLOWEST_PACE = 0.2  # energy for each metre is taken at this or more
TOUR_COMMANDS = 6


@dataclass(frozen=True)
class Drill:
    """One task. Times are in the robot's time scale, and weights are of figures in its scales."""

    run_up: float
    measure: float
    later_run_up: float = 0.0
    later_measure: float = 0.0
    tow_share: float = 0.0
    # The share of its usual width by which each group of parameters is explored.
    focus: Mapping[str, float] = field(default_factory=dict)
    speed: float = 0.0  # a reward, for its logarithm
    speed_error: float = 2.0
    turn_error: float = 2.5
    energy: float = 0.0  # of the logarithm of the cost of transport
    clearance: float = 0.0  # of the share by which it falls short
    tilt: float = 0.0  # of the square of the largest
    heat: float = 0.0  # of the logarithm of how far it is over
    stop: float = 0.0  # of the distance, and a fifth as much of the logarithm of standing power


DRILLS: dict[Task, Drill] = {
    "cruise": Drill(
        5.5, 5.5, 5.5, 5, speed_error=6, turn_error=7, energy=0.5, clearance=2, tilt=1, heat=1.5,
        focus={"slow": 1, "cruise": 1, "shared": 0.8, "trigger": 0.6, "upset": 0.2, "fast": 0.3,
               "rough": 0.3, "blind": 1},
    ),
    "stop": Drill(
        4.5, 2, 9.5, 2, speed_error=1, turn_error=1, tilt=0.5, stop=0.8,
        focus={"slow": 0.5, "cruise": 0.3, "shared": 0.7, "trigger": 0.6, "upset": 0.5},
    ),
    "sprint": Drill(
        9, 6, 4.5, tow_share=0.7, speed=1, speed_error=1.3, energy=0.05, clearance=4, tilt=2,
        heat=3,
        focus={"fast": 1, "cruise": 0.5, "shared": 0.5, "envelope": 1, "trigger": 0.4,
               "upset": 0.2, "blind": 0.5},
    ),
    "edge": Drill(
        6, 6, 6, tow_share=0.4, speed=0.25, speed_error=1.2, energy=0.05, tilt=2, heat=0.9,
        focus={"fast": 0.6, "cruise": 0.6, "slow": 0.3, "shared": 0.6, "envelope": 1,
               "trigger": 0.4, "upset": 0.4, "blind": 1},
    ),
    "swerve": Drill(
        4, 2, 10, 3, tow_share=0.9, speed=0.15, speed_error=0.7, turn_error=1.2, tilt=2,
        focus={"fast": 0.7, "cruise": 0.7, "slow": 0.4, "shared": 0.8, "envelope": 0.7,
               "trigger": 0.7, "upset": 0.6, "blind": 0.5},
    ),
    "kick": Drill(
        9, 2, speed_error=0.3, turn_error=0, tilt=1,
        focus={"upset": 1.4, "trigger": 1, "shared": 0.7, "slow": 0.3},
    ),
    "blocks": Drill(
        4, 13, energy=0.06, tilt=1,
        focus={"rough": 1.3, "trigger": 0.6, "upset": 0.7, "shared": 0.5, "slow": 0.4},
    ),
    "slope": Drill(
        7, 7, energy=0.1, tilt=0.5,
        focus={"rough": 1, "slow": 0.4, "shared": 0.5, "upset": 0.5, "trigger": 0.5},
    ),
    "blind": Drill(5.5, 5.5, 5.5, 5, energy=0.03, clearance=0.3, tilt=1, focus={"blind": 1.5}),
    "follow": Drill(5, 15, tilt=0.2),  # one command, on which a residual policy is learned
    "tour": Drill(20, 10, 11, 6, speed=1, energy=0.2, clearance=4, tilt=0.2, heat=3),
}  # fmt: skip
# The order of the rounds. Slow motors leave less to gain in reflexes, and more in the stride.
AGILE_CYCLE: tuple[Task, ...] = (
    "cruise", "sprint", "kick", "swerve", "edge", "stop", "cruise", "sprint", "kick", "blocks",
    "cruise", "slope", "swerve", "blind",
)  # fmt: skip
SERVO_CYCLE: tuple[Task, ...] = (
    "sprint", "cruise", "edge", "sprint", "kick", "swerve", "sprint", "edge", "sprint", "stop",
    "sprint", "cruise", "edge", "sprint", "slope", "swerve", "sprint", "edge", "sprint", "blocks",
)  # fmt: skip


class Drills:
    """The tasks, fitted to one robot."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self.scales = robot, DriveScales(robot)
        self._shortest_thermal_time_s = float(MotorHeat(robot.spec).time_s.min())
        self.cycle = AGILE_CYCLE if self.scales.agile else SERVO_CYCLE

    def course(self, task: Task, demands: Demands, rng: np.random.Generator) -> Course:
        """A round's course. All but the tour are on coarse physics."""
        drill, scales = DRILLS[task], self.scales

        def seconds(time_scales: float) -> float:
            return round(time_scales * scales.time_s, 3)

        # Events come at any point of the stride.
        jitter = 2 * rng.random()
        block_m = round(0.7 * self._robot.leg_length_m, 3)
        grounds: dict[Task, Ground] = {
            "blocks": Ground(blocks_m=demands.blocks_m, bump_spacing_m=block_m),
            "slope": Ground(slope_rad=demands.slope_rad),
        }
        later_commands = TOUR_COMMANDS - 1 if task == "tour" else int(drill.later_run_up > 0)
        return Course(
            run_up_s=seconds(drill.run_up + jitter * (task == "stop")),
            measure_s=seconds(drill.measure),
            step_s=scales.step_s(coarse=task != "tour"),
            driving=Driving(
                task=task,
                later_commands=later_commands,
                later_run_up_s=seconds(drill.later_run_up),
                later_measure_s=seconds(drill.later_measure),
                tow_share=drill.tow_share,
                kick_after_s=seconds(3.3 + jitter) if task == "kick" else 0.0,
                ground=grounds.get(task),
                lasting_minutes=demands.lasting_minutes,
                clearance_m=demands.clearance_m,
            ),
        )

    def focus(self, task: Task, names: list[str]) -> Floats:
        """For each of these parameters, the share of its usual width to explore in this task."""
        shares = dict(DRILLS[task].focus)
        if self.scales.agile and task != "blind":  # only there does such a robot lack its sensors
            shares.pop("blind", None)
        elif not self.scales.agile and "envelope" in shares:  # its top speed is far from `fast`
            shares |= {"slow": 0.6, "cruise": 1}
        groups = {name: row.group or regime for name, (row, regime) in parameter_rows().items()}
        # The weights of a learned policy are in no group.
        return np.array([shares.get(groups.get(name) or "", 0) for name in names])

    def score_m_s(self, driving: Driving, figures: Mapping[str, float]) -> float:
        """How well a trial with these figures did its task. It is positive, so it beats a fall."""
        drill, scales, robot = DRILLS[driving.task], self.scales, self._robot
        turning_m_s = TURN_AS_SPEED * scales.radius_m * figures["turn_rad_s"]
        pace = math.hypot(figures["speed_m_s"], figures["sideways_m_s"], turning_m_s)
        pace /= scales.speed_m_s
        unit_w = robot.geometry.mass_kg * GRAVITY_M_S2 * scales.speed_m_s

        def log_power(key: str) -> float:
            return math.log(figures[key] / unit_w + 1e-6)

        warmed = -math.expm1(-60 * driving.lasting_minutes / self._shortest_thermal_time_s)
        wanted_m = CLEARANCE_MARGIN * driving.clearance_m
        cost = (
            drill.speed_error * math.hypot(figures["speed_error_m_s"] / scales.speed_m_s, 0.01)
            + drill.turn_error * figures["turn_error_rad_s"] * scales.radius_m / scales.speed_m_s
            + drill.energy * (log_power("electrical_power_w") - math.log(max(pace, SLOWEST_PACE)))
            + drill.clearance * max(0, wanted_m - figures["clearance_m"]) / (wanted_m or 1)
            + drill.tilt * figures["tilt_rad"] ** 2
            + drill.heat * math.log(max(1, figures["steady_heat"] * warmed / HEAT_MARGIN))
            - drill.speed * math.log(pace + 0.05)
        )
        if drill.stop:
            cost += drill.stop * figures["stop_m"] / robot.leg_length_m
            cost += drill.stop / 5 * log_power("standing_power_w")
        # The cube root keeps a poor trial's score from rounding to that of a fall.
        return scales.speed_m_s * math.exp(-cost / 3)
