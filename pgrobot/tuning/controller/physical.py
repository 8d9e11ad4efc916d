"""Walks an optimizer's trials on a robot behind a bridge."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from pgrobot.bridge.client import Client
from pgrobot.bridge.protocol import Description
from pgrobot.bridge.suitability import check_attended, check_drives, check_suits
from pgrobot.errors import UserError
from pgrobot.measure.keys import ENTER, KEY_PRESSED, stop_robot
from pgrobot.measure.meter import is_confirmed
from pgrobot.simulation.bundle import unbundle
from pgrobot.tuning.controller.loop import IDLE_S
from pgrobot.tuning.controller.walker import Walker, open_meter
from pgrobot.tuning.messages import Results, Setup, Work
from pgrobot.tuning.venues import VenueKind
from pgrobot.tuning.venues.bridges import venue_name

# With the time that a stop takes to arrive, this keeps within half a second.
OPTIMIZER_SILENCE_S = 0.3


class PhysicalStation:
    """Walks one trial at a time on the robot at `address`."""

    venue: VenueKind = "robots"
    engine = ""
    silence_s = OPTIMIZER_SILENCE_S

    def __init__(self, address: str, keys: Path | None, has_keyboard: bool) -> None:
        self._client, self._keys, self._has_keyboard = Client(address, keys), keys, has_keyboard
        self.name = self._client.address
        self.bridge: Description = self._client.describe()
        self._walker: Walker | None = None

    def set_up(self, setup: Setup) -> None:
        """Open the meter. Raises UserError if this robot does not suit the run."""
        self.close()
        hardware = setup.venue.hardware_settings
        with TemporaryDirectory(prefix="pgrobot-") as folder:
            robot = unbundle(setup.robot_files, Path(folder)).robot
        check_suits(self.bridge, self.name, robot.spec, hardware, setup.objective)
        if venue_name(self.bridge) != setup.venue.name:
            raise UserError(f"This run is on a {setup.venue.name}, and {self.name} is not one.")
        hardware.check_keyboard(self._has_keyboard)
        check_attended(self.bridge, self.name, self._has_keyboard)
        self._family = setup.family.fitted_to(robot)
        if self._family.takes_commands:
            check_drives(self.bridge, self.name)
        meter = open_meter(hardware, robot, self.name, self._keys)
        self._walker = Walker(self._client, meter, self.bridge.endless_runway)

    def waiting(self) -> str:
        """What stands in the way of the next walk, if anything."""
        return self._walker.waiting() if self._walker else ""

    def press(self, key: str) -> None:
        """Give the key to the meter, or stop the robot if the meter does not want it."""
        walker = self._walker
        if not (walker.meter.takes(key) if walker else key == ENTER):
            stop_robot(self.name, self._keys, KEY_PRESSED)

    def walk(self, work: Work, check_in: Callable[[], None]) -> Iterator[Results]:
        """Yield each trial's result and trace, waiting before each until the robot is ready."""
        assert self._walker is not None
        for request in work.requests:
            (gait,) = self._family.compile([request.parameters])
            self._walker.meter.tail_first = request.course.backward
            # The optimizer's news of this robot may be old, and so may ours of the optimizer.
            while self._walker.waiting() or not is_confirmed(check_in):
                is_confirmed(check_in)
                time.sleep(IDLE_S)
            result, trace = self._walker.walk(
                f"{work.run}-{request.id}", gait, request.course, check_in
            )
            yield Results(
                run=work.run,
                results=[result.model_copy(update={"id": request.id})],
                traces={request.id: trace.to_bytes()} if trace else {},
            )

    def close(self) -> None:
        """Release the robot, and close the meter and the link."""
        if self._walker:
            self._walker.close()
        self._walker = None
        self._client.close()
