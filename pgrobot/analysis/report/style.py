"""What all figures share."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

WIDTH_IN = 9.6
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9",
)  # fmt: skip
INK, GREY, PALE = "#1c2733", "#7d8793", "#e4e8ec"
SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INK, GREY)
MOST_VECTOR_POINTS = 400  # more are drawn into an image, so that a page's size has a ceiling

SETTINGS: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # measuring where a title fits takes a third of the time
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 170,
    "svg.fonttype": "none",
    "svg.hashsalt": "pgrobot",
    "text.parse_math": False,  # a name may hold $
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}


def panels(
    rows: int,
    columns: int,
    height_in: float,
    *,
    left_in: float = 0.7,
    right_in: float = 0.15,
    top_in: float = 0.35,
    gaps: tuple[float, float] = (0.25, 0.45),
    **options: Any,
) -> tuple[Figure, NDArray[Any]]:
    """A grid of axes with fixed margins, since a layout engine draws everything twice."""
    figure = Figure((WIDTH_IN, height_in))
    margins = {
        "left": left_in / WIDTH_IN, "right": 1 - right_in / WIDTH_IN, "bottom": 0.5 / height_in,
        "top": 1 - top_in / height_in, "wspace": gaps[0], "hspace": gaps[1],
    }  # fmt: skip
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins, **options)
    return figure, np.ravel(axes)


def legend_above(figure: Figure, entries: dict[str, Any], columns: int = 6) -> None:
    """Put a legend of these artists, by label, at the top of the figure."""
    figure.legend(
        entries.values(), entries, loc="upper center", ncols=columns, borderaxespad=0.1,
        columnspacing=1.6, handletextpad=0.5,
    )  # fmt: skip


def colour_of(index: int) -> str:
    """The colour of the series with this index."""
    return SERIES[index % len(SERIES)]


def dots(axes: Any, x: Any, y: Any, marker: str = ".", **style: Any) -> Any:
    """Plot points, rasterised if there are many, and return their line."""
    return axes.plot(x, y, marker, rasterized=len(x) > MOST_VECTOR_POINTS, **style)[0]


def shortened(name: str, most: int = 28) -> str:
    """A user's name for something, fit for a label."""
    name = "".join(each if each.isprintable() else " " for each in name)
    return name if len(name) <= most else f"…{name[1 - most :]}"
