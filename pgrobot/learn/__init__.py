"""Black-box learners: each proposes gaits with `ask`, takes scores with `tell`, and does no I/O."""

from typing import Any

from numpy.typing import ArrayLike

from pgrobot import plugins
from pgrobot.errors import UserError, suggest
from pgrobot.files import validate
from pgrobot.learn.base import Learner
from pgrobot.learn.blockwise import BlockwisePolicy
from pgrobot.learn.cma_es import CmaEs
from pgrobot.learn.coordinate import Coordinate
from pgrobot.learn.critic import Critic
from pgrobot.learn.finite_difference import FiniteDifference
from pgrobot.learn.gaussian import GaussianPolicy
from pgrobot.learn.gaussian_full import FullGaussianPolicy
from pgrobot.learn.genetic import Genetic
from pgrobot.learn.hill_climbing import HillClimbing
from pgrobot.learn.natural import NaturalGradient
from pgrobot.learn.nelder_mead import NelderMead
from pgrobot.learn.reinforce import Reinforce
from pgrobot.learn.softmax import SoftmaxPolicy
from pgrobot.learn.spsa import Spsa

__all__ = ["LEARNERS", "Learner", "all_learners", "learner_class", "make_learner"]

LEARNERS: dict[str, type[Learner]] = {
    "critic": Critic,
    "finite-difference": FiniteDifference,
    "coordinate": Coordinate,
    "spsa": Spsa,
    "gaussian": GaussianPolicy,
    "gaussian-full": FullGaussianPolicy,
    "blockwise": BlockwisePolicy,
    "reinforce": Reinforce,
    "natural": NaturalGradient,
    "softmax": SoftmaxPolicy,
    "hill-climbing": HillClimbing,
    "nelder-mead": NelderMead,
    "genetic": Genetic,
    "cma-es": CmaEs,
}


def all_learners() -> dict[str, type[Learner]]:
    """Ours, and those of the plug-in in use, by name."""
    return plugins.added(Learner) | LEARNERS  # type: ignore[type-abstract]


def learner_class(name: str) -> type[Learner]:
    """The learner of that name. Raises UserError if there is none."""
    known = all_learners()
    if name not in known:
        raise UserError(f"There is no learner '{name}'. {suggest(name, known)}")
    return known[name]


def make_learner(
    name: str, start: ArrayLike, low: ArrayLike, high: ArrayLike, seed: int = 0, **options: Any
) -> Learner:
    """Make a learner for any black box, in the caller's own units.

    Args:
        name: A key of `LEARNERS`.
        start, low, high: The first guess and the bounds, each (d,). Equal bounds fix a parameter.
        seed: The same seed and scores give the same proposals.
        **options: The fields of that learner's `Options`.

    Raises:
        UserError: The name, an option or the bounds are not valid.
    """
    kind = learner_class(name)
    return kind(start, low, high, seed, validate(kind.Options, options, f"The learner '{name}'"))
