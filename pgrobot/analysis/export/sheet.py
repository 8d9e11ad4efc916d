"""The trials as CSV, for pandas or a spreadsheet."""

import csv
import io
import math

from pgrobot.analysis.replay.data import RunData

ROWS_AT_ONCE = 1000
_FORMULA_STARTS = ("=", "+", "-", "@")


def trials_csv(data: RunData) -> str:
    """A row for each trial. Figures keep every digit, and one that is missing is left empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, ["robot", *data.trials]))
    for first in range(0, len(data.trials["id"]), ROWS_AT_ONCE):
        columns = [each[first : first + ROWS_AT_ONCE].tolist() for each in data.trials.values()]
        writer.writerows(map(_cell, (data.plan.robot, *row)) for row in zip(*columns, strict=True))
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else int(value) if value.is_integer() else value
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"  # a spreadsheet would run it
    return value
