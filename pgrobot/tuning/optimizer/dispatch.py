"""Hands trials to whichever controllers are alive, and logs what comes back."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pgrobot.bridge.link.sockets import Socket, send, waiting
from pgrobot.errors import UserError
from pgrobot.trial.records import Result
from pgrobot.tuning import messages
from pgrobot.tuning.messages import Failure, Finish, Message, Ping, Pong, Results, Setup, Work
from pgrobot.tuning.optimizer.unmeasured import UnmeasuredFigures
from pgrobot.tuning.runlog.records import Order
from pgrobot.tuning.runlog.writer import RunWriter

LOST_AFTER_S = 3.0
SETUP_AGAIN_AFTER_S = 5.0
FAREWELL_MS = 500

log = logging.getLogger(__name__)


def heard(socket: Socket) -> Iterator[tuple[bytes, Ping | Results | Failure]]:
    """The messages that wait, each with its route. A controller of another version is refused."""
    for route, frame in waiting(socket, frames=2, most=1000):
        if refusal := messages.version_refusal(frame):
            send(socket, route, refusal)
        elif message := messages.decode(messages.FROM_CONTROLLER, frame):
            yield route, message


@dataclass
class Peer:
    """What the optimizer knows of one controller."""

    route: bytes
    ping: Ping  # its latest
    heard_s: float
    setup_sent_s: float | None = None
    is_set_up: bool = False
    work_number: int = 0
    given_s: float = 0.0  # that work, on the controller's clock
    holding: set[int] = field(default_factory=set)

    @property
    def is_free(self) -> bool:
        """Whether it can be given work now."""
        return self.is_set_up and self.ping.done == self.work_number and not self.ping.waiting


class Dispatcher:
    """Hands out repeatable trials in batches. A lost one is walked again under its own id."""

    def __init__(self, socket: Socket, run: RunWriter) -> None:
        self._socket, self._run, self._venue = socket, run, run.plan.venue
        plan = run.plan
        self._setup = Setup(
            run=secrets.token_hex(8),
            venue=plan.venue,
            robot_files=run.robot_files(),
            family=plan.family_choice,
            objective=plan.objective,
        )
        self._peers: dict[bytes, Peer] = {}
        self._unfinished: dict[int, Order] = {}
        self._unmeasured = UnmeasuredFigures(run)
        self._works = 0
        self._best_score = 0.0

    @property
    def controllers(self) -> int:
        """How many controllers are set up for this run."""
        return sum(peer.is_set_up for peer in self._peers.values())

    @property
    def held_up(self) -> bool:
        """Whether every controller waits for something."""
        return all(peer.ping.waiting for peer in self._peers.values())

    def walk(
        self, orders: Sequence[Order], best_score: float, meanwhile: Callable[[], None]
    ) -> None:
        """Return once every order's result is on disk. `meanwhile` is called often."""
        self._unfinished = {order.request.id: order for order in orders}
        self._best_score = best_score
        self._unmeasured.precompute(order.request for order in orders)
        self._begin_round()
        while self._unfinished:
            held = {each for peer in self._peers.values() for each in peer.holding}
            queue = [order for each, order in self._unfinished.items() if each not in held]
            self._hand_out(queue, [peer for peer in self._peers.values() if peer.is_free])
            meanwhile()
            self._socket.poll(round(1000 * messages.PING_S))
            self._listen()

    def dismiss(self) -> None:
        """Tell every controller that the run is over, newcomers too."""
        newcomers = {route for route, _ in waiting(self._socket, frames=2)}
        for route in newcomers | self._peers.keys():
            self._send(route, Finish())
        self._socket.linger = FAREWELL_MS

    def _begin_round(self) -> None:
        pass

    def _hand_out(self, queue: list[Order], free: list[Peer]) -> None:
        for place, peer in enumerate(free):
            if share := queue[place :: len(free)]:
                self._give(peer, share)

    def _take_back(self, peer: Peer, why: str) -> None:
        peer.holding.clear()

    def _record(self, name: str, results: list[Result], traces: Mapping[int, bytes]) -> None:
        self._run.record(name, results, traces)
        for result in results:
            del self._unfinished[result.id]

    def _give(self, peer: Peer, orders: list[Order]) -> None:
        self._works += 1
        peer.given_s = peer.ping.sent_s
        peer.work_number, peer.holding = self._works, {order.request.id for order in orders}
        work = Work(
            run=self._setup.run,
            number=self._works,
            echo_s=peer.ping.sent_s,
            requests=[order.request for order in orders],
            best_score=self._best_score,
        )
        self._send(peer.route, work)

    def _listen(self) -> None:
        now_s = time.monotonic()
        for route, message in heard(self._socket):
            peer = self._peers.get(route)
            if isinstance(message, Ping):
                self._on_ping(route, message)
            elif isinstance(message, Failure) and peer:
                self._lose(peer, f"left ({message.reason.rstrip('.')})")
            elif isinstance(message, Results) and peer and message.run == self._setup.run:
                self._on_results(peer, message)
        for peer in list(self._peers.values()):
            if now_s - peer.heard_s > LOST_AFTER_S:
                self._lose(peer, "went silent")

    def _on_results(self, peer: Peer, message: Results) -> None:
        fresh = {each.id: each for each in message.results if each.id in peer.holding}
        ordered_results = [
            (self._unfinished[trial_id], result) for trial_id, result in fresh.items()
        ]
        results = [
            self._unmeasured.filled_in(order.request, result) for order, result in ordered_results
        ]
        self._record(peer.ping.name, results, message.traces)
        peer.holding -= fresh.keys()
        for order, result in () if self._venue.has_model else ordered_results:
            if order.purpose == "start" and (lack := self._unmeasured.lack(result)):
                raise UserError(
                    f"Your controller cannot serve this objective: {lack}. Make it report that "
                    "and use `pgrobot resume`, or take the key out and start a new run."
                )

    def _on_ping(self, route: bytes, ping: Ping) -> None:
        if refusal := self._venue.refusal(ping.venue, ping.engine):
            return self._send(route, Finish(refusal=refusal))
        now_s = time.monotonic()
        peer = self._peers.setdefault(route, Peer(route, ping, now_s, work_number=ping.done))
        peer.ping, peer.heard_s, peer.is_set_up = ping, now_s, ping.run == self._setup.run
        if not peer.holding:
            # A ping from before the end of its work does not yet say whether it must wait.
            peer.work_number = max(peer.work_number, ping.done) if peer.is_set_up else 0
        elif ping.done == peer.work_number:
            self._take_back(peer, "its result went astray")
        elif ping.taken != peer.work_number and ping.sent_s - peer.given_s > LOST_AFTER_S:
            self._take_back(peer, "it went astray")  # ZeroMQ drops what a full queue cannot take
            peer.work_number = ping.done
        if peer.is_set_up or (
            peer.setup_sent_s and now_s - peer.setup_sent_s < SETUP_AGAIN_AFTER_S
        ):
            return self._send(route, Pong(echo_s=ping.sent_s, work=peer.work_number))
        peer.setup_sent_s = now_s
        return self._send(route, self._setup)

    def _lose(self, peer: Peer, how: str) -> None:
        del self._peers[peer.route]
        log.warning("The controller of %s %s. Its trials go to another.", peer.ping.name, how)
        self._take_back(peer, f"its controller {how}")

    def _send(self, route: bytes, message: Message) -> None:
        send(self._socket, route, message.encode())
