"""Data and answer key for estimating_risk.ipynb."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legval


def generate_predictions(rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
    """Draw 12 models' predictions from `rng`. Also return the models that saw the holdout rows."""
    row_count, names = 3000, [f"model_{index:02}" for index in range(12)]
    is_holdout = np.arange(row_count) < row_count // 2
    y = rng.normal(scale=3, size=row_count)
    errors = pd.DataFrame(rng.normal(size=(row_count, 12)) * rng.uniform(1, 2, 12), columns=names)
    tuned_models = sorted(rng.choice(names, rng.integers(2, 6), replace=False).tolist())
    errors.loc[is_holdout, tuned_models] *= 0.75
    labels = pd.DataFrame({"sample": np.where(is_holdout, "holdout", "fresh"), "y": y})
    return labels.join(errors.add(y, axis=0)), tuned_models


def generate_curves(rng: np.random.Generator) -> tuple[pd.DataFrame, list[int]]:
    """Draw three noisy polynomials of one feature from `rng`. Also return their degrees."""
    table = pd.DataFrame({"x": rng.uniform(-1, 1, 1000)})
    degrees = rng.integers(2, 9, size=3).tolist()
    for name, degree in zip(["y1", "y2", "y3"], degrees, strict=True):
        coefficients = rng.choice([-1, 1], degree + 1) * rng.uniform(3, 5, degree + 1)
        table[name] = legval(table["x"], coefficients) + rng.normal(size=len(table))
    return table, degrees


def generate_data(rng: np.random.Generator) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Draw the tables, by file name, and the values of the placeholders from `rng`."""
    predictions, tuned_models = generate_predictions(rng)
    curves, degrees = generate_curves(rng)
    values = {"tuned_models": tuned_models, "degrees": degrees}
    tables = {"predictions.csv": predictions, "curves.csv": curves}
    return tables, values | {"test_seed": int(rng.integers(2**63))}
