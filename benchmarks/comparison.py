"""Seven ways to get a set of models, on the same losses. Candidates run from simple to complex."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from sklearn import datasets
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from benchmarks.cases import simulate_low_variance, simulate_tied
from benchmarks.coverage import summarize_experiment
from benchmarks.set_speed import run_arch_mcs
from cvc_nb import LossMatrix, SubsetRegression, all_subsets, cross_val_losses, cvc
from cvc_nb._core.checks import Array

RUNS = 400


class Replicate(NamedTuple):
    """One simulated loss matrix, with the true risks."""

    matrix: LossMatrix
    risk: Array  # the true risk of each candidate
    complexity: Array
    true_model: int | None = None

    @property
    def losses(self) -> Array:
        return self.matrix.values


def compute_losses_and_risks(
    models: list[Any], X: Array, y: Array, n: int
) -> tuple[LossMatrix, Array]:
    """Return five-fold losses of `models` on the first `n` rows, and their risks on the rest."""
    fresh_rows = np.arange(n, len(X))
    splits = list(KFold(5).split(X[:n]))
    evaluate = partial(cross_val_losses, dict(enumerate(models)), X, y, progress=False)
    return evaluate(cv=splits), evaluate(
        cv=[(train, fresh_rows) for train, _ in splits]
    ).values.mean(0)


def simulate_subsets(rng: Generator, last_slope: float, n: int) -> Replicate:
    """Evaluate all subsets of four features on `n` rows. Slopes are 0, 0, 4 and `last_slope`."""
    X, choices = rng.normal(size=(n + 20_000, 4)), all_subsets(4)
    y = 2 + X @ [0, 0, 4, last_slope]
    y[:n] += rng.normal(size=n)  # the other rows stay free of noise, for a sharper true risk
    losses_and_risks = compute_losses_and_risks([SubsetRegression(s) for s in choices], X, y, n)
    return Replicate(
        *losses_and_risks,
        np.array([len(s) for s in choices]),
        choices.index((2, 3) if last_slope else (2,)),
    )


def simulate_lasso(rng: Generator) -> Replicate:
    """Evaluate 25 lasso penalties on 200 rows and 200 features."""
    X = rng.normal(size=(3200, 200))
    y = X[:, :5].sum(axis=1)
    y[:200] += rng.normal(size=200)
    return Replicate(
        *compute_losses_and_risks([Lasso(a) for a in np.geomspace(1, 0.02, 25)], X, y, 200),
        np.arange(25),
    )


@cache
def _load_data(name: str) -> tuple[Array, Array]:
    """Return the scaled X and the y of the scikit-learn data set `name`."""
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), y


def resample_dataset(rng: Generator, name: str, models: list[Any], n: int) -> Replicate:
    """Evaluate `models` on `n` rows drawn from the data set `name`."""
    X, y = _load_data(name)
    order = rng.permutation(len(X))
    # The population is the data set. The sample is drawn from it with replacement.
    rows = np.append(rng.choice(order, n), order)
    return Replicate(*compute_losses_and_risks(models, X[rows], y[rows], n), np.arange(len(models)))


def simulate_losses(
    rng: Generator, simulate_case: Callable[..., dict[str, Any]], spread: float
) -> Replicate:
    """Draw losses from `simulate_case`, and add risks that rise from 0 to `spread`."""
    losses = simulate_case(rng)["losses"]
    risk = np.linspace(0, spread, losses.shape[1])
    return Replicate(LossMatrix(losses + risk, list(range(len(risk)))), risk, np.arange(len(risk)))


CASES: dict[str, Callable[[Generator], Replicate]] = {
    "subsets, strong signal, n=40": partial(simulate_subsets, last_slope=0, n=40),
    "subsets, strong signal, n=640": partial(simulate_subsets, last_slope=0, n=640),
    "subsets, one weak coefficient, n=160": partial(simulate_subsets, last_slope=0.25, n=160),
    "subsets, one weak coefficient, n=640": partial(simulate_subsets, last_slope=0.25, n=640),
    "lasso, n=p=200, 25 penalties": simulate_lasso,
    "20 normal candidates, spread, n=200": partial(
        simulate_losses, simulate_case=partial(simulate_tied, noise="normal", n=200), spread=0.5
    ),
    "steady best, 19 chi-square rivals, n=40": partial(
        simulate_losses,
        simulate_case=partial(simulate_low_variance, noise="chi-square", n=40),
        spread=0.1,
    ),
    "diabetes, 12 ridge penalties, n=150": partial(
        resample_dataset,
        name="diabetes",
        models=[Ridge(a) for a in np.geomspace(3000, 0.1, 12)],
        n=150,
    ),
    "breast cancer, 6 tree depths, n=150": partial(
        resample_dataset,
        name="breast_cancer",
        models=[DecisionTreeClassifier(max_depth=d, random_state=0) for d in range(1, 7)],
        n=150,
    ),
    "digits, 8 neighbourhoods, n=300": partial(
        resample_dataset,
        name="digits",
        models=[KNeighborsClassifier(k) for k in (40, 25, 15, 10, 7, 5, 3, 1)],
        n=300,
    ),
}


def run_bonferroni(replicate: Replicate) -> Array:
    """Return the mask of candidates of `replicate` that no Bonferroni t test rejects."""
    n, size = replicate.losses.shape
    d = replicate.losses[:, :, None] - replicate.losses[:, None, :]
    critical = stats.t.isf(0.05 / (size - 1), n - 1)
    return (d.mean(axis=0) <= critical * d.std(axis=0, ddof=1) / np.sqrt(n)).all(axis=1)


def apply_one_se_rule(replicate: Replicate) -> Array:
    """Return the mask of candidates of `replicate` within one standard error of the best."""
    by_fold = (
        pd.DataFrame(replicate.losses)
        .groupby(np.arange(len(replicate.losses)) * 5 // len(replicate.losses))
        .mean()
    )
    mean = by_fold.mean().to_numpy()
    return mean <= mean.min() + by_fold.sem().to_numpy()[mean.argmin()]


def run_mcs(replicate: Replicate) -> Array:
    """Return the mask of candidates of `replicate` in arch's model confidence set."""
    distinct, unique_inverse = np.unique(
        replicate.losses, axis=1, return_inverse=True
    )  # arch needs them distinct
    return np.isin(unique_inverse, run_arch_mcs(distinct) if distinct.shape[1] > 1 else [0])


