"""Ablation of the default test: the effect of switching off each field of `Safeguards`."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks import intervals, tuning
from benchmarks.coverage import summarize_experiment
from benchmarks.ordering import SORTED_CASES, TIED_CASES
from cvc_nb import cvc
from cvc_nb._core.checks import Array
from cvc_nb._inference.methods import METHODS
from cvc_nb._inference.safeguards import DEFAULT_SAFEGUARDS


class Ablation(NamedTuple):
    """Set `field` of `Safeguards` to `value`, and compute `metric` on data from `case`."""

    field: str
    value: Any
    case: str
    metric: str = "coverage"  # or "bounds hold", or "set size"


ABLATIONS = {
    f"{ablation.field} = {ablation.value}": ablation
    for ablation in [
        Ablation("autocorrelation_alpha", 0, "AR(1) at 0.4"),
        Ablation("block_length_factor", 0, "AR(1) at 0.97"),
        Ablation("pool_tiny_folds", False, "tiny folds"),
        Ablation("max_change_points", 0, "10 tasks of 120 items", "set size"),
        Ablation("change_point_penalty", 0, "drift under noise x2, 4 candidates"),
        Ablation("polynomial_degree", 0, "sorted by y, squared error", "set size"),
        Ablation("seasonal_alpha", 1e-300, "10 cycles of 12 at 0.9"),
        Ablation("max_cycles", 2, "10 cycles of 12 at 0.9"),
        Ablation("max_short_length", 0, "one window of 12, 5 candidates"),
        Ablation("persistence_bias", 0, "one window of 12, 5 candidates"),
        Ablation("min_se_factor", 0, "a slope of 1, 20 folds"),
        Ablation("cv_inflation", 0, "10 useless nearest neighbours"),
        Ablation("interval_multiplier", 1, "a slope of 1, 20 folds", "bounds hold"),
        Ablation("pseudocount", 0, "2% more errors, n=100", "bounds hold"),
        Ablation("skew_bias", 0, "steady against 14 skewed, n=30"),
        Ablation("min_pooling_t", -np.inf, "steady against 7 skewed and 7 hopeless, n=30"),
        Ablation("max_pooled_skew", 0, "steady against 14 skewed, n=30"),
        Ablation("outlier_ratio", np.inf, "an outlier", "set size"),
        Ablation("max_outliers", 0, "an outlier", "set size"),
        Ablation("recentering_threshold", 0, "a tied path"),
        Ablation("recentering_threshold", np.inf, "ridge, 10 folds", "set size"),
    ]
}


def simulate_rare_disagreements(rng: Generator) -> tuple[Array, Array]:
    """Return 100 rows of 0-1 losses from `rng`, and the two classifiers' error rates."""
    error_rates = np.array([0.1, 0.12])
    return (rng.random((100, 1)) < error_rates).astype(float), error_rates


CASES: dict[str, Any] = tuning.CASES | {
    "an outlier": partial(intervals.simulate_poor_rival, row_count=500, outlier=1e6),
    "2% more errors, n=100": simulate_rare_disagreements,
}


def measure_ablation(rng: Generator, change: str) -> dict[str, float]:
    """Return the metric of `ABLATIONS[change]` with and without it, on one draw from `rng`."""
    field, value, case, metric = ABLATIONS[change]
    if case in CASES:
        losses, risk = CASES[case](rng)
        arguments: dict[str, Any] = {"losses": losses}
    else:
        arguments = (SORTED_CASES | TIED_CASES)[case](rng)
        risk = np.zeros(arguments["losses"].shape[1])

    def compute_metric(**overrides: Any) -> float:
        safeguards = replace(DEFAULT_SAFEGUARDS, **overrides)
        method: Any = replace(METHODS["corrected"], safeguards=safeguards)
        result = cvc(**arguments, method=method, n_resamples=500, random_state=rng)
        if metric == "bounds hold":
            return float((result.regret_bound >= risk - risk.min()).all())
        return float(len(result) if metric == "set size" else result.mask[risk.round(12).argmin()])

    return {"the default": compute_metric(), "with the change": compute_metric(**{field: value})}


def run() -> pd.DataFrame:
    """Return one row for each of `ABLATIONS`, from 1,000 runs."""
    table = summarize_experiment(measure_ablation, {"change": list(ABLATIONS)}, 1000)
    _, _, cases, metrics = zip(*ABLATIONS.values(), strict=True)
    return table.assign(case=cases, measured=metrics)
