"""Works out a result's heat, power, clearance and range from the trials that confirmed it."""

import math

from pgrobot.gait.running import RunningFigures
from pgrobot.robot.heat import MotorHeat, minutes_to_overheat
from pgrobot.robot.spec import RobotSpec
from pgrobot.trial.records import Measurement
from pgrobot.tuning.modelled_envelope import WAYS, modelled_envelope
from pgrobot.tuning.on_model import modelled_measurement
from pgrobot.tuning.optimizer.tally import Tally
from pgrobot.tuning.runlog.reader import Run

STATED = ("electrical_power_w", "cost_of_transport", "clearance_m", "steady_heat", "hottest_joint")


def running_figures(run: Run, best: Tally) -> RunningFigures:
    """The result's figures. What its trials lack comes from the robot's model, if there is one."""
    plan, measured, modelled = run.plan, best.mean_figures, set(best.modelled)
    figures = measured.flat() if measured else {"speed_m_s": 0.0}
    spec, envelope, time_s = None, None, plan.objective.thermal_time_s
    if plan.venue.has_model:
        spec = run.robot_model.spec
        time_s = time_s or MotorHeat(spec).shortest_time_s
        (gait,) = plan.family(run.robot_model.robot).compile([best.parameters])
        envelope, missing = gait.command_envelope, set(STATED) - figures.keys()
        if envelope and plan.venue.differs_from_model:
            envelope = modelled_envelope(
                run.robot_model, gait, envelope, best.speed_m_s, plan.venue.sensors
            )
            modelled |= {f"envelope.{key}" for key in WAYS}
        if missing and (model := modelled_measurement(run.robot_model, gait, plan.confirm_course)):
            figures = {key: round(model.flat()[key], 4) for key in missing} | figures
            modelled |= missing
    walk, minutes = Measurement.from_flat(figures), None
    if walk.steady_heat is not None and time_s is not None:
        minutes = minutes_to_overheat(walk.steady_heat, time_s)
    joint = walk.hottest_joint
    return RunningFigures(
        envelope=envelope,
        cost_of_transport=walk.cost_of_transport,
        clearance_m=walk.clearance_m,
        overheats=None if minutes is None else math.isfinite(minutes),
        minutes_to_overheat=None if minutes in (None, math.inf) else round(minutes or 0, 2),
        hottest_motor=spec.joint_names[joint] if spec and joint is not None else None,
        range_m=range_m(spec, walk) if spec else None,
        modelled=sorted(modelled),
    )


def range_m(spec: RobotSpec, walk: Measurement) -> float | None:
    """How far one charge goes before a bridge stops the robot. None if the spec has no battery."""
    if spec.battery is None or not walk.electrical_power_w:
        return None
    usable_j = 3600 * spec.battery.capacity_wh * (1 - spec.limits.min_battery_share)
    lasting_s = usable_j / (walk.electrical_power_w + spec.battery.idle_power_w)
    return round(lasting_s * abs(walk.speed_m_s), 0)