METHODS: dict[str, Callable[[Replicate], Array]] = {
    "default": lambda replicate: cvc(replicate.matrix).mask,
    "default, no probe": lambda replicate: cvc(replicate.losses, replicate.matrix.folds).mask,
    "softmin": lambda replicate: cvc(replicate.matrix, method="softmin").mask,
    "paper's test": lambda replicate: cvc(replicate.matrix, method="gaussian").mask,
    "arch MCS": run_mcs,
    "Bonferroni t": run_bonferroni,
    "one standard error": apply_one_se_rule,
}


def _compare_methods(rng: Generator, case: str) -> list[dict[str, Any]]:
    """Return one record for each method, on one replicate of `case`."""
    replicate, rows = CASES[case](rng), []
    for name, method in METHODS.items():
        with warnings.catch_warnings(action="ignore"):
            members = np.flatnonzero(method(replicate))
        simplest = min(
            members, key=lambda j: (replicate.complexity[j], replicate.losses[:, j].mean())
        )
        rows.append(
            {
                "method": name,
                "coverage": replicate.risk.argmin() in members,
                "set size": len(members),
                "true model": np.nan
                if replicate.true_model is None
                else float(simplest == replicate.true_model),
                "regret of simplest": replicate.risk[simplest] - replicate.risk.min(),
            }
        )
    return rows


def run() -> pd.DataFrame:
    """Return the mean coverage, set size and regret of each method in each case."""
    return summarize_experiment(_compare_methods, {"case": list(CASES)}, RUNS)
