"""Coverage over all looks, evaluations saved and speed of the sequential set.

The leaderboards are CSV files in the directory that `CVC_LEADERBOARDS` names, with one row for each
item, its label first, and one column of pass rates for each model.
"""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

from benchmarks.measure import measure_seconds
from cvc_nb import cvc, evaluate_sequentially, sequential_cvc

Array = NDArray[Any]
N_ROWS = 2000


def compute_fitted_losses() -> dict[str, Array]:
    """Return the losses of fitted models on 100,000 new rows, shifted to have equal means."""
    X, y = make_friedman1(100_500, noise=1, random_state=1)
    regressors = LinearRegression(), DecisionTreeRegressor(), ExtraTreesRegressor(10)
    for regressor in regressors[1:]:
        regressor.set_params(random_state=0)
    squared = [(m.fit(X[:500], y[:500]).predict(X[500:]) - y[500:]) ** 2 for m in regressors]
    X, y = make_classification(100_500, weights=[0.9], random_state=1)
    classifiers = LogisticRegression(), LogisticRegression(C=0.01), GaussianNB()
    probabilities = [m.fit(X[:500], y[:500]).predict_proba(X[500:]) for m in classifiers]
    log_losses = [-np.log(p[np.arange(len(p)), y[500:]]) for p in probabilities]
    tables = {"squared error": np.transpose(squared), "log loss": np.transpose(log_losses)}
    return {name: table - table.mean(axis=0) for name, table in tables.items()}


def simulate_autocorrelated(rng: Generator) -> Array:
    """Return squares of three AR(1) series with coefficient 0.7."""
    noise = rng.normal(size=(N_ROWS, 3))
    return pd.DataFrame(noise).ewm(alpha=0.3, adjust=False).mean().to_numpy() ** 2


def run_coverage(n_runs: int = 1000) -> pd.DataFrame:
    """Return how often a tied best candidate survives a look after every row."""
    fitted, shape = compute_fitted_losses(), (N_ROWS, 3)
    bounded: dict[str, Callable[[Generator], Array]] = {
        "0-1 losses, ten candidates": lambda rng: 1.0 * (rng.random((N_ROWS, 10)) < 0.2),
    }
    unbounded: dict[str, Callable[[Generator], Array]] = {
        "squared normal errors": lambda rng: rng.normal(size=shape) ** 2,
        "squared t errors, 3 degrees of freedom": lambda rng: rng.standard_t(3, shape) ** 2,
        "fitted regressors, squared error": lambda rng: rng.choice(fitted["squared error"], N_ROWS),
        "fitted classifiers, log loss": lambda rng: rng.choice(fitted["log loss"], N_ROWS),
        "steady against a squared log-normal": lambda rng: np.c_[
            np.full(N_ROWS, np.exp(2)), rng.lognormal(size=N_ROWS) ** 2
        ],
        "autocorrelated rows, not pooled": simulate_autocorrelated,
    }
    rows = []
    for name, simulate in (bounded | unbounded).items():
        bounds = (0, 1) if name in bounded else None
        tables = (simulate(np.random.default_rng([7, run])) for run in range(n_runs))
        masks = np.array([sequential_cvc(table, bounds=bounds).mask for table in tables])
        rows.append({"case": name, "bounds": bool(bounds), "coverage": masks.mean(axis=0).min()})
    return pd.DataFrame(rows)


def run_drift(n_runs: int = 300) -> pd.DataFrame:
    """Return what happens when a challenger is worse for a while, and better afterwards."""
    rows, looks = [], (500, 1000, N_ROWS)
    for change_row in (100, 300, 600):
        rates = np.c_[np.full(N_ROWS, 0.25), np.where(np.arange(N_ROWS) < change_row, 0.35, 0.15)]
        target = (rates[:, 1] - rates[:, 0]).cumsum() / np.arange(1, N_ROWS + 1)
        outcomes = []
        for run in range(n_runs):
            errors = np.random.default_rng([8, run]).random(rates.shape) < rates
            results = {n: sequential_cvc(errors[:n], bounds=(0, 1)) for n in looks}
            intervals = {n: result.compare(0).loc[1] for n, result in results.items()}
            is_covered = all(row.low <= target[n - 1] <= row.high for n, row in intervals.items())
            outcomes.append([1 in results[N_ROWS], is_covered])
        kept, covered = np.mean(outcomes, axis=0)
        rows.append({"change at row": change_row, "challenger kept": kept, "compare": covered})
    return pd.DataFrame(rows)


