"""Hands trials to robots, one at a time. A robot never walks one id twice."""

import logging
from collections import Counter
from collections.abc import Mapping

from pgrobot.bridge.link.sockets import Socket
from pgrobot.trial.records import Request, Result
from pgrobot.tuning.optimizer.dispatch import Dispatcher, Peer
from pgrobot.tuning.runlog.records import Order, Underway
from pgrobot.tuning.runlog.writer import RunWriter

log = logging.getLogger(__name__)


class RobotDispatcher(Dispatcher):
    """Keeps each team on one robot, adds reference trials, and retries under new ids."""

    def __init__(self, socket: Socket, run: RunWriter) -> None:
        super().__init__(socket, run)
        self._underway = dict(run.underway().robots)
        self._teams: dict[int, str] = {}  # which robot has begun each team of this round
        self._repeats: Counter[tuple[int, int]] = Counter()
        self._since_reference: dict[str, int] = {}
        for trial in run.trials():
            self._count(trial.controller, trial, trial.result)

    def _begin_round(self) -> None:
        self._teams.clear()
        self._repeats.clear()
        # Only a resumed run finds any: they may have been walked, so they are not walked again.
        for trial_id, name in list(self._underway.items()):
            if trial_id in self._unfinished:
                self._abort(name, trial_id, "the run was interrupted")
        self._underway.clear()
        # Pings queued up while the learner worked, and an old one would make new work seem lost.
        self._listen()

    def _hand_out(self, queue: list[Order], free: list[Peer]) -> None:
        able = {peer.ping.name for peer in self._peers.values() if not peer.ping.waiting}
        queue.sort(key=lambda order: (order.team, order.slot, order.request.course.homeward))
        for peer in free:
            name = peer.ping.name
            own = [order for order in queue if self._teams.get(order.team) == name]
            unclaimed = [order for order in queue if self._teams.get(order.team) not in able]
            if not own and unclaimed and unclaimed[0].purpose != "reference":
                own = self._references(name, unclaimed[0])
            if order := next(iter(own or unclaimed), None):
                queue = [other for other in queue if other is not order]
                self._teams[order.team] = self._underway[order.request.id] = name
                self._run.set_underway(Underway(robots=self._underway))
                self._give(peer, [order])

    def _references(self, name: str, upcoming: Order) -> list[Order]:
        """New orders for the starting gait, if this robot is due to walk it."""
        every, directions = self._venue.reference_interval, self._venue.directions
        if upcoming.purpose == "start" or self._since_reference.get(name, every) < every:
            return []
        if not self._has_room(upcoming, len(directions)):
            return []
        first_id, plan = self._run.asked(), self._run.plan
        orders = [
            Order(
                round=upcoming.round,
                slot=-first_id,
                team=-first_id,
                purpose="reference",
                request=Request(
                    id=first_id + place,
                    parameters=plan.start,
                    course=plan.confirm_course.model_copy(update={"homeward": homeward}),
                    keep_trace=True,
                ),
            )
            for place, homeward in enumerate(directions)
        ]
        self._run.add(orders)
        self._unfinished |= {order.request.id: order for order in orders}
        self._since_reference[name] = 0
        return orders

    def _take_back(self, peer: Peer, why: str) -> None:
        while peer.holding:
            self._abort(peer.ping.name, peer.holding.pop(), why)

    def _abort(self, name: str, trial_id: int, why: str) -> None:
        self._record(
            name, [Result(id=trial_id, outcome="aborted", reason=why[:2000], walked_s=0)], {}
        )

    def _record(self, name: str, results: list[Result], traces: Mapping[int, bytes]) -> None:
        for result in results:
            order = self._unfinished.pop(result.id)
            again = self._again(order) if result.outcome == "aborted" else []
            self._run.record(name, [result], traces, again)
            self._unfinished |= {each.request.id: each for each in again}
            self._underway.pop(result.id, None)
            self._count(name, order, result)
            if result.outcome == "aborted":
                log.warning("Trial %d was aborted: %s.", result.id, result.reason)

    def _again(self, order: Order) -> list[Order]:
        """The same trial under a new id, unless it keeps failing or the budget is spent."""
        traversal = order.slot, order.request.course.homeward
        self._repeats[traversal] += 1
        most = self._venue.retries(searching=order.purpose == "search")
        if self._repeats[traversal] > most or not self._has_room(order, 1):
            return []
        request = order.request.model_copy(update={"id": self._run.asked()})
        return [order.model_copy(update={"request": request})]

    def _has_room(self, beside: Order, trials: int) -> bool:
        budget = self._run.plan.budget
        reserved = budget.look_trials if beside.purpose == "search" else 0
        return self._run.asked() + trials + reserved <= budget.trials

    def _count(self, name: str, order: Order, result: Result) -> None:
        if order.purpose in ("start", "reference") and result.outcome == "completed":
            self._since_reference[name] = 0
        elif name in self._since_reference:
            self._since_reference[name] += 1
