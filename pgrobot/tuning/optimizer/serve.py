"""Runs an experiment to its end over a listening socket."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from pgrobot.bridge.link.sockets import Socket
from pgrobot.simulation.simulator import engine
from pgrobot.trial.objective import Objective
from pgrobot.trial.records import Measurement
from pgrobot.tuning import messages
from pgrobot.tuning.config.workload import Workload
from pgrobot.tuning.optimizer.dispatch import Dispatcher, heard
from pgrobot.tuning.optimizer.experiment import Experiment
from pgrobot.tuning.optimizer.robot_dispatch import RobotDispatcher
from pgrobot.tuning.runlog.records import Purpose, Summary, Totals
from pgrobot.tuning.runlog.writer import RunWriter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    """A snapshot of a run, for display."""

    purpose: Purpose
    totals: Totals
    trial_cap: int
    objective: Objective
    figures: Measurement | None  # typical of the last round, falls left out
    share_done: float  # of the work, in which long and fine trials weigh more
    controllers: int
    held_up: bool  # every controller waits for something


def serve(run: RunWriter, socket: Socket, watch: Callable[[Progress], None]) -> Summary:
    """Walk the run to its end with the controllers that join `socket`, calling `watch` often."""
    if run.origin.engine != engine() and run.plan.venue.is_repeatable:
        log.warning(
            "This run began on %s and goes on with %s, so it will not repeat exactly.",
            run.origin.engine,
            engine(),
        )
    experiment = Experiment(run)
    dispatcher = (Dispatcher if run.plan.venue.is_repeatable else RobotDispatcher)(socket, run)
    workload = Workload(run.plan)

    def report() -> None:
        totals = run.totals()
        done = workload.share_done(totals.trials)
        watch(
            Progress(
                experiment.purpose,
                totals,
                run.plan.budget.trials,
                run.plan.objective,
                experiment.figures,
                done,
                dispatcher.controllers,
                dispatcher.held_up,
            )
        )

    try:
        # A learner's last digits depend on the count, and a run must depend on its seed alone.
        with threadpool_limits(1, "blas"):
            while orders := experiment.orders():
                dispatcher.walk(orders, experiment.best_score, report)
    finally:
        dispatcher.dismiss()
    assert experiment.summary is not None
    return experiment.summary


def first_controller(socket: Socket) -> messages.Ping:
    """Wait for one. It is left unanswered, and will ping again."""
    while True:
        socket.poll()
        for _, message in heard(socket):
            if isinstance(message, messages.Ping):
                return message
