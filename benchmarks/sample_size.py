"""The power that `compare` reaches at the size that `estimate_sample_size` gives."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from cvc_nb import ConfidenceSet, cvc, simulate, summarize

RUNS, RESAMPLES, PILOT_ROWS, GROUP_SIZE = 400, 300, 400, 5
# The kind of loss, the number of candidates, the true difference and the margin.
CASES: dict[str, tuple[str, int, float, float]] = {
    "normal": ("normal", 2, -0.12, 0),
    "normal, fewer rows than the pilot": ("normal", 2, -0.6, 0),
    "normal, 10 candidates": ("normal", 10, -0.15, 0),
    "normal, worse": ("normal", 3, 0.15, 0),
    "groups": ("groups", 2, -0.2, 0),
    "groups, 5 candidates, margin": ("groups", 5, 0.05, 0.3),
    "0-1 loss, margin": ("0-1", 3, 0, 0.03),
    "squared errors": ("squared", 4, -0.15, 0),
}


def simulate_set(rng: Generator, case: str, row_count: int) -> ConfidenceSet:
    """Return the set for `row_count` rows of `case`. Column 0 is the baseline, 1 the candidate."""
    kind, candidate_count, difference, _ = CASES[case]
    shape, shift = (row_count, candidate_count), difference * (np.arange(candidate_count) == 1)
    noise, groups = rng.normal(size=shape), np.arange(row_count) // GROUP_SIZE
    losses: Any = noise + shift
    if kind == "groups":
        losses += rng.normal(size=shape)[groups]
    elif kind == "0-1":
        losses = noise + 2 * rng.normal(size=(row_count, 1)) > 2
    elif kind == "squared":
        losses = (rng.normal(size=(row_count, 1)) + noise * np.sqrt(0.5 + shift)) ** 2
    return cvc(
        losses, groups=groups if kind == "groups" else None, n_resamples=RESAMPLES, random_state=rng
    )


def run_study(rng: Generator, case: str, power: float) -> dict[str, float]:
    """Plan for `power` on a pilot of `case`, and return whether new rows give the verdict."""
    *_, difference, margin = CASES[case]
    pilot = simulate_set(rng, case, PILOT_ROWS)
    row_count = pilot.estimate_sample_size(0, 1, difference=difference, margin=margin, power=power)
    verdict = simulate_set(rng, case, row_count).compare(0, margin).loc[1, "verdict"]
    expected = ["better", "no worse"] if difference < margin else ["worse"]
    return {"power reached": verdict in expected, "rows": row_count}


def measure_power() -> pd.DataFrame:
    """Return the power reached in each case, with a new pilot and a new study in every run."""
    grid: dict[str, Any] = {"case": list(CASES), "power": [0.6, 0.8]}
    return summarize(simulate(run_study, grid, replicates=RUNS, seed=2020, n_jobs=1)).reset_index()
