"""From loss matrix to set, against two model confidence sets. Both use a different test."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from arch.bootstrap import MCS
from bankai_fast_mcs import ModelConfidenceSet

from benchmarks.measure import measure_seconds
from cvc_nb import cvc
from cvc_nb._core.checks import Array

SHAPES = [(200, 50), (2000, 200), (50_000, 50), (500, 1200)]  # rows, candidates
N_RESAMPLES = 1000


def make_loss_matrix(kind: str, n_rows: int, n_candidates: int) -> Array:
    """Return `n_rows` x `n_candidates` losses of `kind` tied, spread or penalty path."""
    rng = np.random.default_rng([n_rows, n_candidates])
    if kind != "penalty path":
        return rng.normal(size=(n_rows, n_candidates)) + (kind == "spread") * np.linspace(
            0, 1, n_candidates
        )
    X = rng.standard_t(8, size=(n_rows + 150, 30))
    y = X @ rng.normal(0, 0.15, 30) + rng.normal(size=len(X))
    u, s, vt = np.linalg.svd(X[:150], full_matrices=False)
    ridge = vt.T @ (s / (s**2 + np.geomspace(1, 1e4, n_candidates)[:, None]) * (u.T @ y[:150])).T
    return (y[150:, None] - X[150:] @ ridge) ** 2


def run_cvc(losses: Array) -> list[int]:
    """Return the column indices in the confidence set of `losses`."""
    return cvc(losses, n_resamples=N_RESAMPLES).included


def run_arch_mcs(losses: Array, **options: Any) -> list[int]:
    """Return the column indices in arch's model confidence set of `losses`, with `options`."""
    mcs = MCS(losses, 0.05, reps=N_RESAMPLES, block_size=1, method="max", seed=0, **options)
    mcs.compute()
    return np.array(mcs.included).tolist()


def run_bankai_mcs(losses: Array) -> list[int]:
    """Return the column indices in bankai's model confidence set of `losses`."""
    mcs = ModelConfidenceSet(losses, seed=0, verbose=False)
    mcs.run(B=N_RESAMPLES, b=1, bootstrap="block", algorithm="2-pass")
    return list(mcs.get_mcs(alpha=0.05)[0])


def run() -> pd.DataFrame:
    """Return each tool's time on each shape and kind of loss matrix."""
    rows = []
    tools: list[Callable[[Array], Any]] = [
        run_cvc,
        run_arch_mcs,
        run_bankai_mcs,
        partial(run_arch_mcs, bootstrap="moving block"),
    ]
    for n_rows, n_candidates in SHAPES:
        for kind in ("tied", "spread", "penalty path"):
            losses = make_loss_matrix(kind, n_rows, n_candidates)
            cvc_seconds, arch_seconds, bankai_seconds, moving_block_seconds = measure_seconds(
                *(partial(tool, losses) for tool in tools)
            )
            rows.append(
                {
                    "rows x candidates": f"{n_rows:,} x {n_candidates:,}",
                    "candidates": kind,
                    "ours (s)": cvc_seconds,
                    "arch (s)": arch_seconds,
                    "bankai (s)": bankai_seconds,
                    "speed-up": min(arch_seconds, bankai_seconds) / cvc_seconds,
                    "with arch's moving blocks": min(
                        arch_seconds, bankai_seconds, moving_block_seconds
                    )
                    / cvc_seconds,
                }
            )
    return pd.DataFrame(rows)
