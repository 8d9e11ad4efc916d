"""The `report` command, which writes a page on what runs did."""

import argparse
from pathlib import Path

from pgrobot.cli.common import Answer, Commands, add_command


def register(commands: Commands) -> None:
    """Add `report` to the command line."""
    parser = add_command(commands, "report", _run, "write a page that shows what runs did")
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="several are overlaid")
    parser.add_argument("--out", type=Path, metavar="FILE", help="(the first RUN/report.html)")
    parser.add_argument(
        "--figures", type=Path, metavar="DIR", help="also write each figure there, as PDF and PNG"
    )


def _run(options: argparse.Namespace) -> Answer:
    from pgrobot.analysis.report.page import write_report

    page, figures = write_report(options.runs, options.out, options.figures)
    text = f"Wrote {page}" + (f", and the figures in {options.figures}." if figures else ".")
    return Answer({"report": str(page), "figures": list(map(str, figures))}, text)
