"""Data and answer key for confidence_sets.ipynb."""

from typing import Any

import numpy as np
import pandas as pd


def generate_losses(rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    """Draw 14 candidates' losses from `rng`. Also return those that no test can rule out.

    Each t statistic against the winner is below 0.8 or above 8, so the answer does not depend on
    the method or on its resamples.
    """
    row_count, candidate_count, included_count = 800, 14, rng.integers(3, 8)
    noise = rng.normal(size=(row_count, candidate_count))
    noise = (noise - noise.mean(axis=0)) / noise.std(axis=0)
    is_included = np.arange(candidate_count) < included_count
    t_statistics = np.where(is_included, 0.8, 12) * rng.uniform(0.7, 1, candidate_count)
    scales = np.exp(rng.uniform(-4, 0, candidate_count))
    scales[0] = 0  # the winner
    differences = scales * (noise + t_statistics / np.sqrt(row_count))
    names = rng.permutation([f"model_{index:02}" for index in range(candidate_count)])
    losses = pd.DataFrame(6 + rng.gamma(2, size=(row_count, 1)) + differences, columns=names)
    return losses.sort_index(axis=1), sorted(names[is_included].tolist())


def generate_regression(rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    """Draw a linear model with 7 correlated features from `rng`. Also return its support.

    The noise is orthogonal to the features, so no unused feature looks useful by chance.
    """
    row_count, names = 600, [f"x{index}" for index in range(7)]
    X = pd.DataFrame(rng.normal(size=(row_count, 7)) + rng.normal(size=(row_count, 1)))
    X.columns = pd.Index(names)
    support = sorted(rng.choice(names, rng.integers(2, 6), replace=False).tolist())
    coefficients = rng.choice([-1, 1], len(support)) * rng.uniform(0.8, 1.5, len(support))
    basis, _ = np.linalg.qr(X.assign(intercept=1.0).to_numpy())
    noise = rng.normal(size=row_count)
    return X.assign(y=X[support] @ coefficients + noise - basis @ (basis.T @ noise)), support


def generate_data(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Draw the tables, by file name, and the values of the placeholders from `rng`."""
    losses, included = generate_losses(rng)
    regression, support = generate_regression(rng)
    values = {"included": included, "support": support}
    tables = {"losses.csv": losses, "regression.csv": regression}
    return tables, values | {"test_seed": int(rng.integers(2**63))}
