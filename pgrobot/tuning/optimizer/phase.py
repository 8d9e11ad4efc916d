"""The phases of a run. `Experiment` has the transitions between them."""

from enum import StrEnum, auto

from pgrobot.tuning.runlog.records import Checkpoint


class Phase(StrEnum):
    """What the round that was last asked for is meant to find out."""

    NEW = auto()  # nothing has been asked
    START = auto()  # how the starting gait does
    SEARCH = auto()  # how the learner's batch does
    SELECT = auto()  # which finalist is best
    CONFIRM = auto()  # whether a finalist holds up, and beats the start
    SHOVE = auto()  # whether the confirmed gait beats the start under shoves
    TURN = auto()  # how fast the result may be steered
    DONE = auto()  # nothing: the summary is stored


def phase_of(checkpoint: Checkpoint) -> Phase:
    """The phase of a run that has not ended. The log calls a round of shoves "select"."""
    if checkpoint.round < 0:
        return Phase.NEW
    if checkpoint.purpose == "select" and checkpoint.confirmed_round is not None:
        return Phase.SHOVE
    return Phase(checkpoint.purpose)
