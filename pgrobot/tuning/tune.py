"""`tune` and `resume`: they start an optimizer and its controllers, and see a run to its end."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pgrobot.bridge.link.sockets import Socket, bound_address, listen
from pgrobot.errors import UserError
from pgrobot.files import quoted
from pgrobot.gait.compiled import BEST_FILE
from pgrobot.simulation.batch import usable_cores
from pgrobot.simulation.simulator import engine
from pgrobot.tuning.children import Children
from pgrobot.tuning.config.plan import Plan
from pgrobot.tuning.config.workload import Workload
from pgrobot.tuning.controller.cluster import connect_cluster
from pgrobot.tuning.display import Display
from pgrobot.tuning.keyboard import watching_keys
from pgrobot.tuning.messages import MAX_MESSAGE_BYTES
from pgrobot.tuning.optimizer.serve import Progress, first_controller, serve
from pgrobot.tuning.optimizer.verdict import write_best
from pgrobot.tuning.prepare import RunOptions, prepare, unused_folder, with_prior
from pgrobot.tuning.runlog.records import Summary
from pgrobot.tuning.runlog.writer import RunWriter, create_run
from pgrobot.tuning.venues import Venue

log = logging.getLogger(__name__)


class Tuned(Summary):
    """A run's summary, and where to find it."""

    run: Path
    gait: Path


@dataclass(frozen=True)
class _Processes:
    """The arguments that say which controllers walk the trials."""

    controllers: int | None
    threads: int | None
    cluster: str | None
    bind: str | None
    bridges: Sequence[str]
    keys: Path | None
    quiet: bool

    def __post_init__(self) -> None:
        if isinstance(self.bridges, str):
            raise UserError(f"bridges is a list: write bridges=['{self.bridges}'].")
        if self.cluster and (self.controllers or self.threads or self.bind or self.bridges):
            raise UserError(
                "--cluster does not go with --controllers, --threads, --bind or --bridge."
            )
        for name, count, most in [
            ("controllers", self.controllers, 64),
            ("threads", self.threads, 1024),
        ]:
            if count is not None and (self.bind or self.bridges):
                raise UserError(f"--{name} does not go with --{'bind' if self.bind else 'bridge'}.")
            if count is not None and not 1 <= count <= most:
                raise UserError(f"--{name} must be from 1 to {most}, not {count}.")


def tune(
    config: str | Path,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    trials: int | None = None,
    learner: str | None = None,
    start_from: str | Path | None = None,
    within_limits: bool | None = None,
    bridges: Sequence[str] = (),
    controllers: int | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    bind: str | None = None,
    keys: Path | None = None,
    quiet: bool = False,
) -> Tuned:
    """Tune a gait, as `pgrobot tune` does, and return when the run has ended.

    Args:
        config: The name of a bundled config, or the path of a TOML file.
        out: The folder for the run. By default, an unused one under `runs/`.
        seed: Replaces the config's. In simulation, one seed always gives the same result.
        trials: The most trials to walk, in place of the config's.
        learner: The name of a learner, in place of the config's.
        start_from: A run folder or a gait file whose gait is the start.
        within_limits: Whether every gait keeps to the robot's hardware limits, in place of the
            config's choice. A run on robots always does.
        bridges: The addresses of armed robots to walk the trials on, instead of simulating.
        controllers: How many simulating processes to start, 1 to 64. The default suits the cores.
        threads: Of each such process, 1 to 1024. By default they share the cores.
        cluster: The address of a Dask scheduler, to simulate there instead.
        bind: An address at which to wait for controllers that you start. None is started here.
        keys: The folder of keys for links to other machines. By default, your own.
        quiet: Show no progress.

    Returns:
        The run's summary, with its folder as `run` and the path of `best.json` as `gait`.

    Raises:
        UserError: The config or an argument is not valid, or a robot is not ready.
        PgrobotError: The start could not be measured, no gait held up, or controllers keep dying.
    """
    processes = _Processes(controllers, threads, cluster, bind, bridges, keys, quiet)
    overrides: dict[str, object] = {"seed": seed, "trials": trials, "learner": learner}
    overrides |= {"controllers": controllers, "within_limits": within_limits}
    options = RunOptions(config, start_from, overrides, bridges, keys)
    plan, robot_files = prepare(options)
    _check_cluster(cluster, plan)
    plan.venue.admit(robot_files)
    if not bind:
        plan.venue.check_ready(keys)
    folder = unused_folder(plan.name) if out is None else Path(out).expanduser()
    with _listening(processes) as socket:  # first, so that a bad address leaves no folder
        create_run(folder, with_prior(plan, robot_files, start_from), robot_files, engine())
        with _resumable(folder):
            if bind and not bridges and plan.venue.has_model:
                _suit_first_controller(folder, socket, options)
            with RunWriter(folder) as run:
                return _tuned(run, _serve(run, run.plan.venue, socket, processes))


