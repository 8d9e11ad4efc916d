"""What every learner shares: the ask and tell contract, checks, and state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from pgrobot.arrays import Flags, Floats, Indices
from pgrobot.errors import UserError
from pgrobot.files import Settings
from pgrobot.learn.atlas import Atlas

# For gaits (n, d), before any trial: their expected scores, and features (n, k) to regress on.
Insight = Callable[[Floats], tuple[Floats, Floats]]


class Learner(ABC):
    """Maximises a noisy score within bounds, by ask and tell. It does no I/O.

    Callers use their own units. Subclasses see only the unit cube of the free parameters: one
    whose bounds are equal stays at its start. A subclass gives `Options`, `batch_size`,
    `_propose` and `_update`, and lists in `saved` the attributes that change. The other hooks
    are optional.

    Args:
        start, low, high: The first guess and the bounds, each (d,).
        seed: Seeds `rng`, which must be the only source of randomness.
        options: An instance of `Options`.

    Raises:
        UserError: The bounds are not finite, exclude the start, or leave nothing to tune.
    """

    Options: ClassVar[type[Settings]]
    # Options for a physical robot: few trials an update, and short steps.
    cautious: ClassVar[dict[str, Any]] = {}
    # Whether it has the option `discrete`: the indices of parameters that are choices.
    takes_choices: ClassVar[bool] = False
    # Whether it reads `insight`, which a run then works out from the robot's geometry.
    takes_insight: ClassVar[bool] = False
    # Whether `with_prior` makes use of an atlas, which a run then spends a minute simulating.
    takes_prior: ClassVar[bool] = False
    # The attributes that change. With the random generator they are the whole state.
    saved: ClassVar[tuple[str, ...]] = ("mean", "updates")

    # In the caller's units. It is not part of the state, so set it again after `restore`.
    insight: Insight | None = None

    def __init__(
        self, start: ArrayLike, low: ArrayLike, high: ArrayLike, seed: int, options: Any
    ) -> None:
        self._start, self._low, self._high = _checked_bounds(start, low, high)
        self._free = self._high > self._low
        self._span = (self._high - self._low)[self._free]
        self.options, self._seed = options, seed
        self.rng = np.random.default_rng(seed)
        self.mean = self._to_unit(self._start)
        self.updates = 0
        self.planned_updates: int | None = None  # set it if known; schedules then fit the run
        # The share of its usual width by which to explore each parameter next. Most ignore it.
        self.focus: Floats | None = None
        self._begin()

    @classmethod
    def parallel_options(cls, robots: int) -> dict[str, Any]:
        """Default options that make a batch large enough to keep so many robots busy."""
        return {}

    def load_libraries(self) -> None:  # noqa: B027
        """Import what it would import later, so that a run can limit those libraries' threads."""

    def with_prior(self, atlas: Atlas) -> "Learner":
        """The learner to use in place of this fresh one, given simulated scores of some gaits."""
        return self

    def tell_start(self, score: float, fell: bool) -> None:  # noqa: B027
        """Take the starting gait's measured result, before the first `ask`. It is no update."""

    @property
    @abstractmethod
    def batch_size(self) -> int:
        """How many gaits `ask` returns."""

    @property
    def compared_together(self) -> int:
        """How many consecutive gaits are compared, and so should meet the same conditions."""
        return self.batch_size

    def ask(self) -> Floats:
        """Gaits to try, (n, d)."""
        return self._from_unit(self._propose())

    def tell(self, gaits: ArrayLike, scores: ArrayLike, fell: ArrayLike | None = None) -> None:
        """Update on any number of tried gaits, in any order.

        Args:
            gaits: (n, d), in the caller's units.
            scores: (n,). Higher is better.
            fell: (n,) flags. By default none fell.

        Raises:
            UserError: The shapes do not match, or a value is not finite.
        """
        tried, returns = np.asarray(gaits, dtype=float), np.asarray(scores, dtype=float)
        falls = np.zeros(returns.shape, bool) if fell is None else np.asarray(fell, dtype=bool)
        if returns.size == 0 and tried.size == 0:
            return
        if tried.shape != (returns.size, len(self._start)) or not (
            returns.shape == falls.shape == (returns.size,)
        ):
            raise UserError(
                f"tell needs gaits of the shape (n, {len(self._start)}) with n scores and n fall "
                f"flags, not {tried.shape}, {returns.shape} and {falls.shape}."
            )
        if not (np.isfinite(tried).all() and np.isfinite(returns).all()):
            raise UserError("tell got NaN or infinity. Leave out trials that were not measured.")
        self._update(self._to_unit(tried), returns, falls)
        self.updates += 1

    def recommend(self) -> Floats:
        """The best guess so far, (d,)."""
        return self._from_unit(self.mean)

    def state(self) -> dict[str, Any]:
        """Plain data, fit for JSON, from which `restore` goes on exactly."""
        values = {key: np.asarray(getattr(self, key)).tolist() for key in self.saved}
        return {**values, "rng": self.rng.bit_generator.state}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state` of a learner with the same bounds and options."""
        for key in self.saved:
            value, old = state[key], getattr(self, key)
            if isinstance(old, np.ndarray):  # an empty list has lost its type and its columns
                value = np.array(value, old.dtype).reshape(-1, *old.shape[1:])
            setattr(self, key, value)
        self.rng.bit_generator.state = state["rng"]

    def _begin(self) -> None:  # noqa: B027
        """Set up state beyond the mean."""

    @abstractmethod
    def _propose(self) -> Floats:
        """The next batch, (batch_size, free parameters), in the unit cube."""

    @abstractmethod
    def _update(self, points: Floats, scores: Floats, fell: Flags) -> None:
        """Learn from these points of the unit cube, and move `mean` to the best guess."""

    def _to_unit(self, gaits: Floats) -> Floats:
        return (gaits - self._low)[..., self._free] / self._span

    def _from_unit(self, points: Floats) -> Floats:
        gaits = np.tile(self._start, (*points.shape[:-1], 1))
        gaits[..., self._free] += (points - self._to_unit(self._start)) * self._span
        return gaits.clip(self._low, self._high)


class PairedLearner(Learner):
    """Antithetic sampling: it tries gaits in mirrored pairs. Its options have `pairs`."""

    @property
    @override
    def batch_size(self) -> int:
        return 2 * int(self.options.pairs)

    @property
    @override
    def compared_together(self) -> int:
        return 2


def falls_last(scores: Floats, fell: Flags) -> Floats:
    """The scores, with each fall lowered to the worst score that stayed up, at most."""
    if fell.all():
        return scores
    return np.where(fell, np.minimum(scores, scores[~fell].min()), scores)


def best_first(scores: Floats, fell: Flags) -> Indices:
    """Indices by descending score, with falls last. Ties keep their order."""
    return np.lexsort((-scores, fell))


def step_along(point: Floats, slope: Floats, length: float) -> Floats:
    """A projected gradient step of this length, within the unit cube."""
    slope = np.where(np.where(slope > 0, point >= 1, point <= 0), 0, slope)
    size = np.linalg.norm(slope)
    return (point + length * slope / size).clip(0, 1) if size else point


def running_size(size: float, values: Floats) -> float:
    """Update an exponential moving RMS with these values. Pass 0 as the first `size`."""
    latest = float(np.sqrt(np.mean(values**2)))
    return float(np.hypot(0.8**0.5 * size, 0.2**0.5 * latest)) if size else latest


def _checked_bounds(start: ArrayLike, low: ArrayLike, high: ArrayLike) -> list[Floats]:
    arrays = [np.array(each, dtype=float) for each in (start, low, high)]
    start, low, high = arrays
    if start.ndim != 1 or not start.shape == low.shape == high.shape:
        raise UserError("start, low and high must be flat and of one length.")
    if not np.isfinite(arrays).all():
        raise UserError("start, low and high must be finite numbers, with no NaN.")
    if (outside := (start < low) | (start > high)).any():
        at = outside.argmax()
        raise UserError(
            f"The start of parameter {at}, {start[at]:g}, is outside its bounds "
            f"[{low[at]:g}, {high[at]:g}]."
        )
    if not (high > low).any():
        raise UserError("Every parameter has equal bounds, so there is nothing to tune.")
    return arrays
