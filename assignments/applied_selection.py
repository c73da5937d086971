"""Data and answer key for applied_selection.ipynb."""

from typing import Any

import numpy as np
import pandas as pd


def generate_grouped_losses(rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    """Draw two losses and 8 label columns from `rng`. Also return the columns with an effect."""
    row_count, group_count, names = 2400, 60, [f"label_{index}" for index in range(8)]
    table = pd.DataFrame({name: rng.permutation(row_count) % group_count for name in names})
    grouping_columns = sorted(rng.choice(names, 2, replace=False).tolist())
    difference = rng.normal(size=row_count)
    for name in grouping_columns:
        difference += rng.normal(size=group_count)[table[name]]
    loss = 10 + rng.gamma(2, size=row_count)
    return table.assign(loss_a=loss, loss_b=loss + difference), grouping_columns


def generate_mixture(rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
    """Draw well-separated Gaussian components from `rng`. Also return how many there are."""
    component_count, feature_count, row_count = int(rng.integers(3, 9)), 8, 1200
    rotation, _ = np.linalg.qr(rng.normal(size=(feature_count, feature_count)))
    centers = 12 * rotation[rng.permutation(row_count) % component_count]
    X = centers + rng.normal(size=(row_count, feature_count))
    return pd.DataFrame(X).add_prefix("x"), component_count


def generate_leaderboard(rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    """Draw 12 entries' losses from `rng`. Also return the entries that beat the baseline.

    Each t statistic against the baseline is below 0.8 or above 8, so the answer does not depend
    on the method or on its resamples.
    """
    row_count, entry_count = 1000, 12
    names = np.array([f"entry_{index:02}" for index in range(entry_count)])
    is_better = rng.permutation(entry_count) < rng.integers(3, 8)
    noise = rng.normal(size=(row_count, entry_count))
    noise = (noise - noise.mean(axis=0)) / noise.std(axis=0)
    t_statistics = np.where(is_better, 12, 0.8) * rng.uniform(0.7, 1, entry_count)
    gains = np.exp(rng.uniform(-4, 0, entry_count)) * (noise + t_statistics / np.sqrt(row_count))
    baseline = 6 + rng.gamma(2, size=row_count)
    losses = pd.DataFrame(baseline[:, None] - gains, columns=names).assign(baseline=baseline)
    return losses, names[is_better].tolist()


def generate_data(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Draw the tables, by file name, and the values of the placeholders from `rng`."""
    grouped_losses, grouping_columns = generate_grouped_losses(rng)
    mixture, component_count = generate_mixture(rng)
    leaderboard, better_entries = generate_leaderboard(rng)
    tables = {"grouped.csv": grouped_losses, "mixture.csv": mixture, "leaderboard.csv": leaderboard}
    return tables, {
        "grouping_columns": grouping_columns,
        "component_count": component_count,
        "better_entries": better_entries,
        "test_seed": int(rng.integers(2**63)),
    }
