"""The `fit` command, which fits the model to what a robot did."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from pgrobot.cli.common import Answer, Commands, add_command
from pgrobot.cli.wording import WORDING

if TYPE_CHECKING:
    from pgrobot.analysis.fit.job import Fitted


def register(commands: Commands) -> None:
    """Add `fit` to the command line."""
    parser = add_command(commands, "fit", _run, "fit the model to what a robot did in a run")
    parser.add_argument("run", type=Path, metavar="RUN", help="a run that was made with --bridge")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the new robot's (RUN/fitted)")
    parser.add_argument("--robot", metavar="ROBOT", help="the spec to start from (the run's own)")
    parser.add_argument("--walked-by", metavar="ADDR", help="which of the run's several robots")


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.fit.job import fit

    fitted = fit(options.run, options.out, options.robot, options.walked_by)
    return Answer(fitted.model_dump(mode="json"), "\n".join(_lines(fitted)))


def _lines(fitted: "Fitted") -> list[str]:
    before, after = fitted.before, fitted.after
    lines = [
        f"Fitted to {len(fitted.fitted_trials)} trials {WORDING[fitted.on].where}, by their "
        f"{', '.join(fitted.signals)}.",
        f"Error on {len(fitted.held_out_trials)} other trials, before and after:",
        f"  speed         {before.speed_m_s:.4f}  {after.speed_m_s:.4f} m/s",
    ]
    if before.angles_rad is not None:
        lines.append(f"  joint angles  {before.angles_rad:.4f}  {after.angles_rad:.4f} rad")
    if fitted.kept_original:
        lines.append("The fit predicts no better than the model did, so the model is kept.")
    else:
        width = max(map(len, fitted.values))
        lines += [
            f"{name:{width}}  {v.before:9.3g} -> {v.after:<9.3g} ({v.low:.3g} to {v.high:.3g})"
            for name, v in fitted.values.items()
            if v.determined
        ]
        if fitted.undetermined:
            lines.append(f"The data could not determine: {', '.join(fitted.undetermined)}")
    return [*lines, f"Wrote {fitted.spec}. Next: pgrobot tune {shlex.quote(str(fitted.config))}"]
