"""Motor heat and electrical power.

A winding loses `winding_loss_w_nm2` times the torque squared, and warms with one time constant.
Heat is counted as a share of the allowed rise in temperature. The continuous torque is the one
that takes it to 1 in the end, so a steady load settles at its mean square over that one's square.
"""

import math

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.robot.spec import Motor, RobotSpec

# For a motor whose spec does not say. ROBOTIS advises a fifth of stall for its servos.
CONTINUOUS_SHARE_OF_STALL = 0.2
DEFAULT_THERMAL_TIME_S = 300.0
LASTING_MINUTES = 10.0  # for how long a result can walk at its top speed from cold, by default


class MotorHeat:
    """The thermal constants of a robot's motors, with a value for each joint."""

    def __init__(self, spec: RobotSpec) -> None:
        constants = np.array([thermal_constants(spec.motor(name)) for name in spec.joint_names])
        self.continuous_nm, self.loss_w_nm2, self.time_s = constants.T
        # Where only the hottest motor's heat is known, this one errs on the safe side.
        self.shortest_time_s = float(self.time_s.min())

    def steady_heats(self, torques_nm: Floats) -> Floats:
        """Where each motor's heat would settle under torques (sample, joint) kept up for ever."""
        heats: Floats = np.square(torques_nm / self.continuous_nm).mean(axis=0)
        return heats

    def heats_after(self, steady_heats: Floats, span_s: float, heats: Floats | float = 0) -> Floats:
        """Each motor's heat after so long under a load, from `heats` or from cold."""
        after: Floats = steady_heats + (heats - steady_heats) * np.exp(-span_s / self.time_s)
        return after

    def minutes_to_overheat(self, steady_heats: Floats) -> float:
        """From cold, for the first motor to get there. It is infinite if none ever does."""
        return min(map(minutes_to_overheat, steady_heats.tolist(), self.time_s.tolist()))

    def electrical_power_w(self, torques_nm: Floats, speeds_rad_s: Floats) -> Floats:
        """What all motors draw at each sample (sample, joint). Braking gives nothing back."""
        drawn_w = torques_nm * (speeds_rad_s + self.loss_w_nm2 * torques_nm)
        total_w: Floats = np.maximum(drawn_w, 0).sum(axis=-1)
        return total_w


def minutes_to_overheat(steady_heat: float, time_s: float) -> float:
    """From cold, for a motor with this thermal time constant. It is infinite for never."""
    return -time_s * math.log1p(-1 / steady_heat) / 60 if steady_heat > 1 else math.inf


def thermal_constants(motor: Motor) -> tuple[float, float, float]:
    """The continuous torque, winding loss and thermal time: its own, or else cautious ones."""
    rated_nm = min(CONTINUOUS_SHARE_OF_STALL * motor.stall_torque_nm, 0.4 * motor.peak_torque_nm)
    return (
        motor.continuous_torque_nm or rated_nm,
        # That of an ideal DC motor with this torque curve, which is more than real ones lose.
        motor.winding_loss_w_nm2 or motor.top_speed_rad_s / motor.stall_torque_nm,
        motor.thermal_time_s or DEFAULT_THERMAL_TIME_S,
    )
