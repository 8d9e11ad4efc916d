"""The state machine of a run: measure the start, search, select, confirm, and try turns."""

import logging
import statistics
from collections.abc import Sequence
from typing import Any

from pgrobot.errors import PgrobotError
from pgrobot.gait.compiled import CycleGait
from pgrobot.gait.limits import GaitLimits
from pgrobot.trial.records import Course, Measurement
from pgrobot.trial.turning import TurnLadder
from pgrobot.tuning.on_model import modelled_steer_rad_s
from pgrobot.tuning.optimizer.contest import FEWEST_PAIRS, is_behind, is_proven, paired_gains
from pgrobot.tuning.optimizer.drift import Drift
from pgrobot.tuning.optimizer.drive_search import DriveSearch
from pgrobot.tuning.optimizer.phase import Phase, phase_of
from pgrobot.tuning.optimizer.residual_search import ResidualSearch
from pgrobot.tuning.optimizer.rounds import lay_out, lay_out_contest, lay_out_turns, start_check
from pgrobot.tuning.optimizer.search import FeedbackSearch, ParameterSearch, Search
from pgrobot.tuning.optimizer.tally import (
    Tally,
    rival_trials,
    start_tally,
    tallies,
    typical,
    unmeasurable,
)
from pgrobot.tuning.optimizer.verdict import conclude
from pgrobot.tuning.runlog.records import Checkpoint, Order, Purpose, Summary, Trial, Update
from pgrobot.tuning.runlog.writer import RunWriter

log = logging.getLogger(__name__)


