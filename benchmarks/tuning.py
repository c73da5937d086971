"""The cases on which the default's constants were chosen. `real_fits` reports on other ones.

The learners are written in NumPy, so that a run takes milliseconds. Each takes training rows and
test rows, and gives one column of predictions for each candidate.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import lasso_path

from benchmarks.cases import NOISE
from cvc_nb import LossMatrix, all_subsets
from cvc_nb._core.checks import Array
from cvc_nb._core.records import HalfSampleRefit
from cvc_nb._paths.least_squares import solve_subsets

Learner: TypeAlias = Callable[[Array, Array, Array], Array]


class Trial(NamedTuple):
    losses: LossMatrix
    risk: Array  # the true risks, up to a constant


def subsets(X: Array, y: Array, X_test: Array) -> Array:
    centre = X.mean(axis=0)
    coef = solve_subsets(X - centre, y[:, None] - y.mean(), all_subsets(X.shape[1]))
    return (X_test - centre) @ coef[..., 0].T + y.mean()


def ridge(X: Array, y: Array, X_test: Array) -> Array:
    spectrum, basis = np.linalg.eigh(X.T @ X)
    shrunk = (basis.T @ X.T @ y)[:, None] / (spectrum[:, None] + np.geomspace(1, 1e4, 12))
    return X_test @ (basis @ shrunk)


def lasso(X: Array, y: Array, X_test: Array) -> Array:
    alphas = np.geomspace(0.5, 0.01, 15)
    return X_test @ lasso_path(np.asfortranarray(X), y, alphas=alphas, check_input=False)[1]


def one_feature_each(X: Array, y: Array, X_test: Array) -> Array:
    centred = X - X.mean(axis=0)
    return y.mean() + (X_test - X.mean(axis=0)) * (y @ centred) / (centred**2).sum(axis=0)


def nearest_row(X: Array, y: Array, X_test: Array) -> Array:
    """One nearest neighbour, on each feature alone."""
    columns = []
    for x, new in zip(X.T, X_test.T, strict=True):
        order = x.argsort()
        columns.append(y[order][((x[order][1:] + x[order][:-1]) / 2).searchsorted(new)])
    return np.column_stack(columns)


def loss(kind: str, y: Array, predictions: Array) -> Array:
    """Linear in y, up to a constant. So y may be a conditional mean, which gives the true risk."""
    y = y[:, None]
    if kind == "0-1":
        return np.where(predictions > 0.5, 1 - y, y)
    if kind == "log":
        p = predictions.clip(0.01, 0.99)
        return -(y * np.log(p) + (1 - y) * np.log(1 - p))
    return (y - predictions) ** 2


def fitted(
    rng: Generator,
    learner: Learner,
    coef: Sequence[float],
    n: int,
    folds: int,
    kind: str = "squared",
    tails: float = 200,
) -> Trial:
    """Cross-validate on a linear model whose coefficients are `coef` over the root of n."""
    X, fresh = np.split(rng.normal(size=(n + 500, len(coef))), [n])
    mean, truth = (rows @ coef / np.sqrt(n) for rows in (X, fresh))
    if kind == "squared":
        y = mean + rng.standard_t(tails, n)
    else:
        y, truth = (rng.random(n) < expit(2 * mean)).astype(float), expit(2 * truth)
    fold, losses, risks, rows, changes = np.arange(n) * folds // n, [], [], [], []
    for v in range(folds):
        train, test = np.flatnonzero(fold != v), np.flatnonzero(fold == v)
        predictions = learner(X[train], y[train], np.vstack([X[test], fresh]))
        losses.append(loss(kind, y[test], predictions[: len(test)]))
        risks.append(loss(kind, truth, predictions[len(test) :]).mean(axis=0))
        if v < max(folds // 5, 1) and test[0] < 80:
            half = rng.choice(train, len(train) // 2, replace=False)
            changes.append(loss(kind, y[test], learner(X[half], y[half], X[test])) - losses[-1])
            rows.append(test)
    probe, names = (
        HalfSampleRefit(np.concatenate(rows), np.vstack(changes)),
        list(range(len(risks[0]))),
    )
    return Trial(LossMatrix(np.vstack(losses), names, fold, probe=probe), np.mean(risks, axis=0))


def serial(rng: Generator, rho: float, size: int, n: int = 500) -> Trial:
    values = lfilter([1], [1, -rho], rng.normal(size=(n + 100, size)), axis=0)[100:]
    return Trial(LossMatrix(values, list(range(size))), np.zeros(size))


def independent(
    rng: Generator, noise: str, n: int, size: int, sd: float | None = None, behind: float = 0
) -> Trial:
    """Candidate 0 has standard deviation `sd`. The others are `behind` standard errors worse."""
    values = NOISE[noise](rng, (n, size))
    if sd is not None:
        values[:, 0] = rng.normal(0.2 if noise == "0-1" else 1, sd, n)
    risk = (np.arange(size) > 0) * behind / np.sqrt(n)
    return Trial(LossMatrix(values + risk, list(range(size))), risk)


def some_far_behind(rng: Generator) -> Trial:
    """Seven skewed rivals are tied with a steady candidate. Seven steady ones are hopeless."""
    trial = independent(rng, "chi-square", 30, 15, sd=0.1)
    trial.losses.values[:, 8:], trial.risk[8:] = rng.normal(3, 0.3, (30, 7)), 2
    return trial


def tied_path(rng: Generator) -> Trial:
    """Twenty tied candidates on an arc. When one side looks better, the other looks worse."""
    angles = np.roll(np.linspace(0, 3, 20), -7)
    values = rng.normal(size=(300, 2)) @ np.array([np.cos(angles), np.sin(angles)])
    return Trial(LossMatrix(values, list(range(20))), np.zeros(20))


def tiny_folds(rng: Generator) -> Trial:
    folds = np.arange(90) // 3
    values = rng.normal(size=(90, 8)) + 3 * rng.normal(size=(30, 8))[folds]
    return Trial(
        LossMatrix(values[mixed := rng.permutation(90)], list(range(8)), folds[mixed]), np.zeros(8)
    )


CASES: dict[str, Callable[[Generator], Trial]] = {
    "a slope of 1, 20 folds": partial(fitted, learner=subsets, coef=[1], n=300, folds=20),
    "a slope of 1, log loss, 20 folds": partial(
        fitted, learner=subsets, coef=[1], n=300, folds=20, kind="log"
    ),
    "four slopes of 1.3, 10 folds": partial(
        fitted, learner=subsets, coef=[1.3] * 4, n=300, folds=10
    ),
    "ridge, 10 folds": partial(fitted, learner=ridge, coef=[1] * 20, n=200, folds=10),
    "lasso, 5 folds": partial(fitted, learner=lasso, coef=[4] * 3 + [0] * 27, n=150, folds=5),
    "2 useless linear classifiers, 20 folds": partial(
        fitted, learner=one_feature_each, coef=[0] * 2, n=200, folds=20, kind="0-1"
    ),
    "10 useless linear classifiers": partial(
        fitted, learner=one_feature_each, coef=[0] * 10, n=200, folds=10, kind="0-1"
    ),
    "10 useless nearest neighbours": partial(
        fitted, learner=nearest_row, coef=[0] * 10, n=200, folds=10, kind="0-1"
    ),
    "tiny folds": tiny_folds,
    "AR(1) at 0.4": partial(serial, rho=0.4, size=8),
    "AR(1) at 0.97": partial(serial, rho=0.97, size=8),
    "steady against 14 skewed, n=30": partial(
        independent, noise="chi-square", n=30, size=15, sd=0.1
    ),
    "steady against 1 skewed, n=30": partial(independent, noise="chi-square", n=30, size=2, sd=0.1),
    "steady against 14 with 0-1 loss, n=30": partial(
        independent, noise="0-1", n=30, size=15, sd=0.05
    ),
    "29 rivals just behind": partial(
        independent, noise="normal", n=300, size=30, sd=0.1, behind=0.3
    ),
    "steady against 7 skewed and 7 hopeless, n=30": some_far_behind,
    "a tied path": tied_path,
    "30 tied": partial(independent, noise="normal", n=300, size=30),
}
