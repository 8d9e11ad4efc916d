"""Other people's optimizers behind ask, tell and recommend. Each imports its library when made."""

import math
import warnings
from typing import Any

import numpy as np

from pgrobot.arrays import Flags, Floats


def around(start: Floats, width: float, count: int, rng: np.random.Generator) -> Floats:
    """A first design: the start, then draws near it."""
    return np.vstack([start, start + width * rng.normal(size=(count - 1, len(start)))]).clip(0, 1)


class PyCma:
    """CMA-ES from pycma, with `width` as its first step size."""

    def __init__(self, start: Floats, seed: int, width: float = 0.2) -> None:
        import cma

        rng = np.random.default_rng(seed)  # its own seed option is global, and seeds run together
        options = {"bounds": [0, 1], "verbose": -9, "seed": np.nan}
        options["randn"] = lambda *shape: rng.normal(size=shape)
        self.strategy = cma.CMAEvolutionStrategy(start, width, options)

    def ask(self) -> Floats:
        """The points to try next."""
        self.asked = self.strategy.ask()
        return np.array(self.asked)

    def tell(self, gaits: Floats, scores: Floats, fell: Flags) -> None:
        """Take in those points' scores, and which of them fell."""
        self.strategy.tell(self.asked, (-scores).tolist())

    def recommend(self) -> Floats:
        """The point that it now takes to be best."""
        return np.array(self.strategy.result.xfavorite)


class Optuna:
    """Its ten first trials are the start and random ones: anywhere, or within `width` of it."""

    def __init__(
        self, start: Floats, seed: int, sampler: str, width: float = 0, **options: Any
    ) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        self.space = {
            f"x{n:02}": optuna.distributions.FloatDistribution(0, 1) for n in range(len(start))
        }
        self.study = optuna.create_study(
            direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed, **options)
        )
        for point in around(start, width, 10 if width else 1, np.random.default_rng(seed)):
            self.study.enqueue_trial(dict(zip(self.space, point.tolist(), strict=True)))

    def ask(self) -> Floats:
        """The points to try next."""
        self.trial = self.study.ask(self.space)
        return np.array([[self.trial.params[name] for name in self.space]])

    def tell(self, gaits: Floats, scores: Floats, fell: Flags) -> None:
        """Take in those points' scores, and which of them fell."""
        self.study.tell(self.trial, float(scores[0]))

    def recommend(self) -> Floats:
        """The point that it now takes to be best."""
        return np.array([self.study.best_params[name] for name in self.space])


class Turbo:
    """TuRBO-1 (Eriksson et al., NeurIPS 2019) with its authors' constants, on BoTorch's GP.

    As they advise for noisy scores, the centre is the trial with the best posterior mean.
    """

    def __init__(self, start: Floats, seed: int, width: float = 0, batch: int = 4) -> None:
        import torch
        from scipy.stats import qmc

        torch.manual_seed(seed)
        self.rng, self.batch, size = np.random.default_rng(seed), batch, len(start)
        self.design = around(start, width, math.ceil(size / 2) * 4, self.rng)
        if not width:
            self.design[1:] = qmc.LatinHypercube(size, rng=self.rng).random(len(self.design) - 1)
        self.points, self.scores, self.centre = np.empty((0, size)), np.empty(0), start
        self.length, self.streak, self.patience = 0.8, 0, math.ceil(max(4, size) / batch)

    def ask(self) -> Floats:
        """The points to try next."""
        import gpytorch
        import torch
        from botorch.generation import MaxPosteriorSampling

        if len(self.scores) < len(self.design):
            return self.design[len(self.scores) :][: self.batch]
        scales = self.model.covar_module.base_kernel.lengthscale.detach().numpy().ravel()
        half = self.length / 2 * scales / np.exp(np.log(scales).mean())
        low, high = (self.centre - half).clip(0, 1), (self.centre + half).clip(0, 1)
        sobol = torch.quasirandom.SobolEngine(len(low), True, int(self.rng.integers(2**31)))
        candidates = low + (high - low) * sobol.draw(100 * len(low), dtype=torch.float64).numpy()
        with torch.no_grad(), gpytorch.settings.max_cholesky_size(10**6):
            thompson = MaxPosteriorSampling(self.model, replacement=False)
            return np.array(thompson(torch.tensor(candidates), num_samples=self.batch).numpy())

    def tell(self, gaits: Floats, scores: Floats, fell: Flags) -> None:
        """Take in those points' scores, and which of them fell."""
        if len(self.scores) >= len(self.design):
            best = self.scores.max()
            better = scores.max() > best + 1e-3 * abs(best)
            self.streak = max(self.streak, 0) + 1 if better else min(self.streak, 0) - 1
            if self.streak in (3, -self.patience):
                self.length, self.streak = min(self.length * (2 if better else 0.5), 1.6), 0
            if self.length < 0.5**7:  # a restart that dropped the data could not pay off in time
                self.length = 0.8
        self.points, self.scores = np.vstack([self.points, gaits]), np.append(self.scores, scores)
        self.centre = self.points[self.scores.argmax()]
        if len(self.scores) >= len(self.design):
            self._fit()

    def recommend(self) -> Floats:
        """The point that it now takes to be best."""
        return self.centre

    def _fit(self) -> None:
        import torch
        from botorch.models import SingleTaskGP
        from botorch.optim.fit import fit_gpytorch_mll_scipy
        from gpytorch import constraints, kernels, likelihoods, mlls

        points, within = torch.tensor(self.points), constraints.Interval
        matern = kernels.MaternKernel(
            ard_num_dims=points.shape[1], lengthscale_constraint=within(0.005, 2.0)
        )
        self.model = SingleTaskGP(
            points,
            torch.tensor(self.scores)[:, None],
            likelihood=likelihoods.GaussianLikelihood(noise_constraint=within(5e-4, 0.2)),
            covar_module=kernels.ScaleKernel(matern, outputscale_constraint=within(0.05, 20.0)),
        )
        matern.lengthscale, self.model.covar_module.outputscale = 0.5, 1.0
        self.model.likelihood.noise = 0.005
        with warnings.catch_warnings(action="ignore"):
            evidence = mlls.ExactMarginalLogLikelihood(self.model.likelihood, self.model)
            fit_gpytorch_mll_scipy(evidence, options={"maxiter": 20})
        with torch.no_grad():
            self.centre = self.points[int(self.model.posterior(points).mean.argmax())]
