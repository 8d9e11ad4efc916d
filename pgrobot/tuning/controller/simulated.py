"""Walks trials in MuJoCo."""

import math
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from pgrobot.simulation.batch import silence_warnings
from pgrobot.simulation.bundle import unbundle
from pgrobot.simulation.simulator import Simulator, engine
from pgrobot.tuning.messages import Results, Setup, Work
from pgrobot.tuning.venues import VenueKind


class SimulatedStation:
    """Simulates trials in batches on so many threads; 0 uses every core."""

    venue: VenueKind = "simulation"
    silence_s = math.inf
    bridge = None

    def __init__(self, threads: int) -> None:
        self.name = f"{platform.node()}:{os.getpid()}"
        self.engine = engine()
        self._threads = threads
        self._folder: TemporaryDirectory[str] | None = None
        silence_warnings()

    def set_up(self, setup: Setup) -> None:
        """Load the run's robot."""
        # It is kept, since a trial on other ground reads the model again.
        self.close()
        self._folder = TemporaryDirectory(prefix="pgrobot-")
        robot_model = unbundle(setup.robot_files, Path(self._folder.name))
        family = setup.family.fitted_to(robot_model.robot)
        self._simulator = Simulator(robot_model, family, self._threads)
        self._objective = setup.objective

    def waiting(self) -> str:
        """Empty, since it can always take work."""
        return ""

    def press(self, key: str) -> None:
        """Ignore the key."""
        pass

    def close(self) -> None:
        """Remove the copy of the robot's files."""
        if self._folder:
            self._folder.cleanup()

    def walk(self, work: Work, check_in: Callable[[], None]) -> Iterator[Results]:
        """Yield each batch's results, with the traces that were asked for or set a record."""
        wanted = {request.id for request in work.requests if request.keep_trace}
        for walks in self._simulator.batches(work.requests, check_in):
            scores = {each.result.id: self._objective.score(each.result) or 0.0 for each in walks}
            best_id = max(scores, key=scores.__getitem__)
            if scores[best_id] > work.best_score:
                wanted.add(best_id)
            traces = {w.result.id: w.trace().to_bytes() for w in walks if w.result.id in wanted}
            yield Results(run=work.run, results=[each.result for each in walks], traces=traces)
