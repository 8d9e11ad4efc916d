"""Where each foot goes in a cycle. With no further parameters it is a half-ellipse trot."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.gait.cycle import PHASES

# Arrays here have the axes (leg, gait, phase).
FRONT = np.array([1.0, 1.0, -1.0, -1.0])[:, None, None]
LEFT = np.array([1.0, -1.0, 1.0, -1.0])[:, None, None]
# How far through its cycle each leg is when the front left foot lands. `pattern` is an index.
PATTERNS = {
    "trot": (0.0, 0.5, 0.5, 0.0),
    "walk": (0.0, 0.5, 0.25, 0.75),
    "pace": (0.0, 0.5, 0.0, 0.5),
    "bound": (0.0, 0.0, 0.5, 0.5),
}


class Paths(NamedTuple):
    """Feet relative to the middle of their strokes, level with the floor."""

    ahead_m: Floats
    lifted_m: Floats
    stepping_m: Floats  # the height of a foot that steps on the spot
    sweep: Floats  # how far back a foot has gone, for each metre that the body goes in a cycle


def half_ellipse(phase: Floats, ground_share: Floats) -> tuple[Floats, Floats]:
    """A foot's place along its stride (½ to -½ on the ground) and its height (0 to 1)."""
    swing = np.pi * np.maximum(phase - ground_share, 0) / (1 - ground_share)
    along = np.where(phase < ground_share, 0.5 - phase / ground_share, -0.5 * np.cos(swing))
    return along, np.sin(swing)


def of_leg(values: Mapping[str, Floats], key: str) -> Floats:
    """`front_KEY` for the front legs and `rear_KEY` for the rear. One left out is zero."""
    return np.where(FRONT > 0, values.get(f"front_{key}", 0), values.get(f"rear_{key}", 0))


def foot_paths(values: Mapping[str, Floats]) -> Paths:
    """From parameters of the shape (gait, 1)."""
    phase = (np.arange(PHASES) / PHASES + _leg_phases(values)) % 1
    share = (values["ground_share"] + of_leg(values, "extra_ground_share")).clip(0.05, 0.95)
    along, up = half_ellipse(phase, share)
    # Each of these runs from 0 to π in its own part of the cycle, and rests in the other.
    stance = np.pi * np.minimum(phase / share, 1)
    swing = np.pi * np.maximum(phase - share, 0) / (1 - share)
    stride_m = values["stride_m"] + of_leg(values, "extra_stride_m")
    shaped = (
        along
        + of_leg(values, "stance_lead") * np.sin(stance)
        + of_leg(values, "swing_lead") * up
        - of_leg(values, "swing_reach") * np.sin(2 * swing)
    )
    stepping_m = of_leg(values, "lift_m") * up
    lifted_m = (
        stepping_m * (1 + of_leg(values, "early_lift") * np.cos(swing))
        - of_leg(values, "press_m") * np.sin(stance)
        + of_leg(values, "push_off_m") * 2 * along
    )
    return Paths(stride_m * shaped, lifted_m, stepping_m, share * along)


def _leg_phases(values: Mapping[str, Floats]) -> Floats:
    chosen = np.rint(values.get("pattern", np.zeros((1, 1)))).astype(int)
    phases: Floats = np.array(list(PATTERNS.values())).T[:, chosen]
    return phases + (FRONT < 0) * values.get("rear_phase", 0) + (LEFT < 0) * of_leg(values, "split")
