"""The names under which a learned feedback policy is stored beside a gait's parameters.

`twist.yaw_rate` is the weight from the feature `yaw_rate` to the action `twist`. `h3.roll` and
`twist.h3` pass through a hidden unit. A trial that explores also has its noise's width and seed.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.errors import UserError
from pgrobot.gait.policy import ACTIONS, FEATURES, HIDDEN_UNITS

RATE_UNIT_RAD = 0.3  # in each of the robot's time scales
UNITS = tuple(f"h{unit}" for unit in range(HIDDEN_UNITS))
# The names of each table's numbers, row by row.
NAMES = {
    "weights": [f"{action}.{feature}" for action in ACTIONS for feature in FEATURES],
    "hidden": [f"{unit}.{feature}" for unit in UNITS for feature in FEATURES],
    "output": [f"{action}.{unit}" for action in ACTIONS for unit in UNITS],
    "exploration": [f"{action}.exploration" for action in ACTIONS],
}
EXPLORATION_SEED, EXPLORATION_MEMORY = "exploration.seed", "exploration.memory"
_LEARNED = {
    EXPLORATION_SEED,
    EXPLORATION_MEMORY,
    *(name for names in NAMES.values() for name in names),
}


def is_learned(name: str) -> bool:
    """Whether a stored number belongs to the policy, and is no parameter of the gait's family."""
    return "." in name


def learned_of(parameters: Mapping[str, float]) -> dict[str, float]:
    """A gait's learned weights, without the exploration of the trial that it may come from."""
    learned = {name: value for name, value in parameters.items() if is_learned(name)}
    if unknown := learned.keys() - _LEARNED:
        raise UserError(f"The gait's parameter '{min(unknown)}' is no weight of a policy.")
    return {name: value for name, value in learned.items() if "exploration" not in name}


def policy_fields(parameters: Mapping[str, float], time_scale_s: float) -> dict[str, Any]:
    """The fields of a `Policy` but `level_pitch`, with every action free from -1 to 1."""

    def table(key: str, *shape: int) -> Floats:
        return np.array([parameters.get(name, 0.0) for name in NAMES[key]]).reshape(shape)

    has_network, explores = NAMES["hidden"][0] in parameters, EXPLORATION_SEED in parameters
    return {
        "rate_unit_rad_s": round(RATE_UNIT_RAD / time_scale_s, 6),
        "weights": table("weights", len(ACTIONS), -1),
        "hidden": table("hidden", HIDDEN_UNITS, -1) if has_network else None,
        "output": table("output", len(ACTIONS), -1) if has_network else None,
        "exploration": table("exploration", -1) if explores else None,
        "exploration_memory": parameters.get(EXPLORATION_MEMORY, 0.0),
        "exploration_seed": int(parameters.get(EXPLORATION_SEED, 0)),
        "low": np.full(len(ACTIONS), -1.0),
        "high": np.ones(len(ACTIONS)),
    }
