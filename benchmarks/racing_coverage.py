"""Whether a race's set holds the best candidate, and whether the full search's winner survives."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import KFold, ParameterGrid
from sklearn.tree import DecisionTreeRegressor

from cvc_nb import cross_val_losses, cvc


class Subset(RegressorMixin, BaseEstimator):
    """Least squares on some columns. It has no fast path, and hardly any overhead."""

    def __init__(self, columns: Any = ()) -> None:
        self.columns = columns

    def _make_design(self, X: Any) -> Any:
        return np.column_stack([np.ones(len(X)), X[:, list(self.columns)]])

    def fit(self, X: Any, y: Any) -> "Subset":
        self.coef_ = np.linalg.lstsq(self._make_design(X), y, rcond=None)[0]
        return self

    def predict(self, X: Any) -> Any:
        return self._make_design(X) @ self.coef_


class Threshold(Subset):
    """A least-squares classifier. It predicts 0 or 1, so its squared error is the 0-1 loss."""

    def predict(self, X: Any) -> Any:
        return 1.0 * (super().predict(X) > 0.5)


class Nearest(Subset):
    """The nearest neighbour's label, 0 or 1, along one column."""

    def fit(self, X: Any, y: Any) -> "Nearest":
        order = X[:, self.columns[0]].argsort()
        self.points_ = X[order, self.columns[0]], y[order]
        return self

    def predict(self, X: Any) -> Any:
        return 1.0 * (np.interp(X[:, self.columns[0]], *self.points_) > 0.5)


Draw = Callable[[np.random.Generator, int], tuple[Any, Any]]


