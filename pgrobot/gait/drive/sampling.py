"""A drivable gait at one speed, as tables for firmware that can only play a loop."""

import math

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait.compiled import CycleGait, peak_joint_speeds
from pgrobot.gait.cycle import DECIMALS, PHASES
from pgrobot.gait.drive.controller import DriveController
from pgrobot.gait.drive.file import DriveGait
from pgrobot.gait.limits import GaitLimits

CREEP_M_S = 1e-9  # a command of zero stands still, and this one steps on the spot
SLOWING_SHARE, MOST_SLOWINGS = 0.9, 12
PROBING_TURN_SHARE = 0.2  # of the top turn rate
SETTLING_RAMPS, RECORDED_PERIODS, LEAST_RAMP_PERIODS = 3, 10, 4


def open_loop_speed_m_s(gait: DriveGait, speed_m_s: float) -> float:
    """The speed, held to what the gait allows with no sensors. Negative is backward."""
    share, envelope = gait.blind_envelope_share, gait.envelope
    return min(max(speed_m_s, -share * envelope.backward_m_s), share * envelope.forward_m_s)


def as_cycle(gait: DriveGait, speed_m_s: float) -> CycleGait:
    """The tables that the gait plays with no sensors, at `open_loop_speed_m_s`.

    They keep to the gait's own joint ranges and speeds, so narrow it to a robot's limits first.
    The result is not confirmed, and its parameters are only its `speed_m_s` and `period_s`.
    Raises UserError if the speed is not finite.
    """
    if not math.isfinite(speed_m_s):
        raise UserError(f"The speed must be a finite number, not {speed_m_s}.")
    speed_m_s, share = open_loop_speed_m_s(gait, speed_m_s), gait.blind_envelope_share
    # With no sensors, the controller takes that share of each command.
    forward_m_s = speed_m_s / share or CREEP_M_S
    veering = gait.envelope.hold(forward_m_s, 0, PROBING_TURN_SHARE * gait.envelope.turn_rad_s)
    commands = [[forward_m_s, 0, 0], [CREEP_M_S, 0, 0], veering, [*veering[:2], -veering[2]]]
    (cycle, period_s), (on_the_spot, _), (left, _), (right, _) = _steady(gait, np.array(commands))

    most_rad_s = gait.max_joint_speed_rad_s
    cycle, lift = cycle.round(DECIMALS), on_the_spot - gait.stand_rad
    period_s = max(period_s, float((peak_joint_speeds(cycle, 1.0) / most_rad_s).max()))
    period_s = math.ceil(period_s * 10**DECIMALS) / 10**DECIMALS
    # On the spot it had a slower period of its own, so at this one it may have to lift less.
    lift /= max(1, 1.001 * float((peak_joint_speeds(lift, period_s) / most_rad_s).max()))
    shared = {"robot", "joint_names", "tick_s", "feedback_s", "stand_rad", "lower_rad", "upper_rad"}
    shared |= {"stiffness_nm_rad", "damping_nm_s_rad", "max_joint_speed_rad_s"}
    return CycleGait(
        **gait.model_dump(include=shared),
        parameters={"speed_m_s": round(speed_m_s, DECIMALS), "period_s": period_s},
        period_s=period_s,
        ramp_s=min(max(gait.ramp_s, round(LEAST_RAMP_PERIODS * period_s, 1)), 60),
        heading_gain_per_s=min(max(gait.parameters["heading_gain_per_s"], 0), 100),
        turn_damping=min(max(gait.parameters["turn_damping"], 0), 10),
        max_turn_rad_s=round(min(share * gait.envelope.turn_rad_s / 2, 0.5 / period_s), 3),
        peak_joint_speed_rad_s=round(float(peak_joint_speeds(cycle, period_s).max()), 3),
        cycle_rad=cycle.tolist(),
        lift_rad=lift.round(DECIMALS).tolist(),
        turn_rad=((left - right) / (2 * share * veering[2])).round(DECIMALS).tolist(),
    )


def as_cycle_within(gait: DriveGait, limits: GaitLimits, speed_m_s: float | None) -> CycleGait:
    """`as_cycle` of the narrowed gait, slowed until the tables keep to the limits, if that helps.

    With no speed given, it is the one at which the gait walks until it is commanded.
    """
    narrowed = limits.narrowed(gait)
    wanted_m_s = narrowed.default_speed_m_s if speed_m_s is None else speed_m_s
    # What it allows with no sensors is a share of its whole envelope, not of the narrowed one.
    whole = gait.envelope.model_copy(update={"turn_rad_s": narrowed.envelope.turn_rad_s})
    gait = narrowed.model_copy(update={"envelope": whole})
    cycle = as_cycle(gait, narrowed.envelope.hold(wanted_m_s, 0, 0)[0])
    for _ in range(MOST_SLOWINGS):
        # Its stride allows for slipping feet, and the limits do not.
        if limits.commanded_speed_m_s(cycle) <= limits.body_speed_m_s:
            break
        cycle = as_cycle(gait, SLOWING_SHARE * cycle.parameters["speed_m_s"])
    return cycle


def _steady(gait: DriveGait, commands: Floats) -> list[tuple[Floats, float]]:
    """For each command, the table (phase, joint) and the period into which the gait settles."""
    controller = DriveController([gait] * len(commands))
    controller.drive(commands)
    recorded = math.ceil(RECORDED_PERIODS * gait.period_s / gait.feedback_s)
    settling = math.ceil((SETTLING_RAMPS * gait.ramp_s + 2 * gait.period_s) / gait.feedback_s)
    targets_rad, phases = [], []
    for _ in range(settling + recorded):
        targets_rad.append(controller.advance(None, None, None, None)[:, -1])
        phases.append(controller.phase)
    cycles = np.unwrap(phases[settling:], period=1, axis=0)
    return [
        _mean_cycle(*each, gait.feedback_s)
        for each in zip(cycles.T, np.stack(targets_rad[settling:], axis=1), strict=True)
    ]


def _mean_cycle(cycles: Floats, targets_rad: Floats, interval_s: float) -> tuple[Floats, float]:
    """Readings fall at other phases in each cycle, and the mean of many smooths that out."""
    whole = np.arange(math.ceil(cycles[0]), math.floor(cycles[-1]))
    if not len(whole):
        raise UserError("This gait does not step steadily with no sensors, so it has no tables.")
    places = whole[:, None] + np.arange(PHASES) / PHASES
    table = [np.interp(places, cycles, joint).mean(axis=0) for joint in targets_rad.T]
    return np.transpose(table), interval_s * (len(cycles) - 1) / float(cycles[-1] - cycles[0])
