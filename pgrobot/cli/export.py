"""The `export` command, which writes a run's data or gait for other tools."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pgrobot.cli.common import Answer, Commands, add_command
from pgrobot.cli.replay import TRIAL_HELP
from pgrobot.cli.trials import add_objective_option
from pgrobot.errors import UserError

if TYPE_CHECKING:
    from pgrobot.gait.compiled import Gait
    from pgrobot.simulation.model import RobotModel


class Format(NamedTuple):
    """An export format: what writes it, and which options it takes."""

    write: Callable[[argparse.Namespace, Path], Answer]
    options: tuple[str, ...]  # those that apply to it


def register(commands: Commands) -> None:
    """Add `export` to the command line."""
    parser = add_command(commands, "export", _run, "write a run's data or gait for other tools")
    parser.add_argument("run", type=Path, metavar="RUN", help="the run folder, or a gait file")
    parser.add_argument("--format", required=True, choices=FORMATS)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--trial", metavar="ID", help=f"that trial's trace or gait: {TRIAL_HELP}")
    parser.add_argument(
        "--within-limits", action="store_true",
        help="take the run's best gait within the robot's hardware limits",
    )  # fmt: skip
    parser.add_argument("--robot", metavar="ROBOT", help="the spec whose limits hold (the run's)")
    parser.add_argument(
        "--frame-s", type=float, metavar="S", help="a Bittle's time a frame (0.012)"
    )
    add_objective_option(parser)


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.replay.destination import destination

    chosen, options.run = FORMATS[options.format], options.run.expanduser()
    for key in ("trial", "within_limits", "robot", "frame_s", "objective"):
        if getattr(options, key) and key not in chosen.options:
            others = " or ".join(name for name, each in FORMATS.items() if key in each.options)
            raise UserError(
                f"--{key.replace('_', '-')} is for --format {others}, not {options.format}."
            )
    path = destination(options.out)
    if path.resolve() == options.run.resolve():
        raise UserError(f"{path} is the gait being exported. Give --out another file.")
    data, text, _ = chosen.write(options, path)
    return Answer({"format": options.format, "out": str(path)} | data, f"Wrote {path}: {text}.")


def _csv(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.sheet import trials_csv
    from pgrobot.analysis.replay.data import load_run
    from pgrobot.files import write_whole

    data = load_run(options.run, **dict(options.objective))
    write_whole(path, trials_csv(data))
    return Answer({"trials": len(data.trials["id"])}, f"{len(data.trials['id'])} trials")


def _mcap(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.recording import traces_mcap
    from pgrobot.analysis.replay.pick import pick, trace_of
    from pgrobot.files import write_whole
    from pgrobot.tuning.runlog.reader import Run

    with Run(options.run) as run:
        if options.trial is None:
            kept = ((t, trace) for t in run.trials() if (trace := run.trace(t.request.id)))
            content, count = traces_mcap(run, kept)
        else:
            trial = pick(run, options.trial)
            content, count = traces_mcap(run, [(trial, trace_of(run, trial))])
    write_whole(path, content)
    return Answer({"trials": count}, f"the traces of {count} trials")


def _for_firmware(options: argparse.Namespace) -> tuple["Gait", "RobotModel"]:
    from pgrobot.analysis.export.firmware import firmware_gait

    gait, model = firmware_gait(options.run, options.trial, options.robot, options.within_limits)
    if gait.feedback is not None:
        raise UserError(
            "This gait stays up by feedback from an IMU, which firmware does not play. Play it "
            "with a bridge or GaitPlayer, or export a gait that has none."
        )
    return gait, model


def _c_header(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.header import c_header
    from pgrobot.files import write_whole

    gait, model = _for_firmware(options)
    write_whole(path, c_header(gait, model.robot))
    return _about(gait)


def _petoi(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.petoi import skill_file
    from pgrobot.drivers.petoi_skill import FRAME_RANGE_S, FRAME_S, Bittle
    from pgrobot.files import write_whole

    frame_s = FRAME_S if options.frame_s is None else options.frame_s
    if not FRAME_RANGE_S[0] <= frame_s <= FRAME_RANGE_S[1]:
        raise UserError("--frame-s is in seconds, from {} to {}.".format(*FRAME_RANGE_S))
    gait, model = _for_firmware(options)
    bittle = Bittle(model.robot)
    bittle.check_reaches(gait)
    skill = bittle.skill(gait, frame_s)
    write_whole(path, skill_file(skill, as_source=path.suffix == ".h"))
    data, text, _ = _about(gait)
    data |= {"skill": skill, "period_s": round(skill[0] * frame_s, 4)}
    return Answer(data, f"{skill[0]} frames, with no heading hold; {text}")


def _gait(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.firmware import chosen_gait, firmware_gait

    source = (options.run, options.trial, options.robot)
    gait, _ = firmware_gait(*source, True) if options.within_limits else chosen_gait(*source)
    gait.save(path)
    return _about(gait)


def _about(gait: "Gait") -> Answer:
    from pgrobot.analysis.export.firmware import confirmation_of

    data = gait.model_dump(include={"peak_joint_speed_rad_s", "confirmed", "parameters"})
    peak = f"its joints reach {gait.peak_joint_speed_rad_s:.3g} rad/s"
    return Answer(data, f"{peak}, and it {confirmation_of(gait)}")


_OF_A_GAIT = ("trial", "within_limits", "robot")
FORMATS = {
    "csv": Format(_csv, ("objective",)),
    "mcap": Format(_mcap, ("trial",)),
    "c-header": Format(_c_header, _OF_A_GAIT),
    "petoi": Format(_petoi, (*_OF_A_GAIT, "frame_s")),
    "gait": Format(_gait, _OF_A_GAIT),
}
