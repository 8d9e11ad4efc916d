"""A learner of your own: the cross-entropy method.

This file is both the plug-in and a script that tunes with it: python examples/own_learner.py
"""

import json
from pathlib import Path

import numpy as np

import pgrobot
from pgrobot.files import Settings
from pgrobot.learn.base import Learner, best_first


class CrossEntropy(Learner):
    """Fits a Gaussian to the best quarter of each batch. Every parameter runs from 0 to 1 here."""

    name = "cross-entropy"
    saved = (*Learner.saved, "widths")  # the attributes that `resume` must restore

    class Options(Settings):
        """What `[learners.cross-entropy]` may set."""

        gaits: int = 24

    @property
    def batch_size(self):
        """How many gaits an update walks."""
        return self.options.gaits

    def _begin(self):
        self.widths = np.full_like(self.mean, 0.1)

    def _propose(self):
        return self.mean + self.widths * self.rng.normal(size=(self.batch_size, len(self.mean)))

    def _update(self, points, scores, fell):
        elite = points[best_first(scores, fell)[: max(1, len(points) // 4)]]
        self.mean = elite.mean(axis=0)
        self.widths = 0.7 * self.widths + 0.3 * elite.std(axis=0)


if __name__ == "__main__":
    config = Path("cross-entropy.toml")
    plugin = json.dumps(str(Path(__file__).resolve()))
    config.write_text(f'robot = "go2"\nlearner = "cross-entropy"\nplugin = {plugin}\n')
    tuned = pgrobot.tune(config, trials=150, quiet=True)
    print(f"From {tuned.start_speed_m_s:.3f} to {tuned.best_speed_m_s:.3f} m/s: {tuned.gait}")
