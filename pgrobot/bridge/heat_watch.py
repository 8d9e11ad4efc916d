"""Motor heat by the model, for a robot that senses no temperature."""

import time

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.bridge.driver import Reading
from pgrobot.bridge.store import Store, StoredHeat
from pgrobot.robot.geometry import GRAVITY_M_S2, Robot
from pgrobot.robot.heat import MotorHeat

# Shares of the allowed rise in temperature. At 1, a trial is cut short.
PAUSE_HEAT, RESUME_HEAT = 0.8, 0.6
SAVE_EVERY_S = 5.0
# Where torque is not sensed. A trotting leg bears half the weight for half the time.
# The margins are for a payload, and for impacts and the legs' own inertia.
STANDING_WEIGHT_SHARE, STRIDING_WEIGHT_SHARE = 1.3 * 0.25, 2.0 * 0.5 * 0.5**0.5
STRIDING_THRUST_SHARE = 0.25  # of a foot's load, along the floor


class HeatWatch:
    """Each motor's heat, as a share of what it may reach. It goes on from what `store` holds."""

    def __init__(self, robot: Robot, store: Store) -> None:
        self._geometry, self._model, self._store = robot.geometry, MotorHeat(robot.spec), store
        self._names, self._peaks_nm = robot.spec.joint_names, robot.spec.per_joint("peak_torque_nm")
        self.heats: Floats = np.zeros(len(self._names))
        self._unsaved_s = 0.0  # under power
        if (stored := store.heat()) is not None:
            # What a damaged file held is not known, so the motors may be hot.
            heats = np.array([stored.heats.get(name, 1.0) for name in self._names])
            away_s = max(0.0, time.time() - stored.unix_s)
            self.heats = self._model.heats_after(0 * heats, away_s, heats)
        self.needs_rest = bool(self.heats.max() > RESUME_HEAT)

    @property
    def overheated(self) -> str | None:
        """The reason to end a trial, if a motor has reached its limit."""
        hottest = int(self.heats.argmax())
        return (
            f"{self._names[hottest]} is too hot, by estimate" if self.heats[hottest] >= 1 else None
        )

    def look(
        self, passed_s: float, targets_rad: Floats | None, striding: bool, reading: Reading
    ) -> None:
        """Let this time pass at the present load. `targets_rad` is None with the motors off."""
        torques_nm = reading.torques_nm
        if targets_rad is None:
            torques_nm = np.zeros_like(self.heats)
        elif torques_nm is None:
            torques_nm = self.estimated_torques_nm(targets_rad, striding)
        steady = self._model.steady_heats(torques_nm[None])
        self.heats = self._model.heats_after(steady, passed_s, self.heats)
        self.needs_rest = bool(self.heats.max() > (RESUME_HEAT if self.needs_rest else PAUSE_HEAT))
        self._unsaved_s += passed_s * (targets_rad is not None)
        if self._unsaved_s > (0 if targets_rad is None else SAVE_EVERY_S):
            self._unsaved_s, heats = 0.0, dict(zip(self._names, self.heats.tolist(), strict=True))
            self._store.save_heat(StoredHeat(unix_s=time.time(), heats=heats))

    def estimated_torques_nm(self, targets_rad: Floats, striding: bool) -> Floats:
        """Each joint's RMS torque, on the high side, from the weight and the legs' pose."""
        levers_m = self._geometry.forward(targets_rad.reshape(4, -1, 1))[1].reshape(-1, 3)
        thrust_m = STRIDING_THRUST_SHARE * striding * np.hypot(levers_m[:, 0], levers_m[:, 1])
        share = STRIDING_WEIGHT_SHARE if striding else STANDING_WEIGHT_SHARE
        load_n = share * self._geometry.mass_kg * GRAVITY_M_S2
        torques_nm: Floats = np.minimum(load_n * np.hypot(levers_m[:, 2], thrust_m), self._peaks_nm)
        return torques_nm
