"""How close the lasso's path comes to plain fits, on data where the start of a fit matters."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import ElasticNet, enet_path

from cvc_nb._paths.paths import collect_batches, get_fast_path, run_path


def make_hard_case(seed: int, features_per_row: float) -> tuple[Any, ...]:
    """A model, rising penalties, training data and new rows, all drawn at random."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([15, 30, 60, 100]))
    normal = rng.normal(size=(n + 200, round(n * features_per_row)))
    correlated = normal + rng.normal(size=(len(normal), 1))
    scaled, heavy = normal * rng.lognormal(size=normal.shape[1]), rng.standard_t(3, normal.shape)
    X = [normal, correlated, scaled, heavy, 1.0 * (normal > 1)][rng.integers(5)]
    used = X[:, : rng.choice([2, 10, X.shape[1]])]
    y = used @ rng.normal(size=used.shape[1])
    y = y / y.std() + rng.choice([0.01, 0.3, 2]) * rng.normal(size=len(y))
    alpha_max = abs((y[:n] - y[:n].mean()) @ X[:n]).max() / n
    alphas = alpha_max * np.geomspace(rng.choice([1e-3, 1e-4, 1e-7]), 1, rng.choice([8, 30]))
    return ElasticNet(l1_ratio=rng.choice([1, 1, 0.5, 0.05])), alphas, X[:n], y[:n], X[n:]


def compute_distances(model: Any, alphas: Any, X: Any, y: Any, X_new: Any) -> tuple[float, float]:
    """The largest distance from plain fits over sd(y): of our path, and of warm starts alone."""
    path: Any = get_fast_path(model)
    with warnings.catch_warnings(action="ignore"):
        results = collect_batches(run_path(path, model, alphas, (X, y, X_new), "predict", {}))
        plain = np.array([model.set_params(alpha=a).fit(X, y).predict(X_new) for a in alphas])
        x_mean = X.mean(axis=0)
        _, coef, _ = enet_path(X - x_mean, y - y.mean(), l1_ratio=model.l1_ratio, alphas=alphas)
    warm = coef.T[::-1] @ (X_new - x_mean).T + y.mean()
    both = np.array([[results[i] for i in range(len(alphas))], warm])
    path_error, warm_start_error = (
        np.sqrt(np.mean((both - plain) ** 2, axis=2)).max(axis=1) / y.std()
    )
    return path_error, warm_start_error


def run(runs: int = 200) -> pd.DataFrame:
    """The path was tuned on seeds below 1,000."""
    rows = []
    for ratio in (0.5, 0.9, 1.2, 2, 5):
        results = np.array(
            [compute_distances(*make_hard_case(seed, ratio)) for seed in range(1000, 1000 + runs)]
        )
        for start, column in zip(("our path", "warm starts alone"), results.T, strict=True):
            median, high, maximum = np.quantile(column, [0.5, 0.95, 1])
            row = {"features per row": ratio, "fits": start, "median": median}
            rows.append(row | {"95th percentile": high, "largest": maximum})
    return pd.DataFrame(rows)