def _make_linear_sampler(slopes: Any, drift: Any = 0.0, sort: bool = False) -> Draw:
    def draw(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
        X = rng.normal(size=(n, len(slopes)))
        row_slopes = np.add(slopes, np.linspace(-1, 1, n)[:, None] ** 2 * drift)
        y = (X * row_slopes).sum(axis=1) + rng.normal(size=n)
        order = np.argsort(X[:, 0]) if sort else np.arange(n)
        return X[order], y[order]

    return draw


def _draw_friedman(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    return datasets.make_friedman1(n, 5, noise=1, random_state=rng.integers(2**31))


def _draw_coin_flips(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
    return rng.normal(size=(n, 10)), 1.0 * rng.integers(2, size=n)


def _make_candidates(model: Any, **grid: Any) -> list[Any]:
    return [clone(model).set_params(**params) for params in ParameterGrid(grid)]


Case = tuple[str, list[Any], Draw, int, int]


def generate_cases() -> Iterator[Case]:
    """Each case's name, candidates, data, rows and folds."""
    subsets = [Subset([j for j in range(4) if k >> j & 1]) for k in range(16)]
    yield "16 subsets, weak slopes", subsets, _make_linear_sampler([1.3 / 500**0.5] * 4), 500, 10
    singles = [Subset([j]) for j in range(20)]
    yield (
        "16 subsets, one strong slope",
        subsets,
        _make_linear_sampler([1] + [1.3 / 500**0.5] * 3),
        500,
        10,
    )
    yield (
        "14 rivals just behind",
        singles,
        _make_linear_sampler([0.51] + [0.5] * 14 + [0] * 5),
        5000,
        5,
    )
    yield (
        "slopes that drift",
        singles[:8],
        _make_linear_sampler([0, 1, 1, 1, 1, 0, 0, 0], np.eye(8)[0] * 3.3),
        1000,
        5,
    )
    edge_sampler = _make_linear_sampler([0, 0.2, 0.2, 0.2, 0.2, 0, 0, 0], np.eye(8)[0] * 1.5)
    yield "the best feature is idle in the first split", singles[:8], edge_sampler, 2000, 5
    sorted_sampler = _make_linear_sampler([0.4, 0.2, 0.2, 0.2, 0.2, 0, 0, 0], sort=True)
    yield "rows sorted by the best feature", singles[:8], sorted_sampler, 2000, 5
    for kind, name in [(Threshold, "least-squares classifiers"), (Nearest, "nearest neighbours")]:
        yield f"10 {name}, coin flips", [kind([j]) for j in range(10)], _draw_coin_flips, 200, 5
    trees = _make_candidates(
        DecisionTreeRegressor(random_state=0), max_depth=[1, 2, 3, 4, 5, 6, 8, None]
    )
    yield "trees", trees, _draw_friedman, 500, 5
    noisy = SGDRegressor(learning_rate="constant", eta0=0.1, max_iter=2, tol=None)
    yield (
        "12 erratic learners",
        _make_candidates(noisy, random_state=range(12)),
        _make_linear_sampler([1] * 3),
        3000,
        5,
    )
    yield (
        "4 erratic learners",
        _make_candidates(noisy, random_state=range(4)),
        _make_linear_sampler([1] * 3),
        3000,
        5,
    )


def _make_site_sampler(
    fault: Callable[[Any, Any], Any], sites: list[int], signal: Callable[[Any], Any], noise: float
) -> Draw:
    """Rows sorted into five sites. At `sites`, feature 0 becomes `fault(feature, fresh noise)`."""

    def draw(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
        X = rng.normal(size=(n, 4))
        y = signal(X) + noise * rng.normal(size=n)
        rows = np.isin(np.arange(n) * 5 // n, sites)
        X[rows, 0] = fault(X[rows, 0], rng.normal(size=rows.sum()))
        return X, y

    return draw


def generate_site_cases() -> Iterator[Case]:
    """Tables sorted by site. The faulty sites are the ones that a race tests first."""
    columns: Any = ([0, 1, 2, 3], [0, 1, 2], [0, 1], [1, 2, 3], [1, 2], [1], [2], [])
    regressors, classifiers = ([kind(c) for c in columns] for kind in (Subset, Threshold))
    for name, models, fault, sites, slopes, noise, n_rows, n_folds in [
        ("noise at one site", regressors, "noise", [2], [0.8, 0.4, 0.3, 0.1], 0.7, 2000, 5),
        ("the same, 500 rows", regressors, "noise", [2], [0.8, 0.4, 0.3, 0.1], 0.7, 500, 5),
        ("the same, ten folds", regressors, "noise", [2], [0.8, 0.4, 0.3, 0.1], 0.7, 2000, 10),
        ("a weak feature", regressors, "noise", [2], [0.1, 2, 1, 0.1], 0.3, 2000, 5),
        ("an offset at one site", regressors, "offset", [2], [0.8, 0.4, 0.3, 0.1], 0.7, 2000, 5),
        ("offsets at two sites", regressors, "offset", [2, 0], [0.8, 0.4, 0.3, 0.1], 0.7, 2000, 5),
        ("classification", classifiers, "noise", [2], [0.8, 0.6, 0.3, 0.1], 0, 2000, 5),
    ]:
        corrupt = {"noise": lambda x, fresh: fresh, "offset": lambda x, fresh: x + 1.5}[fault]
        signal = partial(_compute_signal, slopes, models is classifiers)
        yield name, models, _make_site_sampler(corrupt, sites, signal, noise), n_rows, n_folds


def _compute_signal(slopes: Any, is_binary: bool, X: Any) -> Any:
    """Return `X @ slopes`, or whether it is positive if `is_binary`."""
    return 1.0 * (X @ slopes > 0) if is_binary else X @ slopes


def _simulate_race(models: list[Any], draw: Draw, n: int, folds: int, seed: int) -> tuple[Any, ...]:
    """The truth is each fit's risk on fresh rows from the same positions in the table."""
    rng, cv = np.random.default_rng(seed), KFold(folds)
    (X, y), (X_new, y_new) = draw(rng, n), draw(rng, 20_000)
    true_risk, observed = np.zeros((2, len(models)))
    for (train, test), (_, fresh) in zip(cv.split(X), cv.split(X_new), strict=True):
        for i, model in enumerate(models):
            model.fit(X[train], y[train])
            true_risk[i] += np.mean((model.predict(X_new[fresh]) - y_new[fresh]) ** 2)
            observed[i] += np.mean((model.predict(X[test]) - y[test]) ** 2)
    losses = cross_val_losses(dict(enumerate(models)), X, y, cv=cv, race=True, progress=False)
    result = cvc(losses)
    skipped_fraction = sum(
        folds - elimination.splits for elimination in result.dropped.values()
    ) / (folds * len(models))
    return (
        result.mask[true_risk.argmin()],
        observed.argmin() not in result.dropped,
        len(result),
        1 - skipped_fraction,
    )


def run(runs: int = 1000, cases: Iterable[Case] | None = None) -> pd.DataFrame:
    """How often a race's set holds the best candidate, and the full search's winner survives."""
    rows, columns = [], ["coverage", "winner survives", "set size", "share of fits"]
    for name, *case in generate_cases() if cases is None else cases:
        results = Parallel(n_jobs=-1)(delayed(_simulate_race)(*case, seed) for seed in range(runs))
        means = np.mean(results, axis=0)
        rows.append({"case": name, "runs": runs, **dict(zip(columns, means, strict=True))})
    return pd.DataFrame(rows)


def run_sites(runs: int = 1000) -> pd.DataFrame:
    """The same figures from `runs` races on each table that is sorted by site."""
    return run(runs, generate_site_cases())
