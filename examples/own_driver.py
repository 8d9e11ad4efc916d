"""A driver of your own: a bridge serves it, and `pgrobot tune` walks it.

The robot is a toy: its joints follow their targets, and it slides on as they move.
"""

import subprocess
import sys
from tempfile import TemporaryDirectory

import numpy as np

from pgrobot.bridge.driver import Driver, Reading


class ToyDog(Driver):
    """Talk to your own motors in these methods. The bridge adds the limits and the watchdog."""

    simulated = endless_runway = True  # leave both out for a real robot
    period_s, time_scale = 0.01, 4  # only a simulated robot can outrun the clock

    def __init__(self, robot, spec_path, options):
        super().__init__(robot, spec_path, options)
        self.angles_rad, self.x_m = robot.spec.stand_rad, 0.0

    def read(self):
        """Report what the robot senses. `place` is x, y, z and heading."""
        return Reading(angles_rad=self.angles_rad, place=np.array([self.x_m, 0, 0.1, 0]))

    def write(self, targets_rad, stiffness_nm_rad, damping_nm_s_rad):
        """Switch the motors on, and send them their targets."""
        self.x_m += 0.002 * np.abs(targets_rad - self.angles_rad).sum()
        self.angles_rad = targets_rad

    def relax(self):
        """Cut the motors."""

    @classmethod
    def relax_from_outside(cls, robot, options):
        """Cut the motors from another process, if the bridge has died."""


if __name__ == "__main__":
    pgrobot = [sys.executable, "-m", "pgrobot"]
    with TemporaryDirectory() as folder:
        address = f"ipc://{folder}/bridge"
        serve = ["bridge", "servodog", "--driver", f"{__file__}:ToyDog", "--state-dir", folder]
        command = [*pgrobot, *serve, "--bind", address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as bridge:
            try:
                print(bridge.stderr.readline(), end="")  # "Listening on ..."
                subprocess.run([*pgrobot, "arm", address], check=True)
                tune = ["tune", "servodog-trot", "--trials=2", "--out", f"{folder}/run"]
                subprocess.run([*pgrobot, *tune, "--bridge", address], check=True)
            finally:
                bridge.terminate()
