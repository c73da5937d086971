"""Long tables: the coverage of `replicate`, and the time of `from_long` against `pivot_table`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import ExtraTreeClassifier

from cvc_nb import LossMatrix, cvc
from cvc_nb._core.checks import Array

ITEM_COUNT = 500
POOL_SIZE = 150
ESTIMATORS = {
    "SGD": SGDClassifier(max_iter=3, tol=None),
    "forest": RandomForestClassifier(5),
    "random tree": ExtraTreeClassifier(),
}


def _draw_synthetic(
    rng: Generator, run_counts: list[int], seed_sd: float, shared_sd: float = 0.0
) -> list[Array]:
    """Return tied candidates' losses (items x runs), with `run_counts` runs.

    Each run has a shift of size `seed_sd`, and each seed one of size `shared_sd` for all.
    """
    shared = shared_sd * rng.normal(size=max(run_counts))
    return [
        rng.normal(size=(ITEM_COUNT, 1))
        + 0.5 * rng.normal(size=(ITEM_COUNT, count))
        + (count > 1) * (seed_sd * rng.normal(size=count) + shared[:count])
        for count in run_counts
    ]


def _fit_pool(estimator: Any) -> Array:
    """Return the 0-1 losses (items x seeds) of `estimator` on held-out digits."""
    X, X_test, y, y_test = train_test_split(
        *load_digits(return_X_y=True), test_size=1200, random_state=0
    )
    fits = (estimator.set_params(random_state=seed).fit(X, y) for seed in range(POOL_SIZE))
    return np.column_stack([fit.predict(X_test) != y_test for fit in fits]).astype(float)


def _draw_from_pools(rng: Generator, pools: list[Array], run_count: int) -> list[Array]:
    """Return `run_count` runs from each of `pools`, on the same random items."""
    items = rng.integers(len(pools[0]), size=ITEM_COUNT)
    return [pool[np.ix_(items, rng.integers(POOL_SIZE, size=run_count))] for pool in pools]


def _measure_case(draw: Callable[[Generator], list[Array]], trial_count: int) -> dict[str, float]:
    """Return the coverage for the tied candidates of `draw`, in `trial_count` experiments."""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(trial_count):
        losses = draw(rng)
        runs = np.array([(m, r) for m, part in enumerate(losses) for r in range(part.shape[1])])
        log = {
            "item": np.repeat(np.arange(ITEM_COUNT), len(runs)),
            "model": np.tile(runs[:, 0], ITEM_COUNT),
            "seed": np.tile(runs[:, 1], ITEM_COUNT),
            "loss": np.hstack(losses).ravel(),
        }
        read = partial(LossMatrix.from_long, log, row="item", candidate="model", value="loss")
        result = cvc(read(replicate="seed"))
        intervals = result.compare(0)
        outcomes.append(
            {
                "averaged": 0 in cvc(read()),
                "set": 0 in result,
                "compare": ((intervals["low"] <= 0) & (intervals["high"] >= 0)).all(),
                "ranks": (result.rank_intervals()["low"] == 1).all(),
            }
        )
    return dict(pd.DataFrame(outcomes).mean())


def measure_replicate_coverage(trial_count: int = 1000) -> pd.DataFrame:
    """Return the coverage with and without `replicate`, over `trial_count` experiments."""
    cases = {
        name: partial(_draw_synthetic, run_counts=counts, seed_sd=seed_sd, shared_sd=shared_sd)
        for name, counts, seed_sd, shared_sd in [
            ("2 x 3 seeds, small seed effect", [3, 3], 0.08, 0.0),
            ("2 x 5 seeds", [5, 5], 0.3, 0.0),
            ("5 x 3 shared seeds", [3] * 5, 0.2, 0.3),
            ("1, 3 and 10 seeds", [1, 3, 10], 0.3, 0.0),
            ("deterministic against 19 x 3 seeds", [1] + [3] * 19, 1.0, 0.0),
        ]
    }
    pools = {name: _fit_pool(estimator) for name, estimator in ESTIMATORS.items()}
    for name, pool in pools.items():
        cases[f"{name} against itself, 3 seeds"] = partial(
            _draw_from_pools, pools=[pool, pool], run_count=3
        )
    centred = [pool - pool.mean() for pool in pools.values()]
    for name, ordered in [("SGD", centred), ("forest", [centred[1], centred[0], centred[2]])]:
        cases[f"{name} among three tied procedures, 3 seeds"] = partial(
            _draw_from_pools, pools=ordered, run_count=3
        )
    rows = [{"case": name} | _measure_case(draw, trial_count) for name, draw in cases.items()]
    return pd.DataFrame(rows)


def measure_pivot_speed(line_count: int = 5_000_000) -> pd.DataFrame:
    """Return the CPU seconds of `from_long` and `pivot_table` on `line_count` shuffled lines."""
    rng = np.random.default_rng(0)
    item, model = np.divmod(rng.permutation(line_count), 20)
    text = np.array([f"q{index}" for index in range(item.max() + 1)], dtype=object)
    dates = pd.Timestamp("2020") + pd.to_timedelta(item % 100, "D")
    rows = []
    for name, columns in {
        "integers": {"item": item, "model": model},
        "text": {"item": text[item], "model": text[model]},
        "text and date": {"series": text[item // 100], "date": dates, "model": text[model]},
    }.items():
        table, row = pd.DataFrame(columns).assign(loss=rng.random(line_count)), list(columns)[:-1]
        start = time.process_time()
        table.pivot_table("loss", row, "model")
        middle = time.process_time()
        LossMatrix.from_long(table, row=row, candidate="model", value="loss")
        seconds = time.process_time() - middle
        rows.append({"labels": name, "from_long": seconds, "pivot_table": middle - start})
    return pd.DataFrame(rows)
