"""Coverage of forward splits on tables that are not stored in order of time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import TimeSeriesSplit

from cvc_nb import vfold_cvc


class Forecast(RegressorMixin, BaseEstimator):
    """One column of X, shifted by its mean error on the training rows."""

    def __init__(self, column: int = 0) -> None:
        self.column = column

    def fit(self, X: Any, y: Any) -> "Forecast":
        self.shift_ = np.mean(y - X[:, self.column])
        return self

    def predict(self, X: Any) -> Any:
        return X[:, self.column] + self.shift_


def _check_coverage(layout: str, seed: int) -> bool:
    """Return whether the set contains the best forecast, for this row `layout` and `seed`.

    Five equally good forecasts, whose errors persist and are shared by the series of a day.
    """
    rng, (n_days, n_series) = (
        np.random.default_rng(seed),
        (600, 1) if "one" in layout else (240, 10),
    )
    day = np.tile(np.arange(n_days), n_series)
    day_effect = lfilter([0.6], [1, -0.8], rng.normal(size=(n_days, 5)), axis=0)
    X = day_effect[day] + 0.5 * rng.normal(size=(len(day), 5))
    order = rng.permutation(len(day)) if "shuffled" in layout else np.arange(len(day))
    order = order[::-1] if "newest" in layout else order
    X, day, y = X[order], day[order], np.zeros(len(day))
    day_splits = TimeSeriesSplit(5).split(np.arange(n_days))
    splits = [
        tuple(np.flatnonzero(np.isin(day, day_indices)) for day_indices in split)
        for split in day_splits
    ]
    options: dict[str, Any] = (
        {"cv": TimeSeriesSplit(5), "time": day} if "time=" in layout else {"cv": splits}
    )
    result = vfold_cvc({j: Forecast(j) for j in range(5)}, X, y, progress=False, **options)
    excess = np.mean([X[train].mean(axis=0) ** 2 for train, _ in splits], axis=0)
    return bool(result.mask[excess.argmin()])


def measure_backtest_coverage(runs: int = 500) -> pd.DataFrame:
    """Return the coverage of the best forecast over `runs` runs, for each row layout."""
    layouts = [
        "one series, newest first",
        "panel by series",
        "panel shuffled",
        "panel shuffled, time=",
    ]
    coverage = [
        np.mean([_check_coverage(layout, seed) for seed in range(runs)]) for layout in layouts
    ]
    return pd.DataFrame({"layout": layouts, "runs": runs, "coverage": coverage})