def select_by_halving(scores: Array, budget: int) -> int:
    """Return the column of `scores` that successive halving selects with this `budget`."""
    live, n_items = np.arange(scores.shape[1]), 0
    for rounds_left in range(math.ceil(math.log2(len(live))), 0, -1):
        n_new = min(max(budget // rounds_left // len(live), 1), len(scores) - n_items)
        n_items, budget = n_items + n_new, budget - n_new * len(live)
        live = live[np.argsort(-scores[:n_items, live].mean(axis=0))[: -(-len(live) // 2)]]
    return int(live[0])


def select_by_ucb_e(scores: Array, budget: int, batch_size: int = 4) -> int:
    """Return the column of `scores` that UCB-E, with exploration constant 1, selects."""
    totals, counts = scores.cumsum(axis=0), np.full(scores.shape[1], batch_size)
    columns = np.arange(scores.shape[1])
    while counts.sum() < budget:
        index = totals[counts - 1, columns] / counts + counts**-0.5
        column = np.where(counts < len(scores), index, -np.inf).argmax()
        counts[column] = min(counts[column] + batch_size, len(scores))
    return int((totals[counts - 1, columns] / counts).argmax())


def load_leaderboards() -> dict[str, Array]:
    """Return the scores of each leaderboard file, and of a simulated one."""
    files = sorted(Path(os.environ["CVC_LEADERBOARDS"]).glob("leaderboard_*.csv"))
    tables = {f.stem.removeprefix("leaderboard_"): pd.read_csv(f, index_col=0) for f in files}
    rng = np.random.default_rng(9)
    accuracy = expit(rng.normal(0, 0.7, 50) - rng.normal(0, 1.5, (5000, 1)))
    simulated = 1.0 * (rng.random(accuracy.shape) < accuracy)
    return {name: table.to_numpy(float) for name, table in tables.items()} | {
        "simulated": simulated
    }


def run_leaderboards(n_runs: int = 200) -> pd.DataFrame:
    """Return the evaluations saved on each leaderboard, beside two methods that give no set."""
    rows = []
    for name, scores in load_leaderboards().items():
        is_best = np.isclose(scores.mean(axis=0), scores.mean(axis=0).max())
        options: dict[str, Any] = {"bounds": (0, 1), "greater_is_better": True}
        outcomes = []
        for run in range(1000, 1000 + n_runs):
            shuffled = np.random.default_rng(run).permutation(scores)
            columns = dict(enumerate(scores.T))
            result = evaluate_sequentially(
                np.take,
                columns,
                np.arange(len(scores)),
                random_state=run,
                progress=False,
                **options,
            )
            budget = result.n_evaluations
            outcomes.append(
                {
                    "evaluations": budget,
                    "best kept": result.mask[is_best].mean(),
                    "halving": is_best[select_by_halving(shuffled, budget)],
                    "UCB-E": is_best[select_by_ucb_e(shuffled, budget)],
                    "population set": len(sequential_cvc(shuffled, **options)),
                }
            )
        means = pd.DataFrame(outcomes).mean().to_dict()
        one_look = len(cvc(scores, greater_is_better=True, block_size=1))
        size = {"leaderboard": name, "items": len(scores), "models": scores.shape[1]}
        rows.append(
            size | {"saving": scores.size / means["evaluations"]} | means | {"cvc": one_look}
        )
    return pd.DataFrame(rows)


def run_speed() -> pd.DataFrame:
    """Return the time of `sequential_cvc` on tied candidates, and its ratio to that of `cvc`."""
    rows = []
    for shape in [(1000, 10), (25_000, 100), (100_000, 100), (400_000, 100)]:
        losses = np.random.default_rng(0).random(shape)
        calls = partial(sequential_cvc, losses, bounds=(0, 1)), partial(cvc, losses)
        sequential, one_look = measure_seconds(*calls)
        size = {"rows": shape[0], "candidates": shape[1]}
        rows.append(size | {"seconds": sequential, "times cvc": sequential / one_look})
    return pd.DataFrame(rows)