class Experiment:
    """A state machine that decides which trials a run walks, and ends it with a summary.

    Its whole state is the logged checkpoint, so a resumed run goes on as if never stopped. When a
    phase's round has been walked, `_after_PHASE` takes the first of these transitions that applies:

        From     When                                          To
        NEW      always                                        START
        START    the start could not be measured               an error
        START,   the budget has room for another batch         SEARCH
        SEARCH   there are finalists to choose between         SELECT
                 otherwise                                     next finalist
        SELECT   always                                        next finalist
        CONFIRM  it fell, overloaded a motor or was too fast   next finalist
                 the config asks for shoves                    SHOVE
                 undecided, with trials and looks to spare     CONFIRM
                 otherwise                                     settle
        SHOVE    always                                        settle
        TURN     a rate is left to try, and trials to do so    TURN
                 otherwise                                     DONE

    "Next finalist" is CONFIRM while a finalist and trials are left, and else "settle". That takes
    the finalist if its gain is significant or the start failed, and else the start, or raises an
    error if both failed. It leads to TURN where turns are tested, and else to DONE.
    """

    def __init__(self, run: RunWriter) -> None:
        self._run, self._plan = run, run.plan
        self._search = _search_of(run)
        self._learner = self._search.learner
        self._state = run.checkpoint() or Checkpoint(round=-1, purpose="start", learner={})
        if self._state.learner:
            self._learner.restore(self._state.learner)
        self._update: Update | None = None
        self._drift = Drift(run.trials() if run.plan.venue.drifts else ())
        self.summary: Summary | None = run.summary()
        self.figures: Measurement | None = None  # typical of the last round, falls left out

    @property
    def phase(self) -> Phase:
        """Where the run stands."""
        return Phase.DONE if self.summary else phase_of(self._state)

    @property
    def purpose(self) -> Purpose:
        """What the current round's trials are logged as."""
        return self._state.purpose

    @property
    def updates(self) -> int:
        """How many updates the learner has made."""
        return self._learner.updates

    @property
    def best_score(self) -> float:
        """The best score of any search trial so far; 0 before the first."""
        return self._state.best_score or 0.0

    def orders(self) -> list[Order]:
        """The trials to walk next. None are left once `summary` is set."""
        while self.phase is not Phase.DONE:
            if pending := self._run.pending(self._state.round):
                return pending
            self._advance()
        return []

    def _advance(self) -> None:
        """Make one transition, now that every trial of the current round has ended."""
        plan, phase = self._plan, self.phase
        if phase is Phase.NEW:
            return self._ask("start", [plan.start], plan.budget.start_trials, plan.confirm_course)
        trials = list(self._run.trials(self._state.round))
        self._drift.note(trials)
        walked = tallies(trials, plan.objective, self._drift)
        if phase is not Phase.TURN:
            self.figures = typical(walked) or self.figures
        transitions = {
            Phase.START: self._after_start,
            Phase.SEARCH: self._after_search,
            Phase.SELECT: self._after_select,
            Phase.CONFIRM: self._after_confirm,
            Phase.SHOVE: self._after_shove,
            Phase.TURN: self._after_turn,
        }
        return transitions[phase](trials, walked)

    def _after_start(self, trials: list[Trial], walked: list[Tally]) -> None:
        if not walked:
            raise PgrobotError(
                f"The starting gait could not be measured: {trials[-1].result.reason}. "
                "Mend that, and start a new run."
            )
        (start,) = walked
        if start.fell:
            log.warning(
                "The starting gait fell in %d of %d trials.", start.falls, len(start.scores)
            )
        if self._plan.venue.in_real_time:
            self._search.tell_start(start)
        self._search_or_select(start.speed_m_s)

    def _after_search(self, trials: list[Trial], walked: list[Tally]) -> None:
        plan = self._plan
        references = [trial for trial in trials if trial.purpose == "reference"]
        start_checked = bool(references) and references[-1].request.id == trials[-1].request.id
        if (
            plan.venue.in_real_time
            and not walked
            and not start_checked
            and self._has_room_to_search(1)
        ):
            # Is it these gaits that cannot be measured, or any gait? The start will tell.
            return self._store([start_check(self._run, self._state.round)])
        robot_works = all(trial.result.outcome != "aborted" for trial in references)
        unmeasured = unmeasurable(trials) if robot_works and (walked or references) else []
        if walked or (unmeasured and not plan.learns_feedback):
            recommended = self._search.learn(trials, walked, unmeasured)
            self._update = Update(trials=self._run.asked(), recommended=recommended)
            self._change(best_score=max([self.best_score, *(max(t.scores) for t in walked)]))
        self._search_or_select(statistics.median([t.speed_m_s for t in walked] or [0.0]))
        if plan.learns_feedback and plan.venue.is_repeatable:
            self._run.drop_traces([trial.request.id for trial in trials])  # they have served
        return None

    def _after_select(self, trials: list[Trial], walked: list[Tally]) -> None:
        self._confirm(self._search.rank(walked))

    def _after_confirm(self, trials: list[Trial], walked: list[Tally]) -> None:
        state, plan = self._state, self._plan
        if not walked or walked[0].refused or self._is_too_fast(walked[0]):
            if (
                walked and plan.venue.is_repeatable
            ):  # they can be simulated again, and swell the folder
                self._run.drop_traces(walked[0].accepted_ids)
            return self._confirm(state.finalists[1:])
        if plan.confirm_push_m_s:
            self._change(confirmed_round=state.round)
            rivals, count = [plan.start, walked[0].parameters], plan.budget.push_trials
            return self._ask("select", rivals, count, plan.confirm_course, plan.confirm_push_m_s)
        own = [trial for trial in trials if trial.purpose == "confirm"]
        gains = paired_gains(rival_trials(trials), own, plan.objective)
        if self._start().refused or is_proven(gains, state.looks):
            return self._settle_on(state.round)
        if is_behind(gains):
            return self._settle_on(0)
        pairs = min(plan.budget.look_trials, self._room_to_confirm()) // 2
        if state.looks_taken >= state.looks or pairs < FEWEST_PAIRS:
            return self._settle_on(0, unproven_round=state.round)
        return self._look(state.round, pairs, pairs)

    def _after_shove(self, trials: list[Trial], walked: list[Tally]) -> None:
        confirmed_round = self._state.confirmed_round
        assert confirmed_round is not None
        self._change(shoved_round=self._state.round)
        of_start, of_tuned = ([t for t in trials if t.slot == slot] for slot in (0, 1))
        gains = paired_gains(of_start, of_tuned, self._plan.objective)
        if self._start().refused or is_proven(gains, looks=1):
            return self._settle_on(confirmed_round)
        return self._settle_on(0, None if is_behind(gains) else confirmed_round)

    def _after_turn(self, trials: list[Trial], walked: list[Tally]) -> None:
        assert self._state.turns is not None
        ladder = self._state.turns.after(trial.result for trial in trials)
        self._turn(ladder, trials[0].request.parameters)

    def _search_or_select(self, speed_m_s: float) -> None:
        plan, budget, learner = self._plan, self._plan.budget, self._learner
        batch_trials = learner.batch_size * plan.traversals
        if learner.updates < budget.updates and self._has_room_to_search(batch_trials):
            gaits, course = self._search.next_round(speed_m_s)
            return self._ask("search", gaits, plan.traversals, course, self._push_m_s())
        finalists = self._search.finalists(self._update)
        if len(finalists) > 1 and budget.finalist_trials:
            count = budget.finalist_trials
            return self._ask("select", finalists, count, plan.confirm_course, self._push_m_s())
        return self._confirm(finalists)

    def _push_m_s(self) -> float:
        """The largest shove at this stage of the search."""
        plan = self._plan
        return plan.stage(self._learner.updates).push_m_s if plan.venue.draws_worlds else 0.0

    def _confirm(self, finalists: list[dict[str, float]]) -> None:
        """Try the first of these, against the start unless that is ruled out or shoves decide."""
        budget, room, round = self._plan.budget, self._room_to_confirm(), self._state.round + 1
        if not self._state.looks_taken:
            self._change(looks=max(1, room // budget.look_trials), first_confirm_round=round)
        contested = not (self._plan.confirm_push_m_s or self._start().refused)
        # Aborted trials may have left less room than was planned.
        rivals = min(budget.rival_trials, room // 2) if contested else 0
        count = min(budget.confirm_trials, room - rivals)
        spent = contested and self._state.looks_taken >= self._state.looks
        if not finalists or spent or count < min(FEWEST_PAIRS, budget.confirm_trials):
            return self._settle_on(0)
        self._change(finalists=finalists)
        return self._look(round, count, rivals)

    def _look(self, round: int, count: int, rivals: int) -> None:
        """Walk the favourite and the start so many times. One finalist's looks share a round."""
        favourite = self._state.finalists[0]
        orders = lay_out_contest(self._run, self._learner, round, favourite, count, rivals)
        self._store(orders, round=round, purpose="confirm", looks_taken=self._state.looks_taken + 1)

    def _settle_on(self, result_round: int, unproven_round: int | None = None) -> None:
        """The result is the gait of that round. What is left is to see how it turns."""
        start = self._start()
        if result_round == 0 and start.refused:
            raise PgrobotError(
                "No gait held up: the starting gait "
                f"{'fell' if start.fell else 'overloaded a motor'} in {start.refused} of "
                f"{len(start.scores)} trials, and no tuned gait passed confirmation. Set a gentler "
                "start under [parameters], or allow more trials."
            )
        self._change(result_round=result_round, unproven_round=unproven_round)
        self._find_steering(result_round)

    def _find_steering(self, result_round: int) -> None:
        """Begin the turn phase, or end the run without one."""
        plan = self._plan
        if not plan.venue.has_model:
            return self._finish(None)
        result = tallies(self._run.trials(result_round), plan.objective, self._drift)[0]
        (gait,) = plan.family(self._run.robot_model.robot).compile([result.parameters])
        if not isinstance(gait, CycleGait):  # its envelope holds its turns
            return self._finish(None)
        if not plan.venue.can_test_turns:
            return self._finish(modelled_steer_rad_s(self._run.robot_model, gait))
        ladder = TurnLadder(max_turn_rad_s=gait.max_turn_rad_s, speed_m_s=result.speed_m_s)
        return self._turn(ladder, result.parameters)

    def _turn(self, ladder: TurnLadder, gait: dict[str, float]) -> None:
        budget, round = self._plan.budget, self._state.round + 1
        if ladder.settled or self._run.asked() + 2 * budget.turn_trials > budget.trials:
            return self._finish(ladder.steer_rad_s)
        courses = ladder.courses(self._plan.confirm_course)
        orders = lay_out_turns(self._run, self._learner, round, gait, courses)
        return self._store(orders, round=round, purpose="turn", turns=ladder)

    def _finish(self, steer_rad_s: float | None) -> None:
        self.summary = conclude(self._run, self._state, self._drift, steer_rad_s)
        self._run.finish(self.summary)

    def _start(self) -> Tally:
        return start_tally(self._run, self._state)

    def _is_too_fast(self, tally: Tally) -> bool:
        """Whether a bridge would refuse the gait for its confirmed speed."""
        if not self._plan.within_limits:
            return False
        return abs(tally.speed_m_s) > GaitLimits(self._run.robot_model.robot).body_speed_m_s

    def _room_to_confirm(self) -> int:
        budget = self._plan.budget
        return budget.trials - self._run.asked() - budget.after_confirm_trials

    def _has_room_to_search(self, trials: int) -> bool:
        return trials + self._plan.budget.look_trials <= self._room_to_confirm()

    def _ask(
        self,
        purpose: Purpose,
        gaits: Sequence[dict[str, float]],
        traversals: int,
        course: Course,
        push_m_s: float = 0.0,
    ) -> None:
        round = self._state.round + 1
        orders = lay_out(
            self._run, self._learner, round, purpose, gaits, traversals, course, push_m_s
        )
        self._store(orders, round=round, purpose=purpose)

    def _store(self, orders: Sequence[Order], **changes: Any) -> None:
        self._change(**changes, learner=self._learner.state())
        self._run.ask(self._state, orders, self._update)
        self._update = None

    def _change(self, **changes: Any) -> None:
        self._state = self._state.model_copy(update=changes)


def _search_of(run: RunWriter) -> Search:
    if run.plan.learns_feedback:
        takes_commands = run.plan.family(run.robot_model.robot).takes_commands
        return ResidualSearch(run) if takes_commands else FeedbackSearch(run)
    return DriveSearch(run) if run.plan.demands else ParameterSearch(run)
