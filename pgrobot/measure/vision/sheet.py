"""The tags and the calibration board, as a PDF at true scale."""

import io
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pgrobot.errors import UserError
from pgrobot.measure.frames import Image
from pgrobot.measure.vision.calibrate import SQUARE_CELLS, SQUARE_M, board_pattern
from pgrobot.measure.vision.opencv import INSTALL
from pgrobot.measure.vision.tags import CELLS, pattern

try:
    from reportlab.lib.units import mm
    from reportlab.pdfgen.canvas import Canvas
except ImportError as error:
    raise UserError(f"The tag sheet needs ReportLab ({error}). {INSTALL}") from None

# Lengths here are in millimetres.
PAGE = (210, 279)  # fits both A4 and US Letter; a larger tag gets a larger page
SIDE_MARGINS, TEXT_ROOM = 20, 75
RULER = 150


class PrintedTag(NamedTuple):
    """A tag to print: its id, its size, and where it is to be put."""

    id: int
    size_m: float
    where: tuple[str, ...]  # lines of text
    on_robot: bool = False


def tag_sheet(tags: Iterable[PrintedTag]) -> bytes:
    """A PDF with a page for each tag, then the calibration board."""
    content = io.BytesIO()
    canvas = Canvas(content, invariant=True)
    canvas.setTitle("pgrobot tags")
    canvas.setViewerPreference("PrintScaling", "None")
    for tag in tags:
        kind, size = "Robot" if tag.on_robot else "Floor", tag.size_m * 1000
        title = f"{kind} tag {tag.id} (AprilTag 36h11, black square {size:g} mm)"
        left, bottom, side = _page(canvas, pattern(tag.id), size / CELLS, title, tag.where)
        canvas.setStrokeGray(0.8)
        canvas.rect(left, bottom, side, side + 12 * tag.on_robot)  # where to cut
        if tag.on_robot:
            _forward_arrow(canvas, left + side / 2, bottom + side + 2)
        canvas.showPage()
    notes = ("Fix it to something flat, and film it with: pgrobot lens SOURCE --out lens.json",)
    _page(canvas, board_pattern(), SQUARE_M * 1000 / SQUARE_CELLS, "Calibration board", notes)
    canvas.save()
    return content.getvalue()


def _page(
    canvas: Canvas, cells: Image, cell: float, title: str, notes: tuple[str, ...]
) -> tuple[float, float, float]:
    """Returns the pattern's left, bottom and width."""
    height, width = (count * cell for count in cells.shape)
    page = max(PAGE[0], width + SIDE_MARGINS), max(PAGE[1], height + TEXT_ROOM)
    canvas.setPageSize((page[0] * mm, page[1] * mm))
    canvas.scale(mm, mm)
    canvas.setLineWidth(0.2)
    canvas.setFont("Helvetica-Bold", 5)
    canvas.drawCentredString(page[0] / 2, page[1] - 14, title)
    canvas.setFont("Helvetica", 3.6)
    for line, note in enumerate(notes):
        canvas.drawCentredString(page[0] / 2, page[1] - 20 - 5 * line, note)
    left, bottom = (page[0] - width) / 2, (page[1] - height) / 2 - 7
    black = canvas.beginPath()  # one path, so that no seams show between cells
    for row, column in np.argwhere(cells[::-1] == 0).tolist():
        black.rect(left + column * cell, bottom + row * cell, cell, cell)
    canvas.drawPath(black, stroke=0, fill=1)
    _ruler(canvas, (page[0] - RULER) / 2, 18)
    return left, bottom, width


def _ruler(canvas: Canvas, left: float, bottom: float) -> None:
    canvas.line(left, bottom, left + RULER, bottom)
    for mark in range(0, RULER + 1, 10):
        canvas.line(left + mark, bottom, left + mark, bottom + (4 if mark % 50 == 0 else 2))
    text = f"Print at 100 %, not 'fit to page'. This line must measure {RULER} mm."
    canvas.drawCentredString(left + RULER / 2, bottom - 5, text)


def _forward_arrow(canvas: Canvas, middle: float, bottom: float) -> None:
    arrow = canvas.beginPath()
    arrow.moveTo(middle, bottom + 8)
    for across, up in [(4, 4), (1, 4), (1, 0), (-1, 0), (-1, 4), (-4, 4)]:
        arrow.lineTo(middle + across, bottom + up)
    canvas.drawPath(arrow, stroke=0, fill=1)
    canvas.drawString(middle + 6, bottom + 2, "FORWARD")
