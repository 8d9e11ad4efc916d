"""The two kinds of learner that a config can name: of a gait's parameters, and of its feedback."""

from collections.abc import Mapping
from typing import Any

from pgrobot.errors import UserError, suggest
from pgrobot.files import Settings
from pgrobot.learn import all_learners, learner_class
from pgrobot.stepwise.estimators import ESTIMATORS
from pgrobot.stepwise.feedback import CAUTIOUS, FeedbackOptions

SHARED_TABLE = "feedback"  # `[learners.feedback]` sets options for every learner of feedback

Tables = Mapping[str, dict[str, Any]]


def learns_feedback(name: str) -> bool:
    """Whether that learner learns feedback, not parameters. Raises UserError if unknown."""
    known = [*all_learners(), *ESTIMATORS]
    if name not in known:
        raise UserError(f"There is no learner '{name}'. {suggest(name, known)}")
    return name in ESTIMATORS


def options_class(table: str) -> type[Settings]:
    """The model that validates `[learners.TABLE]`."""
    if table == SHARED_TABLE or learns_feedback(table):
        return FeedbackOptions
    return learner_class(table).Options


def feedback_options(name: str, tables: Tables) -> FeedbackOptions:
    """A feedback learner's options: its own table, over the shared one."""
    return FeedbackOptions(**tables.get(SHARED_TABLE, {}) | tables.get(name, {}))


def cautious(tables: Tables) -> dict[str, dict[str, Any]]:
    """The tables, over the defaults for a physical robot."""
    defaults = {name: kind.cautious for name, kind in all_learners().items()} | {
        SHARED_TABLE: CAUTIOUS
    }
    return {name: defaults.get(name, {}) | tables.get(name, {}) for name in [*defaults, *tables]}
