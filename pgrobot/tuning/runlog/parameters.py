"""Stores each request's parameters as binary numbers, against one list of their names.

A drivable gait has hundreds, and as JSON they would be most of the log. A request's own JSON has
an empty `parameters`, unless format 1 wrote it.
"""

import json
import sqlite3
from collections.abc import Sequence

import numpy as np

from pgrobot.trial.records import Request

TABLES = (
    "CREATE TABLE parameter_names (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE)",
    """CREATE TABLE parameters (
        id INTEGER PRIMARY KEY REFERENCES trials,
        names INTEGER NOT NULL REFERENCES parameter_names,
        float64 BLOB NOT NULL
    )""",
)
_LITTLE_ENDIAN = np.dtype("<f8")


def store_parameters(db: sqlite3.Connection, requests: Sequence[Request]) -> list[str]:
    """Store the requests' parameters, and return the JSON of what is left of each."""
    ids: dict[tuple[str, ...], int] = {}
    for request in requests:
        if (names := tuple(request.parameters)) not in ids:
            text = json.dumps(names)
            db.execute("INSERT OR IGNORE INTO parameter_names (json) VALUES (?)", [text])
            (ids[names],) = db.execute(
                "SELECT id FROM parameter_names WHERE json = ?", [text]
            ).fetchone()
        values = np.fromiter(request.parameters.values(), _LITTLE_ENDIAN, len(names))
        db.execute(
            "INSERT INTO parameters VALUES (?, ?, ?)", (request.id, ids[names], values.tobytes())
        )
    return [each.model_copy(update={"parameters": {}}).model_dump_json() for each in requests]


def whole_requests(db: sqlite3.Connection, texts: Sequence[str]) -> list[Request]:
    """The inverse of `store_parameters`. Raises `sqlite3.DataError` if they are damaged."""
    requests = [Request.model_validate_json(text) for text in texts]
    lacking = [request.id for request in requests if not request.parameters]
    if not lacking:
        return requests
    rows = db.execute(
        "SELECT id, names, float64 FROM parameters WHERE id BETWEEN ? AND ?",
        (min(lacking), max(lacking)),
    )
    stored = {trial_id: (names_id, content) for trial_id, names_id, content in rows}
    names = {key: json.loads(text) for key, text in db.execute("SELECT * FROM parameter_names")}

    def whole(request: Request) -> Request:
        try:
            names_id, content = stored[request.id]
            values = np.asarray_chkfinite(np.frombuffer(content, _LITTLE_ENDIAN))
            parameters = dict(zip(names[names_id], values.tolist(), strict=True))
        except (KeyError, TypeError, ValueError):
            raise sqlite3.DataError(
                f"the parameters of trial {request.id} cannot be read"
            ) from None
        return request.model_copy(update={"parameters": parameters})

    return [request if request.parameters else whole(request) for request in requests]
