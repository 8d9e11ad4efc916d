"""A gait family of your own: a trot whose feet swing as sines.

This file is both the plug-in and a script that tunes with it: python examples/own_family.py
"""

import json
from pathlib import Path

import numpy as np

import pgrobot
from pgrobot.gait.cycle import CycleFamily
from pgrobot.gait.parameters import Parameter

LEG_PHASES = np.array([0, 0.5, 0.5, 0])[:, None, None]  # diagonal legs move together


class SineTrot(CycleFamily):
    """Each foot swings to and fro as a sine, and lifts on its way forward."""

    name = "sine-trot"

    def parameters(self, backward=False):
        """The period and the gains come from the base class."""
        leg_m = self.robot.leg_length_m
        return super().parameters() | {
            "swing_m": Parameter.tidied(0.15 * leg_m, 0, 0.4 * leg_m),
            "height_m": Parameter.tidied(0.22 * leg_m, 0.05 * leg_m, 0.3 * leg_m),
        }

    def foot_offsets_m(self, values, phases):
        """How far each foot is ahead of its place and above it, as (leg, gait, phase)."""
        angles = 2 * np.pi * (phases + LEG_PHASES)
        return values["swing_m"] * np.cos(angles), values["height_m"] * (-np.sin(angles)).clip(0)


if __name__ == "__main__":
    config = Path("sine-trot.toml")
    plugin = json.dumps(str(Path(__file__).resolve()))
    config.write_text(f'robot = "servodog"\nfamily = "sine-trot"\nplugin = {plugin}\n')
    tuned = pgrobot.tune(config, trials=150, quiet=True)
    print(f"From {tuned.start_speed_m_s:.3f} to {tuned.best_speed_m_s:.3f} m/s: {tuned.gait}")
