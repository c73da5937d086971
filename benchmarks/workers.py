"""How busy 16 workers stay on five folds. The fits sleep, so any machine can measure it."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from cvc_nb import CVCSearchCV

N_WORKERS = 16


class SleepingEstimator(RegressorMixin, TransformerMixin, BaseEstimator):
    """Sleeps `seconds` in `fit`, records that in `log_directory`, and predicts `prediction`."""

    def __init__(
        self, log_directory: str = "", seconds: float = 0.0, prediction: float = 0.0
    ) -> None:
        self.log_directory, self.seconds, self.prediction = log_directory, seconds, prediction

    def fit(self, X: Any, y: Any) -> "SleepingEstimator":
        time.sleep(self.seconds)
        Path(self.log_directory, f"{self.seconds} {uuid4()}").touch()
        self.fitted_ = True
        return self

    def transform(self, X: Any) -> Any:
        return X

    def predict(self, X: Any) -> Any:
        return np.full(len(X), self.prediction)


def generate_cases(log_directory: str) -> Iterator[tuple[str, Any, Any, bool]]:
    """Yield each case's name, estimator, grid and `race`. Fits log to `log_directory`."""
    equal_grid = {"seconds": [1.0], "prediction": np.linspace(0, 3, 24)}
    unequal_grid = {"seconds": [0.1, 0.3, 1.0, 3.0], "prediction": np.linspace(0, 3, 6)}
    for kind, grid in [("equal", equal_grid), ("unequal", unequal_grid)]:
        yield f"{kind} fits", SleepingEstimator(log_directory), grid, False
        yield f"{kind} fits, racing", SleepingEstimator(log_directory), grid, True
        for step, seconds in [("quick", 0.01), ("slow", 1.0)]:
            steps = Pipeline(
                [
                    ("first", SleepingEstimator(log_directory, seconds)),
                    ("last", SleepingEstimator(log_directory)),
                ]
            )
            nested = {f"last__{name}": values for name, values in grid.items()}
            yield f"a {step} step, then {kind} fits", steps, nested, False


def _time_search(search: Any, log_directory: str) -> tuple[float, float]:
    """Return the seconds that `search` takes, and its workers' utilization from `log_directory`."""
    rng, start = np.random.default_rng(0), time.perf_counter()
    search.fit(rng.normal(size=(500, 2)), rng.normal(size=500))
    seconds, fit_seconds = time.perf_counter() - start, 0.0
    for log_file in Path(log_directory).iterdir():
        fit_seconds += float(log_file.name.split()[0])
        log_file.unlink()
    return seconds, fit_seconds / (N_WORKERS * seconds)


def run() -> pd.DataFrame:
    """Return each search's time and worker utilization, beside GridSearchCV's."""
    rows = []
    options: dict[str, Any] = {"n_jobs": N_WORKERS, "refit": False}
    with tempfile.TemporaryDirectory() as log_directory:
        warmup_search = GridSearchCV(
            SleepingEstimator(log_directory, 2.0), {"prediction": range(N_WORKERS)}, **options
        )
        _time_search(warmup_search, log_directory)
        for name, model, grid, race in generate_cases(log_directory):
            cvc_search = CVCSearchCV(model, grid, race=race, progress=False, **options)
            (cvc_seconds, utilization), (peer_time, peer_utilization) = (
                _time_search(search, log_directory)
                for search in (cvc_search, GridSearchCV(model, grid, **options))
            )
            row = {"search": name, "ours (s)": cvc_seconds, "busy": utilization}
            rows.append(
                row | {"GridSearchCV busy": peer_utilization, "speed-up": peer_time / cvc_seconds}
            )
    return pd.DataFrame(rows)
