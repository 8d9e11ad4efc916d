"""Tune a four-legged robot's gait by trial and measurement."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pgrobot.analysis.replay.data import load_run
    from pgrobot.errors import PgrobotError, UserError
    from pgrobot.gait.player import GaitPlayer
    from pgrobot.learn import make_learner
    from pgrobot.tuning.tune import resume, tune

__all__ = ["GaitPlayer", "PgrobotError", "UserError", "load_run", "make_learner", "resume", "tune"]

# Imported on first use, so that a robot's computer loads only what it runs.
_HOMES = {
    "GaitPlayer": "pgrobot.gait.player",
    "PgrobotError": "pgrobot.errors",
    "UserError": "pgrobot.errors",
    "load_run": "pgrobot.analysis.replay.data",
    "make_learner": "pgrobot.learn",
    "resume": "pgrobot.tuning.tune",
    "tune": "pgrobot.tuning.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pgrobot' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
