"""Which parameters mattered, from how the score went with each one within a round."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure
from scipy.special import chdtri

from pgrobot.analysis.confidence import CONFIDENCE
from pgrobot.analysis.report.style import BLUE, INK, panels
from pgrobot.arrays import Floats
from pgrobot.tuning.runlog.table import Table, parameter_column

LEAST_GROUP = 8  # gaits, where a learner's rounds are too small to compare within
LEAST_GROUPS = 3
SPAN_GAITS, MOST_SPANS = 150, 12
SHUFFLES = 40
MOST_BARS = 40


@dataclass(frozen=True)
class Influence:
    """Each parameter's correlation with the rank of the score."""

    names: list[str]  # the most influential first
    correlations: Floats  # (parameter, span of the search)
    edges: Floats  # of the spans, in trials
    strengths: Floats  # each parameter's root mean square over the spans
    chance: float  # in 19 runs of 20, no parameter that does nothing passes this strength

    @property
    def clear(self) -> list[str]:
        """The parameters whose influence is statistically significant."""
        return [name for name, x in zip(self.names, self.strengths, strict=True) if x > self.chance]


def influence_of(trials: Table, names: list[str]) -> Influence | None:
    """The influence of the named parameters, or None if there are too few rounds.

    Scores are ranked, so that falls do not drown the rest.
    """
    rows = (trials["purpose"] == "search") & np.isfinite(trials["score"])
    if not names or not rows.any():
        return None
    keys = trials["round"][rows] * (trials["slot"].max() + 1) + trials["slot"][rows]
    _, first, gait_of = np.unique(keys, return_index=True, return_inverse=True)
    scores = np.bincount(gait_of, trials["score"][rows]) / np.bincount(gait_of)
    values = np.stack([trials[parameter_column(name)][rows][first] for name in names], axis=1)
    rounds, ids = trials["round"][rows][first], trials["id"][rows][first]
    size = int(np.bincount(rounds).max())
    whole = np.flatnonzero(np.bincount(rounds)[rounds] == size)
    size = size if size >= LEAST_GROUP / 2 else LEAST_GROUP
    groups = whole[: len(whole) // size * size].reshape(-1, size)
    if len(groups) < LEAST_GROUPS:
        return None

    moves = _standardised(values[groups])  # (group, gait, parameter)
    ranks = _standardised(np.sign(scores[groups][:, :, None] - scores[groups][:, None]).sum(axis=2))
    spans = int(np.clip(groups.size // SPAN_GAITS, 1, min(MOST_SPANS, len(groups))))
    starts = np.arange(spans) * len(groups) // spans

    def correlations(ranks: Floats) -> Floats:
        by_group = np.einsum("gkp,gk->pg", moves, ranks) / size
        means: Floats = np.add.reduceat(by_group, starts, axis=1) / np.diff([*starts, len(groups)])
        return means

    # Another round's scores keep the pattern of pairs and worlds, but owe nothing to these moves.
    shifts = range(1, min(len(groups), SHUFFLES + 1))
    by_chance = [_rms(correlations(np.roll(ranks, shift, axis=0))) for shift in shifts]
    worst_square = chdtri(spans, (1 - CONFIDENCE) / len(names)) / spans  # χ², after Bonferroni
    found = correlations(ranks)
    order = np.argsort(-_rms(found))
    return Influence(
        names=[names[index] for index in order],
        correlations=found[order],
        edges=np.append(ids[groups[starts, 0]], ids[groups].max() + 1),
        strengths=_rms(found)[order],
        chance=float(np.sqrt(np.mean(np.square(by_chance)) * worst_square)),
    )


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=1, keepdims=True)
    scaled: Floats = centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-12)
    return scaled


def _rms(correlations: Floats) -> Floats:
    strengths: Floats = np.sqrt((correlations**2).mean(axis=1))
    return strengths


def influence_figure(influence: Influence) -> Figure:
    """Each parameter's influence, overall and as the search went on."""
    count = min(len(influence.names), MOST_BARS)
    influence = replace(
        influence,
        names=influence.names[:count],
        correlations=influence.correlations[:count],
        strengths=influence.strengths[:count],
    )
    figure, (bars, heat) = panels(
        1, 2, max(2.8, 0.2 * count + 0.9), left_in=1.55, right_in=1.0, gaps=(0.06, 0)
    )
    colours = [BLUE if name in influence.clear else "#c3cad2" for name in influence.names]
    bars.barh(range(count), influence.strengths, 0.7, color=colours)
    bars.set_yticks(range(count), influence.names)
    bars.axvline(influence.chance, color=INK, lw=0.8, ls=(0, (4, 3)))
    bars.annotate("chance", (influence.chance, count - 1), (4, -2), textcoords="offset points")
    bars.set(title="Overall", xlabel="Correlation with the score, RMS over the search")
    bars.locator_params(axis="x", nbins=5)
    bars.tick_params(axis="y", length=0)
    most = max(0.1, float(np.abs(influence.correlations).max()))
    cells = heat.pcolormesh(
        influence.edges, np.arange(count + 1) - 0.5, influence.correlations, cmap="RdBu",
        vmin=-most, vmax=most, edgecolors="white", linewidth=0.6,
    )  # fmt: skip
    heat.set(title="As the search went on", xlabel="Trials", yticks=[])
    heat.spines["left"].set_visible(False)
    for axes in (bars, heat):
        axes.set_ylim(count - 0.5, -0.5)
    scale = figure.colorbar(cells, heat.inset_axes((1.04, 0, 0.035, 1)), ticks=[-most, 0, most])
    scale.set_ticklabels([f"−{most:.2f}", "0", f"+{most:.2f}"])
    scale.set_label("less is better  ·  more is better", labelpad=2)
    scale.outline.set_visible(False)
    return figure
