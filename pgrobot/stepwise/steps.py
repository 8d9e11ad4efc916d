"""Episodes, and a batch of them laid out as steps under one of the two objectives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pgrobot.arrays import Floats
from pgrobot.errors import UserError

Goal = Literal["start", "average"]  # the value from the start state, or the reward of a step


@dataclass(frozen=True)
class Episode:
    """What was observed, done and earned from a reset to the episode's end."""

    observations: Floats  # (step + 1, size): the last is where the episode ended
    actions: Floats  # (step, size); a discrete action is one-hot
    rewards: Floats  # (step,)
    terminated: bool  # False if it was only cut short, and would have gone on


class Steps:
    """Arrays have a row for each step, episode after episode.

    The objective lies in three of them, so that each estimator serves both (Sutton and Barto
    2018, §13.2 and §13.6). From the start state, step t weighs γᵗ and nothing follows a terminal
    step. For the average reward, all steps weigh the same, rewards are taken less their mean, and
    a new start follows a terminal step; a discount below 1 then only trades variance for bias.
    """

    def __init__(self, episodes: Sequence[Episode], goal: Goal, discount: float) -> None:
        lengths = np.array([len(episode.rewards) for episode in episodes])
        for episode, length in zip(episodes, lengths, strict=True):
            if not len(episode.observations) - 1 == len(episode.actions) == length > 0:
                raise UserError("An episode needs n actions, n rewards and n + 1 observations.")
        self.goal, self.discount = goal, discount
        self.observations = np.concatenate([episode.observations[:-1] for episode in episodes])
        self.next_observations = np.concatenate([episode.observations[1:] for episode in episodes])
        self.actions = np.concatenate([episode.actions for episode in episodes])
        self.rewards = np.concatenate([episode.rewards for episode in episodes], dtype=float)
        for key in ("observations", "next_observations", "actions", "rewards"):
            if not np.isfinite(getattr(self, key)).all():
                raise UserError(f"An episode's {key.removeprefix('next_')} hold NaN or infinity.")
        self.firsts = lengths.cumsum() - lengths
        self.times = np.arange(lengths.sum()) - self.firsts.repeat(lengths)
        self._later_rows = [self.firsts[lengths > t] + t for t in range(1, lengths.max())]

        ended = np.array([episode.terminated for episode in episodes])
        self.cut_share = (~ended).sum() / len(self.times)  # of the steps, those cut short
        terminal = (self.firsts + lengths - 1)[ended]
        self.next_discounts = np.full(len(self.times), float(discount))  # of the next step's value
        if goal == "start":
            self.weights = discount ** self.times.astype(float) / len(episodes)
            self.next_discounts[terminal] = 0
        else:
            self.weights = np.full(len(self.times), 1 / len(self.times))
            self.rewards -= self.rewards.mean()
            self.next_observations[terminal] = self.observations[np.roll(self.firsts, -1)[ended]]

    def returns(self) -> Floats:
        """G_t = r_t + γ G_t+1, to the end of each episode."""
        returns = self.rewards.copy()
        for rows in reversed(self._later_rows):
            returns[rows - 1] += self.discount * returns[rows]
        return returns

    def traces(self, values: Floats, trace_decay: float) -> Floats:
        """Eligibility traces: z_t = γλ z_t-1 + values_t, afresh in each episode."""
        traces = values.copy()
        for rows in self._later_rows if trace_decay else ():
            traces[rows] += self.discount * trace_decay * traces[rows - 1]
        return traces
