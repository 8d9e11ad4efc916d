"""Traces as an MCAP recording of JSON messages with JSON schemas, which Foxglove opens."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from mcap.well_known import MessageEncoding, SchemaEncoding
from mcap.writer import Writer
from pydantic_core import to_json

from pgrobot.arrays import Floats
from pgrobot.trial.records import FIGURES
from pgrobot.trial.trace import Trace
from pgrobot.tuning.runlog.reader import Run
from pgrobot.tuning.runlog.records import Trial

GAP_NS = 10**9  # between trials, which lie end to end from time zero
JOINT_TOPICS = ("targets_rad", "angles_rad", "speeds_rad_s", "torques_nm")

Json = dict[str, Any]


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _numbers(names: Iterable[str]) -> Json:
    """The schema of named numbers. None is required, since a robot may miss a reading."""
    return {"type": "object", "properties": {name: {"type": "number"} for name in names}}


def _schemas(run: Run) -> dict[str, tuple[str, Json]]:
    """Each topic's schema name and schema. Foxglove shows those named for it in its 3D panel."""
    text, whole = {"type": "string"}, {"type": "integer"}
    stamp = _object(sec=whole, nsec=whole) | {"title": "time"}
    vector, rotation = _numbers("xyz"), _numbers("xyzw")
    joints = ("pgrobot.Joints", _numbers(run.robot_model.spec.joint_names))
    trial = _object(
        id=whole, purpose=text, outcome=text, reason=text, finished_unix_s={"type": "number"},
        task=text, parameters=_numbers(run.plan.parameters),
        measurement=_numbers([*FIGURES, *run.plan.objective.needs]),
    )  # fmt: skip
    transform = _object(
        timestamp=stamp, parent_frame_id=text, child_frame_id=text, translation=vector,
        rotation=rotation,
    )  # fmt: skip
    return {
        "/trial": ("pgrobot.Trial", trial),
        "/tf": ("foxglove.FrameTransform", transform),
        "/gyro_rad_s": ("foxglove.Vector3", vector),
        **{f"/joints/{key}": joints for key in JOINT_TOPICS},
    }


def traces_mcap(run: Run, traces: Iterable[tuple[Trial, Trace]]) -> tuple[bytes, int]:
    """The content of an MCAP file of these traces, and how many trials it holds."""
    buffer = io.BytesIO()
    writer = Writer(buffer)
    writer.start(library="pgrobot")
    writer.add_metadata("run", {"robot": run.plan.robot, "plan": run.plan.model_dump_json()})
    schemas, channels = {}, {}
    for topic, (name, schema) in _schemas(run).items():
        if name not in schemas:
            content = json.dumps({"title": name} | schema).encode()
            schemas[name] = writer.register_schema(name, SchemaEncoding.JSONSchema, content)
        channels[topic] = writer.register_channel(topic, MessageEncoding.JSON, schemas[name])
    start_ns = count = 0
    for trial, trace in traces:
        time_ns = start_ns
        for topic, time_ns, message in _messages(run, trial, trace, start_ns):
            writer.add_message(channels[topic], time_ns, to_json(message), time_ns)
        start_ns, count = time_ns + GAP_NS, count + 1
    writer.finish()  # type: ignore[no-untyped-call]
    return buffer.getvalue(), count


def _messages(
    run: Run, trial: Trial, trace: Trace, start_ns: int
) -> Iterator[tuple[str, int, Json]]:
    result, joint_names = trial.result, run.robot_model.spec.joint_names
    measured = result.measurement.flat() if result.measurement else {}
    yield "/trial", start_ns, {
        "id": result.id, "purpose": trial.purpose, "outcome": result.outcome,
        "reason": result.reason, "finished_unix_s": trial.finished_unix_s,
        "parameters": trial.request.parameters, "measurement": measured,
        "task": trial.request.course.task,
    }  # fmt: skip
    columns = {f"/joints/{key}": _named(joint_names, getattr(trace, key)) for key in JOINT_TOPICS}
    columns["/gyro_rad_s"] = _named("xyz", trace.gyro_rad_s)
    places, turns = _named("xyz", trace.position_m), _named("wxyz", trace.orientation_wxyz)
    for row, time_s in enumerate(trace.time_s.tolist()):
        time_ns = start_ns + max(0, round(time_s * 1e5)) * 10**4
        for topic, rows in columns.items():
            if rows and rows[row]:
                yield topic, time_ns, rows[row]
        if turns and len(turns[row]) == 4 and (not places or len(places[row]) >= 2):
            yield "/tf", time_ns, {
                "timestamp": dict(zip(("sec", "nsec"), divmod(time_ns, 10**9), strict=True)),
                "parent_frame_id": "floor", "child_frame_id": "trunk",
                "translation": dict.fromkeys("xyz", 0.0) | (places[row] if places else {}),
                "rotation": turns[row],
            }  # fmt: skip


def _named(names: Sequence[str], readings: Floats | None) -> list[Json]:
    if readings is None:
        return []
    rows = [dict(zip(names, row, strict=True)) for row in readings.round(5).tolist()]
    for row, column in np.argwhere(~np.isfinite(readings)).tolist():
        del rows[row][names[column]]
    return rows