def resume(
    run: str | Path,
    *,
    bridges: Sequence[str] = (),
    controllers: int | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    bind: str | None = None,
    keys: Path | None = None,
    quiet: bool = False,
) -> Tuned:
    """Go on with a run from wherever it stopped. A finished run just gives its result.

    Args:
        run: The run's folder.
        bridges: The addresses of its robots. By default, those that it began with.
        controllers: How many simulating processes to start, 1 to 64. The default suits the cores.
        threads: Of each such process, 1 to 1024. By default they share the cores.
        cluster: The address of a Dask scheduler, to simulate there instead.
        bind: An address at which to wait for controllers that you start. None is started here.
        keys: The folder of keys for links to other machines. By default, your own.
        quiet: Show no progress.

    Returns:
        The run's summary, with its folder as `run` and the path of `best.json` as `gait`.

    Raises:
        UserError: The run is damaged or in use, an argument is not valid, or a robot is not ready.
        PgrobotError: The start could not be measured, no gait held up, or controllers keep dying.
    """
    processes = _Processes(controllers, threads, cluster, bind, bridges, keys, quiet)
    with _resumable(Path(run)), RunWriter(run) as opened:
        if summary := opened.summary():
            if not (opened.folder / BEST_FILE).exists():
                write_best(opened, summary)
            return _tuned(opened, summary)
        plan = opened.plan
        _check_cluster(cluster, plan)
        if bridges and not plan.venue.bridge_addresses:
            raise UserError(
                f"{run} did not use a bridge. Use `pgrobot tune CONFIG --from {quoted(run)} "
                "--bridge ADDR`."
            )
        venue = plan.venue
        if not bind:
            venue = venue.reconnected(
                bridges, lambda: opened.robot_model.robot, plan.objective, keys
            )
            venue.check_ready(keys)
            processes = replace(processes, bridges=venue.bridge_addresses)
        with _listening(processes) as socket:
            return _tuned(opened, _serve(opened, venue, socket, processes))


def _check_cluster(address: str | None, plan: Plan) -> None:
    if address and not plan.venue.is_repeatable:
        raise UserError("A cluster can only simulate, and this is not a simulation run.")
    if address:  # now, so that a wrong address leaves no folder
        connect_cluster(address).close()


def _tuned(run: RunWriter, summary: Summary) -> Tuned:
    return Tuned(**dict(summary), run=run.folder, gait=run.folder / BEST_FILE)


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.warning("Stopped. To go on: pgrobot resume %s", quoted(folder))
        raise


@contextmanager
def _listening(processes: _Processes) -> Iterator[Socket]:
    if processes.bind is not None:
        with listen(processes.bind, processes.keys, MAX_MESSAGE_BYTES) as socket:
            log.info("Listening for controllers on %s", bound_address(socket))
            yield socket
    else:  # in a folder that only this user can enter
        with (
            TemporaryDirectory(prefix="pgrobot-") as folder,
            listen(f"ipc://{folder}/s", None, MAX_MESSAGE_BYTES) as socket,
        ):
            yield socket


def _suit_first_controller(folder: Path, socket: Socket, options: RunOptions) -> None:
    """An optimizer started by hand plans again, cautiously, if a robot is the first to join."""
    with RunWriter(folder) as run:
        ping = first_controller(socket)
        if ping.bridge is None:
            return
        plan, robot_files = prepare(replace(options, bridges=[ping.name], described=[ping.bridge]))
        plan = with_prior(plan, robot_files, options.start_from)
        run.discard()
    create_run(folder, plan, robot_files, engine())


def _controller_options(plan: Plan, venue: Venue, processes: _Processes) -> list[list[str]]:
    """The options of each controller to start here."""
    if processes.bind:
        return []
    if processes.cluster:
        return [["--cluster", processes.cluster]]
    cores, threads = usable_cores(), processes.threads
    count = processes.controllers or plan.controllers
    count = count or (1 if threads else Workload(plan).controllers(cores))
    return venue.controller_options([threads or max(1, cores // count)] * count, processes.keys)


def _serve(run: RunWriter, venue: Venue, socket: Socket, processes: _Processes) -> Summary:
    address, bridges, keys = bound_address(socket), processes.bridges, processes.keys
    arguments = [[address, *each] for each in _controller_options(run.plan, venue, processes)]
    with ExitStack() as stack:
        children = stack.enter_context(Children(arguments))
        if bridges:
            stack.enter_context(watching_keys(bridges, keys, children.press))
        display = None if processes.quiet else stack.enter_context(Display())

        def watch(progress: Progress) -> None:
            children.revive(progress.totals.trials)
            if display:
                display.show(progress)

        return serve(run, socket, watch)
