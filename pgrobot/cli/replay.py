"""The `replay` command, which shows or repeats logged trials."""

import argparse
import logging
import math
import time
from pathlib import Path

from pgrobot.cli.common import (
    Answer,
    Commands,
    add_bridge_options,
    add_command,
    count,
    number,
    testbed_of,
)
from pgrobot.cli.wording import WORDING
from pgrobot.errors import UserError

SHOWN_MISMATCHES = 10
PROGRESS_S = 5.0
TRIAL_HELP = "an id, best, start, last-fall or last"

log = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    """Add `replay` to the command line."""
    parser = add_command(commands, "replay", _run, "show or repeat logged trials")
    parser.add_argument("run", metavar="RUN", help="the run folder")
    parser.add_argument("--trial", metavar="ID", help=f"{TRIAL_HELP} (best; with --check, all)")
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--check", action="store_true", help="simulate again; exit 1 on a mismatch")
    way.add_argument("--video", type=Path, metavar="FILE", help="write an MP4 or a GIF")
    way.add_argument(
        "--port", type=count(1, 65535), metavar="N", help="of the viewer, on loopback (from 8080)"
    )
    parser.add_argument(
        "--threads", type=count(1, 1024), default=0, metavar="N", help="of --check (all cores)"
    )
    add_bridge_options(parser)
    parser.add_argument(
        "--repeat", type=count(1, 10_000), default=1, metavar="N", help="walks on the robot (1)"
    )
    playing = parser.add_argument_group("playback")
    playing.add_argument("--ghost", metavar="ID", help="a second trial beside it, sim or none")
    playing.add_argument("--race", action="store_true", help="let the ghost lead or fall behind")
    playing.add_argument(
        "--speed", type=number(0.01, 16), default=1.0, metavar="X", help="0.25 is slow motion (1)"
    )
    for name, default in (("start", 0.0), ("end", None)):
        playing.add_argument(
            f"--{name}-s", type=number(-math.inf, math.inf), default=default, metavar="T",
            help=f"where to {name}; a negative time counts from the trial's end",
        )  # fmt: skip
    playing.add_argument(
        "--width", type=count(64, 3840), metavar="PIXELS", help="of a video (MP4 960, GIF 480)"
    )


def _run(options: argparse.Namespace) -> Answer:
    if options.bridge is None:
        return _check(options) if options.check else _play(options)
    if options.check or options.video or options.port:
        raise UserError("--bridge moves a robot, so leave out --check, --video and --port.")
    return _walk(options)


def _walk(options: argparse.Namespace) -> Answer:
    import statistics

    from pgrobot.analysis.replay.pick import describe, gait_of, outcome_of, pick
    from pgrobot.tuning.runlog.reader import Run

    with Run(options.run) as run:
        trial, robot_model = pick(run, options.trial or "best"), run.robot_model
        gait = gait_of(run, trial)
    testbed = testbed_of(options, robot_model, [run.folder])
    results = list(testbed.walk(gait, options.repeat, trial.request.course.turn_rad_s))
    speeds = [result.measurement.speed_m_s for result in results if result.measurement]
    lines = [f"Logged  {describe(trial)}, {WORDING[run.plan.venue.name].where}"] + [
        f"Now     {outcome_of(each)}, {WORDING[testbed.name].where}" for each in results
    ]
    data = {
        "trial": trial.request.id,
        "on": testbed.name,
        "logged_speed_m_s": trial.result.speed_m_s,
        "speed_m_s": round(statistics.fmean(speeds), 4) if speeds else None,
        "results": [result.model_dump(exclude={"id"}) for result in results],
    }
    return Answer(data, "\n".join(lines), exit_status=0 if speeds else 1)


def _play(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.replay.destination import destination
    from pgrobot.analysis.replay.graphics import has_screen, prepare_video
    from pgrobot.tuning.runlog.reader import Run

    with Run(options.run) as run:
        if options.video:
            prepare_video(options.video)  # before MuJoCo is imported
        from pgrobot.analysis.replay.pick import pick
        from pgrobot.analysis.replay.scene import ReplayScene, clips_of
        from pgrobot.analysis.replay.transport import Transport, span_of

        trial = pick(run, options.trial or "best")
        clips = clips_of(run, trial, options.ghost)
        scene = ReplayScene(run.robot_model, clips, options.race)
    transport = Transport(span_of(scene.duration_s, options.start_s, options.end_s), options.speed)
    if assumed := clips[0].motion.assumed:
        log.info("The robot did not sense everything, so %s.", "; ".join(assumed.values()))
    data: dict[str, object] = {
        "trial": trial.request.id,
        "ghost": clips[1].label if clips[1:] else None,
    }
    if clips[0].commands:
        data["commands"] = [{"from_s": at_s, "command": words} for at_s, words in clips[0].commands]
    if options.video:
        from pgrobot.analysis.replay.video import write_video

        path = destination(options.video)
        frames = write_video(scene, transport, path, options.width)
        return Answer(data | {"video": str(path), "frames": frames}, f"Wrote {path}.")
    if not (options.port or has_screen()):
        raise UserError(
            "There is no screen to show the viewer on. Add --video FILE for an MP4 or a GIF, "
            "--port 8080 to watch through `ssh -L 8080:localhost:8080`, or --check to simulate "
            "the trials again."
        )
    from pgrobot.analysis.replay.viewer import show

    show(scene, transport, f"pgrobot: {clips[0].label}", options.port or 0)
    return Answer(data)


def _check(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.replay.check import check, check_conclusion
    from pgrobot.analysis.replay.pick import pick, warn_of_other_engine
    from pgrobot.tuning.runlog.reader import Run

    checked, mismatched, logged_s = 0, [], time.monotonic()
    with Run(options.run) as run:
        whole = options.trial is None
        trials = run.trials() if whole else [pick(run, options.trial)]
        total = run.totals().trials if whole else 1
        if not total:
            raise UserError(f"{run.folder} holds no finished trial, so there is nothing to check.")
        skipped = 0 if run.plan.venue.is_repeatable else total
        if not skipped:
            warn_of_other_engine(run)
        for comparison in check(run, trials, options.threads):
            checked += 1
            if not comparison.matches:
                mismatched.append(comparison.id)
                if len(mismatched) <= SHOWN_MISMATCHES:
                    log.warning("Trial %d: %s.", comparison.id, "; ".join(comparison.differences))
            if time.monotonic() > logged_s + PROGRESS_S:
                logged_s = time.monotonic()
                log.info("Checked %d of %d trials", checked, max(checked, total))
        faults = check_conclusion(run) if whole else []
    lines = [f"Checked {checked} trials; {len(mismatched)} differ from the log."]
    if skipped:
        lines = [
            f"Not checked: {skipped} trials {WORDING[run.plan.venue.name].where}, which cannot be "
            "simulated again exactly. Use --bridge ADDR to walk one again."
        ]
    lines += [f"Mismatch: {fault}." for fault in faults]
    data = {
        "checked": checked,
        # A trial that was altered also upsets the summary, and counts once.
        "mismatches": len(mismatched) or len(faults),
        "mismatched_ids": mismatched,
        "other_mismatches": faults,
        "hardware_trials": skipped,
    }
    return Answer(data, "\n".join(lines), exit_status=1 if mismatched or faults else 0)
