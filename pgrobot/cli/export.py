"""The `export` command, which writes a run's data or gait for other tools."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pgrobot.cli.common import Answer, Commands, add_command, number
from pgrobot.cli.replay import TRIAL_HELP
from pgrobot.cli.trials import add_objective_option
from pgrobot.errors import UserError

if TYPE_CHECKING:
    from pgrobot.analysis.export.tables import Tables
    from pgrobot.gait.compiled import Gait

ONE_SPEED = "walks at one speed, without the commands and reflexes of the drivable gait"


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
        "--speed-m-s", type=number(-50, 50), metavar="V",
        help="the one speed at which to export a drivable gait; negative is backward",
    )  # fmt: skip
    parser.add_argument(
        "--frame-s", type=float, metavar="S", help="a Bittle's time a frame (0.012)"
    )
    add_objective_option(parser)


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.replay.destination import destination

    chosen, options.run = FORMATS[options.format], options.run.expanduser()
    for key in ("trial", "within_limits", "robot", "speed_m_s", "frame_s", "objective"):
        value = getattr(options, key)
        if (value or isinstance(value, float)) and key not in chosen.options:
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


def _tables(options: argparse.Namespace) -> "Tables":
    from pgrobot.analysis.export.tables import firmware_tables

    source = (options.run, options.trial, options.robot)
    return firmware_tables(*source, options.within_limits, options.speed_m_s)


def _for_firmware(options: argparse.Namespace) -> "Tables":
    tables = _tables(options)
    if tables.gait.feedback is not None:
        raise UserError(
            "This gait stays up by feedback from an IMU, which firmware does not play. Play it "
            "with a bridge or GaitPlayer, or export a gait that has none."
        )
    return tables


def _c_header(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.header import c_header
    from pgrobot.files import write_whole

    tables = _for_firmware(options)
    remark = "" if tables.sampled_m_s is None else f"It {ONE_SPEED}."
    write_whole(path, c_header(tables.gait, tables.robot_model.robot, remark))
    return _about_tables(tables, options.speed_m_s)


def _petoi(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.petoi import skill_file
    from pgrobot.drivers.petoi_skill import FRAME_RANGE_S, FRAME_S, Bittle
    from pgrobot.files import write_whole

    frame_s = FRAME_S if options.frame_s is None else options.frame_s
    if not FRAME_RANGE_S[0] <= frame_s <= FRAME_RANGE_S[1]:
        raise UserError("--frame-s is in seconds, from {} to {}.".format(*FRAME_RANGE_S))
    tables = _for_firmware(options)
    gait, bittle = tables.gait, Bittle(tables.robot_model.robot)
    bittle.check_reaches(gait)
    skill = bittle.skill(gait, frame_s)
    write_whole(path, skill_file(skill, as_source=path.suffix == ".h"))
    data, text, _ = _about_tables(tables, options.speed_m_s)
    data |= {"skill": skill, "period_s": round(skill[0] * frame_s, 4)}
    return Answer(data, f"{skill[0]} frames, with no heading hold; {text}")


def _gait(options: argparse.Namespace, path: Path) -> Answer:
    from pgrobot.analysis.export.firmware import chosen_gait, gait_within_limits

    if options.speed_m_s is not None:
        tables = _tables(options)
        tables.gait.save(path)
        return _about_tables(tables, options.speed_m_s)
    source = (options.run, options.trial, options.robot)
    gait = gait_within_limits(*source) if options.within_limits else chosen_gait(*source)[0]
    gait.save(path)
    return _about(gait)


def _about(gait: "Gait") -> Answer:
    from pgrobot.analysis.export.firmware import confirmation_of

    data = gait.model_dump(include={"peak_joint_speed_rad_s", "confirmed", "parameters"})
    if envelope := gait.command_envelope:
        data["envelope"] = envelope.model_dump()
        about = f"it takes commands up to {envelope.forward_m_s:.3g} m/s forward"
    else:
        about = f"its joints reach {data['peak_joint_speed_rad_s']:.3g} rad/s"
    return Answer(data, f"{about}, and it {confirmation_of(gait)}")


def _about_tables(tables: "Tables", asked_m_s: float | None) -> Answer:
    data, text, _ = _about(tables.gait)
    if (sampled_m_s := tables.sampled_m_s) is None:
        return Answer(data, text)
    why = "--speed-m-s chooses another"
    if asked_m_s is not None:
        held = abs(sampled_m_s) < abs(asked_m_s) - 1e-5
        why = "the limits and walking with no sensors allow no more" if held else "as asked"
    text += f".\nThe export {ONE_SPEED}.\nIt was sampled at {sampled_m_s:.3g} m/s ({why})"
    return Answer(data | {"sampled_m_s": sampled_m_s}, text)


_OF_A_GAIT = ("trial", "within_limits", "robot", "speed_m_s")
FORMATS = {
    "csv": Format(_csv, ("objective",)),
    "mcap": Format(_mcap, ("trial",)),
    "c-header": Format(_c_header, _OF_A_GAIT),
    "petoi": Format(_petoi, (*_OF_A_GAIT, "frame_s")),
    "gait": Format(_gait, _OF_A_GAIT),
}
