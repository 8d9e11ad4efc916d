"""Draws the figures and fills the page."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from pgrobot.analysis.replay.destination import destination
from pgrobot.analysis.replay.pick import describe
from pgrobot.analysis.report import driving, facts
from pgrobot.analysis.report.condition import robot_condition
from pgrobot.analysis.report.gaits import foot_paths, footfalls, loads_of, motor_loads
from pgrobot.analysis.report.gap import findings, speeds_figure, tracking_figure
from pgrobot.analysis.report.influence import Influence, influence_figure, influence_of
from pgrobot.analysis.report.learning import MOST_PATHS, learning_curve, parameter_paths
from pgrobot.analysis.report.shapes import playback
from pgrobot.analysis.report.study import Study
from pgrobot.analysis.report.style import SETTINGS
from pgrobot.analysis.report.tasks import task_curves
from pgrobot.files import quoted, write_whole
from pgrobot.gait.limits import GaitLimits
from pgrobot.tuning.config.driving import ONE_SPEED_KEYS
from pgrobot.tuning.runlog.reader import Run

REPORT_FILE = "report.html"
FIGURE_FORMATS = ("pdf", "png")


def write_report(
    folders: Sequence[Path], out: Path | None = None, figures_folder: Path | None = None
) -> tuple[Path, list[Path]]:
    """Write one page on these runs to `out`, by default in the first run.

    With `figures_folder`, each figure is also written there. Returns the page's path and the
    figures' paths. Raises `UserError` if a run cannot be read or a file cannot be written.
    """
    with ExitStack() as stack:
        runs = [stack.enter_context(Run(folder)) for folder in folders]
        path = destination(out or runs[0].folder / REPORT_FILE)
        studies = [Study(run, name) for run, name in zip(runs, _names(runs), strict=True)]
        free = [name for name, p in runs[0].plan.parameters.items() if p.low < p.high]
        influence = None if runs[0].plan.demands else influence_of(studies[0].trials, free)
        stack.enter_context(_our_style())
        figures = _figures(studies, influence)
        write_whole(path, _page(studies, influence, figures).encode(errors="replace"))
        saved = []
        if figures_folder is not None:
            for key, kind in product(figures, FIGURE_FORMATS):
                saved.append(destination(figures_folder / f"{key}.{kind}"))
                write_whole(saved[-1], _drawn(figures[key], kind))
    return path, saved


def _names(runs: Sequence[Run]) -> list[str]:
    names = [run.folder.resolve().name for run in runs]
    return names if len(set(names)) == len(names) else [str(run.folder) for run in runs]


@contextmanager
def _our_style() -> Iterator[None]:
    """Draw in the report's style, whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        yield


def _figures(studies: Sequence[Study], influence: Influence | None) -> dict[str, Figure]:
    """The figures by key, in the page's order."""
    first = studies[0]
    figures = {}
    if by_speed := [study for study in studies if not study.plan.demands]:
        figures["speed"] = learning_curve(by_speed)
    if curves := task_curves([study for study in studies if study.plan.demands]):
        figures["tasks"] = curves
    if paths := parameter_paths(studies):
        figures["parameters"] = paths
    if influence:
        figures["influence"] = influence_figure(influence)
    if first.shown_trials:
        for key, draw in [
            ("footfalls", footfalls),
            ("foot-paths", foot_paths),
            ("motors", motor_loads),
        ]:
            figures[key] = draw(first.run.robot_model, first.shown_trials)
    if gap := first.gap:
        figures["simulated"] = speeds_figure(gap)
        if gap.real and gap.model:
            figures["conduct"] = tracking_figure(gap.real, gap.model, first.run.robot_model.spec)
    if first.plan.venue.drifts:
        figures["condition"] = robot_condition(first)
    return figures


def _drawn(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type")) if kind == "svg" else None
    figure.savefig(buffer, format=kind, metadata=unsigned)
    return buffer.getvalue()


def _page(studies: Sequence[Study], influence: Influence | None, figures: dict[str, Figure]) -> str:
    first = studies[0]
    run, shown_trials = first.run, first.shown_trials
    by_tasks = first.plan.demands is not None
    has_gait = first.summary and first.plan.venue.has_model
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    svgs = {key: _drawn(figure, "svg").decode() for key, figure in figures.items()}
    return templates.get_template("page.html").render(
        studies=studies,
        figures={key: svg[svg.index("<svg") :] for key, svg in svgs.items()},
        influence=influence,
        finding=(driving if by_tasks else facts).finding(first),
        envelope_tiles=driving.envelope_tiles(first),
        running_tiles=driving.running_tiles(first),
        tours=driving.tours(first) if by_tasks else [],
        effects=driving.effects(first) if by_tasks else [],
        task_list=driving.task_list(first) if by_tasks else "",
        unused_keys=ONE_SPEED_KEYS["objective"] if by_tasks else (),
        most_paths=MOST_PATHS,
        drivable=has_gait and first.best_gait.takes_commands,
        tiles=facts.tiles(first),
        runs=facts.runs(studies),
        parameters=facts.parameters(first),
        gaits=facts.gaits(first),
        failures=facts.failures(first),
        gap_findings=findings(first.gap, run.robot_model.spec) if first.gap else [],
        drift=facts.drift(first) if first.plan.venue.drifts else "",
        motion=playback(run.robot_model, shown_trials) if shown_trials else None,
        assumed={key: text for each in shown_trials for key, text in each.motion.assumed.items()},
        torque_unsensed=any(
            loads_of(run.robot_model, each).torques_nm is None for each in shown_trials
        ),
        broken=GaitLimits(run.robot_model.robot).broken_by(first.best_gait) if has_gait else [],
        folder=quoted(first.run.folder),
        describe=describe,
    )
