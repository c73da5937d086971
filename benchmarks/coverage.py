"""How often the set, the regret bounds and the winner's interval hold."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.cases import DEPENDENT_CASES, HARD_CASES, NOISE, NULL_CASES, POWER_CASES
from benchmarks.real_fits import check_intervals
from cvc_nb import cvc, simulate, summarize, winner_risk

RUNS = 2000
CASES = NULL_CASES | DEPENDENT_CASES | HARD_CASES | POWER_CASES


def summarize_experiment(
    experiment: Callable[..., Any], grid: dict[str, Any], runs: int = RUNS
) -> pd.DataFrame:
    """Return the mean results of `runs` runs of `experiment` at each point of `grid`."""
    return summarize(
        simulate(experiment, grid, replicates=runs, seed=2020, n_jobs=-1)
    ).reset_index()


def _check_membership(rng: Generator, case: str, expected: bool) -> dict[str, float]:
    """Return, for each test, whether candidate 0's membership in `case` equals `expected`."""
    arguments = CASES[case](rng)
    default = cvc(**arguments, random_state=rng)
    result: dict[str, float] = {"default": default.mask[0] == expected, "paper's test": np.nan}
    if "leave-one-out" not in case:  # there the paper's test has no variance left, and refuses
        gaussian = cvc(**arguments, method="gaussian", random_state=rng)
        result["paper's test"] = gaussian.mask[0] == expected
    return result | {"pooled in blocks": bool(default._note)}


def _check_dependent_case(rng: Generator, case: str) -> dict[str, float]:
    """Check the set on the tied candidates of `case`, then the intervals with unequal risks."""
    arguments = DEPENDENT_CASES[case](rng)
    losses = arguments.pop("losses")
    risk = np.linspace(0, 20 * losses.std() / np.sqrt(len(losses)), losses.shape[1])
    return {
        "set": cvc(losses, **arguments, random_state=rng).mask[0],
        **check_intervals(cvc(losses + risk, **arguments, random_state=rng), risk),
        "paper's test": cvc(losses, **arguments, method="gaussian", random_state=rng).mask[0],
    }


def measure_dependent_coverage() -> pd.DataFrame:
    """Coverage on rows that depend on their neighbours."""
    return summarize_experiment(_check_dependent_case, {"case": list(DEPENDENT_CASES)}, RUNS // 2)


def measure_coverage() -> pd.DataFrame:
    """The share of runs that keep a tied-best candidate."""
    table = summarize_experiment(
        partial(_check_membership, expected=True), {"case": [*NULL_CASES, *HARD_CASES]}
    )
    return table.assign(promised=table["case"].isin(list(NULL_CASES)))


def measure_power() -> pd.DataFrame:
    """The share of runs that rule out a worse candidate."""
    return summarize_experiment(
        partial(_check_membership, expected=False), {"case": list(POWER_CASES)}
    ).filter(regex="^(?!pooled)")


def _check_bounds(rng: Generator, noise: str, spread: float, n: int) -> dict[str, float]:
    """Check the intervals on `n` rows of `noise`, with risks that rise from 0 to `spread`."""
    regret = np.linspace(0, spread, 10)
    losses = NOISE[noise.removeprefix("steady against ")](rng, (n, 10))
    if noise.startswith("steady"):
        losses[:, 0] = rng.normal(1, 0.3, n)
    result = cvc(losses + regret, random_state=rng)
    winner, true_risk = (
        winner_risk(losses + regret, n_resamples=500, random_state=rng),
        1 + regret[result.best],
    )
    return {
        **check_intervals(result, regret),
        "winner's interval holds": winner.low <= true_risk <= winner.high,
        "bias, lowest risk": winner.naive - true_risk,
        "bias, winner_risk": winner.estimate - true_risk,
    }


def measure_bounds() -> pd.DataFrame:
    """Ten candidates whose risks are spread evenly over a range."""
    noises = ["normal", "exponential", "steady against chi-square"]
    return summarize_experiment(
        _check_bounds, {"noise": noises, "spread": [0, 0.3, 8], "n": [40, 400]}, RUNS // 2
    )
