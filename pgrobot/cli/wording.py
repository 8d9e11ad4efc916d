"""How the commands speak of each place where trials run."""

from typing import NamedTuple

HALTED = " or were halted as too fast"
MODELLED = ", going by the robot's model"


class Wording(NamedTuple):
    """Phrases for one venue."""

    where: str  # after a speed
    pairing: str  # how a comparison keeps the conditions alike
    other_falls: str = ""  # what else is counted as a fall
    steering_source: str = ""  # where the steering limit is from, if not from the run's trials


# By the name that results have under `on`.
WORDING = {
    "simulation": Wording("in simulation", "in the same simulated worlds"),
    "simulated robot": Wording(
        "on a simulated robot", "by turns on a simulated robot", HALTED, MODELLED
    ),
    "robot": Wording("on the robot", "by turns on the robot", HALTED, MODELLED),
    "own controller": Wording("with your own controller", "by turns with your own controller"),
}
