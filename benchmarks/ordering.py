"""Set sizes on sorted tables, and coverage under drift, seasons and one forecast window."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.cases import Case
from cvc_nb import cvc
from cvc_nb._core.checks import Array
from cvc_nb._core.strata import infer_strata


def simulate_tasks(rng: Generator, task_count: int, item_count: int) -> dict[str, Any]:
    """Return 0-1 losses of 12 models on `task_count` tasks of `item_count` items, in task order."""
    interaction = rng.normal(0, 0.5, (task_count, 12))
    skill = (np.linspace(1.3, 0, 12) + interaction - interaction.mean(axis=0)).repeat(item_count, 0)
    return {
        "losses": 1.0 * (rng.random(skill.shape) > expit(skill + rng.normal(size=(len(skill), 1))))
    }


def simulate_sorted_target(rng: Generator, power: int, has_y: bool) -> dict[str, Any]:
    """Return errors to this `power` of six nested models, sorted by y, with strata if `has_y`."""
    predictions = (rng.normal(size=(300, 6)) * [0, 1, 0.5, 0.4, 0.1, 0.1]).cumsum(axis=1)
    y = predictions[:, -1] + rng.normal(size=300)
    losses = abs(y[:, None] - predictions)[y.argsort()] ** power
    return {"losses": losses, "strata": infer_strata(np.sort(y)) if has_y else None}


def _simulate_autoregression(rng: Generator, rho: float, shape: tuple[int, ...]) -> Array:
    """Return a stationary AR(1) process at `rho` along the first axis of `shape`."""
    noise = rng.normal(size=shape)
    noise[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=0)


def simulate_drift(rng: Generator, noise: float, size: int, has_time: bool) -> dict[str, Any]:
    """Return `size` tied AR(1) columns at 0.95, under `noise` times their standard deviation."""
    losses = _simulate_autoregression(rng, 0.95, (600, size)) + rng.normal(0, noise, (600, size))
    return {"losses": losses, "time": np.arange(600) if has_time else None}


def simulate_seasons(rng: Generator, period: int, cycles: int, rho: float) -> dict[str, Any]:
    """Return five tied squared errors, correlated at `rho` from one `period` to the next."""
    errors = _simulate_autoregression(rng, rho, (cycles, period, 5)).reshape(-1, 5)
    losses = (errors + rng.normal(size=(len(errors), 1))) ** 2
    return {"losses": losses, "time": np.arange(len(losses))}


def simulate_window(rng: Generator, steps: int, size: int) -> dict[str, Any]:
    """Return `size` tied squared errors that accumulate over `steps` steps."""
    errors = (rng.normal(size=(steps, size)) + rng.normal(size=(steps, 1))).cumsum(axis=0)
    return {"losses": errors**2, "time": np.arange(steps)}


SORTED_CASES: dict[str, Case] = {
    **{
        f"{tasks} tasks of {items} items": partial(
            simulate_tasks, task_count=tasks, item_count=items
        )
        for tasks, items in [(6, 500), (4, 150), (10, 120)]
    },
    "sorted by y, squared error": partial(simulate_sorted_target, power=2, has_y=False),
    "sorted by y, absolute error": partial(simulate_sorted_target, power=1, has_y=False),
    "sorted by a known y, absolute error": partial(simulate_sorted_target, power=1, has_y=True),
}
TIED_CASES: dict[str, Case] = {
    **{
        f"drift under noise x{noise}, {size} candidates" + ", time=" * has_time: partial(
            simulate_drift, noise=noise, size=size, has_time=has_time
        )
        for noise, size, has_time in [(3, 10, False), (2, 4, False), (3, 4, False), (3, 4, True)]
    },
    **{
        f"{cycles} cycles of {period} at {rho}": partial(
            simulate_seasons, period=period, cycles=cycles, rho=rho
        )
        for period, cycles, rho in [
            (7, 20, 0.8),
            (12, 10, 0.9),
            (12, 8, 0.7),
            (24, 8, 0.8),
            (52, 5, 0.9),
        ]
    },
    **{
        f"one window of {steps}, {size} candidates": partial(
            simulate_window, steps=steps, size=size
        )
        for steps, size in [(12, 2), (12, 5), (28, 5)]
    },
}


def measure_case(rng: Generator, case: str) -> dict[str, float]:
    """Return one run's set sizes for a sorted `case`, or its coverage for a tied one."""
    run_test: Callable[..., Any] = partial(cvc, n_resamples=300, random_state=rng)
    if case in SORTED_CASES:
        arguments = SORTED_CASES[case](rng)
        shuffled = run_test(rng.permutation(arguments["losses"]))
        return {"set size": len(run_test(**arguments)), "shuffled set size": len(shuffled)}
    result = run_test(**TIED_CASES[case](rng))
    versus, ranks = result.compare(0), result.rank_intervals()
    return {
        "set": result.mask.mean(),
        "baseline": ((versus["low"] <= 0) & (versus["high"] >= 0)).all(),
        "ranks": ((ranks["low"] == 1) & (ranks["high"] == len(ranks))).all(),
    }


def run(runs: int = 1000, seed: int = 2020) -> pd.DataFrame:
    """Return the means over `runs` runs of each case, from this `seed`."""
    rng = np.random.default_rng(seed)
    rows = [
        {"case": case, **measure_case(rng, case)}
        for case in SORTED_CASES | TIED_CASES
        for _ in range(runs)
    ]
    return (
        pd.DataFrame(rows)
        .set_index("case")
        .astype(float)
        .groupby("case", sort=False)
        .mean()
        .assign(runs=runs)
        .reset_index()
    )
