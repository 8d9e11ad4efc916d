"""Shares a number of trials out between the start, the search, the choice and the confirmation."""

from pgrobot.files import Record
from pgrobot.tuning.config.file import Confirm

CONFIRM_ATTEMPTS = 3  # set aside, for when a finalist falls in confirmation
MOST_FOR_CHECKS = 0.35  # of a small budget
MOST_RIVAL_TRIALS = 12  # of the start, in a finalist's first look
# Fewer pairs than these seldom prove a gain, so a run of at least so many trials keeps them.
PAIRS_TO_PROVE, TRIALS_TO_AFFORD_THEM = 4, 20
TURN_RUNGS = 3  # the rates that are tried, each to the left and to the right
FEWEST_TURN_TRIALS = 2


class Budget(Record):
    """How many trials each phase of a run may walk."""

    trials: int  # the cap on all traversals
    start_trials: int
    updates: int
    finalists: int
    finalist_trials: int  # of each
    confirm_trials: int  # of each attempt
    push_trials: int = 0  # of the start and of the confirmed gait, each
    turn_trials: int = FEWEST_TURN_TRIALS  # of each rate, each way
    turning_trials: int = 0  # set aside for all of those
    closing_trials: int  # what the search must leave

    @property
    def rival_trials(self) -> int:
        """How often the start walks beside a finalist at first. Not at all, if shoves decide."""
        return _rivals(self.confirm_trials, self.push_trials)

    @property
    def look_trials(self) -> int:
        """What one test of a finalist against the start takes."""
        return self.confirm_trials + self.rival_trials

    @property
    def after_confirm_trials(self) -> int:
        """What confirmation must leave."""
        return 2 * self.push_trials + self.turning_trials


def _rivals(confirm_trials: int, push_trials: int) -> int:
    return 0 if push_trials else min(confirm_trials, MOST_RIVAL_TRIALS)


def share_out(
    confirm: Confirm,
    update_trials: int,
    trials: int | None,
    updates: int,
    references: float,
    turns: bool = False,
) -> Budget:
    """Divide a run's trials between its phases.

    Args:
        confirm: The checks that the config asks for. A small budget scales them down.
        update_trials: The trials in one update of the learner.
        trials: The cap. Without one there is room for `updates` and every check in full.
        updates: How many the search makes, if there is no cap.
        references: How many reference trials a robot walks for each other trial.
        turns: Whether to set trials aside to confirm turning.
    """
    start = min(confirm.start_trials, confirm.trials)
    attempts = min(CONFIRM_ATTEMPTS, confirm.finalists)
    finalist_trials = confirm.finalist_trials if confirm.finalists > 1 else 0
    push_trials = confirm.push_trials if confirm.push_m_s else 0
    turn_trials = max(FEWEST_TURN_TRIALS, confirm.trials // 8)
    turn_courses = 2 * TURN_RUNGS if turns else 0
    checks = start + confirm.finalists * finalist_trials + turn_courses * turn_trials
    checks += attempts * (confirm.trials + _rivals(confirm.trials, push_trials)) + 2 * push_trials
    scale = 1.0 if trials is None else min(1.0, MOST_FOR_CHECKS * trials / checks)
    trials = trials or updates * update_trials + checks

    def scaled(count: int) -> int:
        """Even, so that a shuttle walks each way as often."""
        return count if scale == 1 else min(count, max(2, int(count * scale) // 2 * 2))

    start, confirm_trials, push_trials = map(scaled, (start, confirm.trials, push_trials))
    if trials >= TRIALS_TO_AFFORD_THEM:
        confirm_trials = max(confirm_trials, min(confirm.trials, PAIRS_TO_PROVE))
    turn_trials = scaled(turn_trials)
    turning_trials = turn_courses * turn_trials
    if scale < 1 and turning_trials > MOST_FOR_CHECKS * trials:  # turns get what is left over
        turning_trials = 0
    finalist_trials = int(finalist_trials * scale)
    attempts = attempts if finalist_trials or scale == 1 else 1
    closing = confirm.finalists * finalist_trials + 2 * push_trials + turning_trials
    closing += attempts * (confirm_trials + _rivals(confirm_trials, push_trials))
    spare = max(0, trials - start - closing)
    updates = (spare - int(spare * references / (1 + references))) // update_trials
    return Budget(
        trials=trials,
        start_trials=start if updates else min(trials // 2 * 2, confirm.trials),
        updates=updates,
        finalists=confirm.finalists,
        finalist_trials=finalist_trials,
        confirm_trials=confirm_trials,
        push_trials=push_trials,
        turn_trials=turn_trials,
        turning_trials=turning_trials,
        closing_trials=closing,
    )
