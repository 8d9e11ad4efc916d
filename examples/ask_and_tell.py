"""Use a learner on any black box: ask it what to try, and tell it how that went."""

import numpy as np

import pgrobot

rng = np.random.default_rng(0)


def walk(gaits):
    """Stand in for your robot. It is fastest at a 0.12 m stride and a 0.4 s period."""
    stride_m, period_s = gaits.T
    speed_m_s = 0.5 - 40 * (stride_m - 0.12) ** 2 - 2 * (period_s - 0.4) ** 2
    fell = stride_m / period_s > 0.45
    return np.where(fell, 0, speed_m_s + rng.normal(0, 0.005, len(gaits))), fell


learner = pgrobot.make_learner("critic", start=[0.05, 0.6], low=[0.02, 0.2], high=[0.2, 0.8])
trials = 0
while trials < 60:
    gaits = learner.ask()  # a row for each gait, in your own units
    scores, fell = walk(gaits)
    learner.tell(gaits, scores, fell)  # higher is better
    trials += len(gaits)

stride_m, period_s = learner.recommend()
print(f"After {trials} trials: stride {stride_m:.3f} m, period {period_s:.3f} s")
