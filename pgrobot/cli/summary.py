"""What `tune` and `resume` say at the end of a run."""

import shlex
from collections.abc import Iterator

from pgrobot.cli.wording import MODELLED, WORDING
from pgrobot.robot.heat import LASTING_MINUTES
from pgrobot.trial.records import Measurement
from pgrobot.tuning.optimizer.contest import RISK
from pgrobot.tuning.runlog.records import CANDIDATE_FILE
from pgrobot.tuning.tune import Tuned

NOTABLE_SLIDE_SHARE = 0.05  # of the speed
MOST_BOUNDS_NAMED = 6


def summary_lines(tuned: Tuned) -> list[str]:
    """The lines to print, in the objective's own terms."""
    lines = [*_start(tuned), *_best(tuned), *_driving(tuned), *_turning(tuned)]
    lines += [*_heat(tuned), *_power(tuned), *_clearance(tuned)]
    lines.append(
        f"Trials  {tuned.trials}, of which {tuned.falls} fell"
        + WORDING[tuned.on].other_falls * bool(tuned.falls)
        + f" and {tuned.aborts} were aborted" * bool(tuned.aborts)
    )
    if shoved := tuned.shoved:
        lines.append(
            f"Shoved  {shoved.tuned_falls} of {shoved.trials} trials fell, against "
            f"{shoved.start_falls} for the start (up to {shoved.push_m_s} m/s each second)"
        )
    return [*lines, *_remarks(tuned), f"Gait    {tuned.gait}"]


def _start(tuned: Tuned) -> Iterator[str]:
    if tuned.start_falls == tuned.start_trials:
        yield f"Start   fell in all {tuned.start_trials} of its trials"
        return
    falls = f" when it stayed up; it fell in {tuned.start_falls} of {tuned.start_trials} trials"
    yield f"Start   {tuned.start_speed_m_s:.3f} m/s" + falls * bool(tuned.start_falls)
    yield from _figures(tuned, tuned.start_figures)


def _best(tuned: Tuned) -> Iterator[str]:
    where = WORDING[tuned.on].where
    if tuned.confirm_trials == 1:
        yield f"Best    {tuned.best_speed_m_s:.3f} m/s {where} (a single trial)"
    else:
        yield (
            f"Best    {tuned.best_speed_m_s:.3f} ± {tuned.spread_m_s:.3f} m/s {where} "
            f"(mean ± standard deviation of {tuned.confirm_trials} fresh trials, none fell)"
        )
    yield from _figures(tuned, tuned.best_figures)


def _figures(tuned: Tuned, figures: Measurement | None) -> Iterator[str]:
    if figures is None:
        return
    phrases, sideways_m_s = tuned.objective.aims(figures), abs(figures.sideways_m_s or 0.0)
    if round(sideways_m_s, 3) > NOTABLE_SLIDE_SHARE * abs(figures.speed_m_s):
        phrases.append(f"slides sideways at {sideways_m_s:.3f} m/s")
    if phrases:
        yield " " * 8 + ", ".join(phrases)


def _driving(tuned: Tuned) -> Iterator[str]:
    if (envelope := tuned.envelope) is None:
        return
    sideways = f"{envelope.sideways_m_s:.2f} sideways" if envelope.sideways_m_s else "none sideways"
    yield (
        f"Drive   up to {envelope.forward_m_s:.2f} m/s forward, {envelope.backward_m_s:.2f} "
        f"backward and {sideways}; turns at up to {envelope.turn_rad_s:.2f} rad/s"
    )
    if "envelope.turn_rad_s" in tuned.modelled:
        yield f"        forward was tried {WORDING[tuned.on].where}, and the rest on its model"
    best = tuned.best_figures
    if best and best.speed_error_m_s is not None and best.turn_error_rad_s is not None:
        yield (
            f"        follows commands within {best.speed_error_m_s:.3f} m/s and "
            f"{best.turn_error_rad_s:.3f} rad/s (root mean square)"
        )


def _heat(tuned: Tuned) -> Iterator[str]:
    if tuned.overheats is None:
        return
    motor, minutes = tuned.hottest_motor, tuned.minutes_to_overheat
    if minutes is None:
        said = "never overheats at that speed" + f"; the hottest motor is {motor}" * bool(motor)
    else:
        wanted = tuned.objective.lasting_minutes or LASTING_MINUTES
        said = (
            f"{motor or 'a motor'} overheats after {minutes:.1f} minutes at that speed, from cold"
        )
        said += f", so it CANNOT last {wanted:g}" * (minutes < wanted)
    yield f"Heat    {said}{_source(tuned, 'steady_heat')}"


def _power(tuned: Tuned) -> Iterator[str]:
    if tuned.cost_of_transport is None:
        return
    reach = "" if tuned.range_m is None else f", about {tuned.range_m / 1000:.1f} km on a charge"
    yield (
        f"Power   electrical cost of transport {tuned.cost_of_transport:.2f} at that speed"
        f"{reach}{_source(tuned, 'cost_of_transport')}"
    )


def _clearance(tuned: Tuned) -> Iterator[str]:
    if (lift_m := tuned.clearance_m) is None:
        return
    wanted_m = tuned.objective.clearance_m or 0.0
    short = f", SHORT of the {1000 * wanted_m:.1f} mm asked for" * (lift_m < wanted_m)
    yield f"Feet    lift {1000 * lift_m:.1f} mm or more{short}{_source(tuned, 'clearance_m')}"


def _source(tuned: Tuned, figure: str) -> str:
    return MODELLED if figure in tuned.modelled else ""


def _turning(tuned: Tuned) -> Iterator[str]:
    if tuned.steer_rad_s == 0:
        yield "Steer   not at all: it failed the gentlest turn, or no trials were left for turns"
    elif tuned.steer_rad_s is not None:
        where = WORDING[tuned.on].steering_source
        yield f"Steer   up to {tuned.steer_rad_s:g} rad/s either way{where}"


def _remarks(tuned: Tuned) -> Iterator[str]:
    if candidate := tuned.unproven:
        path = tuned.run / CANDIDATE_FILE
        yield (
            f"The starting gait is kept. A tuned gait walked at {candidate.speed_m_s:.3f} m/s in "
            f"{candidate.trials} trials, but is not better at {100 * (1 - RISK):g} % confidence."
        )
        yield f"It is in {path}. To go on from it, tune with --from {shlex.quote(str(path))}"
    elif tuned.kept_start:
        yield "Nothing beat the starting gait in confirmation, so it is kept."
    elif tuned.start_falls or tuned.start_overloads:
        fault = "fell" if tuned.start_falls else "overloaded a motor"
        yield f"The start {fault}, so the result only had to hold up, not to beat it."
    if tuned.modelled:
        yield f"Worked out from the robot's model, not measured: {', '.join(tuned.modelled)}"
    best = tuned.best_figures
    if best and best.sideways_m_s is None and tuned.objective.drift_weight:
        yield "Sideways drift was not measured, so it played no part in the score."
    if len(tuned.on_bounds) > MOST_BOUNDS_NAMED:
        yield f"On a bound: {len(tuned.on_bounds)} parameters, which --json names under on_bounds"
    elif tuned.on_bounds:
        ended = ", ".join(f"{name} ({side})" for name, side in tuned.on_bounds.items())
        yield f"On a bound: {ended}"
