"""What racing saves, beside successive halving."""

import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import loguniform, randint
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    KFold,
    ParameterSampler,
)
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import NuSVC, NuSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cvc_nb import CVCSearchCV

Grid = tuple[Any, ...]  # the model, its grid, X and y
LONG_ROW_COUNT = 20_000


def generate_small_grids(n_rows: int | None = None) -> Iterator[tuple[str, Grid]]:
    """Yield grids of 20 to 30 candidates with no fast path. The race was tuned on these.

    `n_rows` overrides the size of the generated data.
    """
    digits, label = datasets.load_digits(return_X_y=True)
    friedman_data = datasets.make_friedman1(n_rows or 2000, noise=1, random_state=0)
    large_data = datasets.make_friedman1(n_rows or 6000, noise=1, random_state=0)
    classes = datasets.make_classification(
        n_rows or 5000, 12, n_informative=6, flip_y=0.1, random_state=0
    )
    grid: dict[str, Any] = {"nu": [0.02, 0.1, 0.3, 0.6], "gamma": np.logspace(-5, -2, 5)}
    yield "nu-SVM, digits", (NuSVC(), grid, digits[:900], label[:900])
    grid = {"alpha": np.logspace(-4, 1, 6), "gamma": np.logspace(-2, 1, 5)}
    yield (
        "kernel ridge",
        (KernelRidge(kernel="rbf"), grid, friedman_data[0][:1200], friedman_data[1][:1200]),
    )
    grid = {"learning_rate": [0.01, 0.03, 0.1, 0.3, 1], "max_leaf_nodes": [2, 4, 8, 16]}
    boosting = HistGradientBoostingRegressor(max_iter=50, random_state=0)
    yield "histogram boosting", (boosting, grid, *friedman_data)
    grid = {"max_features": [1, 3, 6, 10], "min_samples_leaf": [1, 3, 10, 30, 100]}
    yield "extra trees", (ExtraTreesRegressor(20, random_state=0), grid, *friedman_data)
    grid = {"max_depth": [2, 4, 6, 8, 12, None], "min_samples_leaf": [1, 5, 20, 80, 300]}
    yield "regression tree", (DecisionTreeRegressor(random_state=0), grid, *large_data)
    yield "classification tree", (DecisionTreeClassifier(random_state=0), grid, *classes)
    network = MLPRegressor(max_iter=25, random_state=0)
    grid = {
        "mlpregressor__hidden_layer_sizes": [(4,), (16,), (64,), (16, 16)],
        "mlpregressor__learning_rate_init": [0.0003, 0.001, 0.003, 0.01, 0.03],
    }
    yield "neural network", (make_pipeline(StandardScaler(), network), grid, *friedman_data)


def _sample_grid(n: int, **space: Any) -> list[dict[str, Any]]:
    """Return `n` parameter settings drawn from `space`, as a list of grids."""
    draws = ParameterSampler(space, n, random_state=0)
    return [{name: [value] for name, value in params.items()} for params in draws]


def generate_large_grids(n_rows: int | None = None) -> Iterator[tuple[str, Grid]]:
    """Yield grids of 40 to 100 candidates with no fast path. Never tune the race on these.

    `n_rows` overrides the size of the generated classification data.
    """
    digits, cancer = datasets.load_digits(), datasets.load_breast_cancer(return_X_y=True)
    pixels = digits.data / 16, digits.target
    X, y = datasets.make_friedman2(1000, noise=100, random_state=1)
    friedman_data = scale(X), scale(y)
    classes = datasets.make_classification(
        n_rows or 3000, 15, n_informative=8, n_classes=3, flip_y=0.05, random_state=1
    )
    grid: Any = {"C": np.logspace(-2, 1, 4), "gamma": np.logspace(-3, 1, 5), "nu": [0.2, 0.5, 0.8]}
    yield "nu-SVR", (NuSVR(), grid, *friedman_data)
    grid = {
        "pca__n_components": [5, 15, 30, 45, 60],
        "logisticregression__C": np.logspace(-4, 3, 8),
    }
    yield "PCA and logistic, digits", (make_pipeline(PCA(), LogisticRegression()), grid, *pixels)
    grid = _sample_grid(
        50,
        max_features=randint(1, 31),
        max_depth=randint(1, 12),
        min_samples_leaf=randint(1, 60),
        criterion=["gini", "entropy"],
    )
    yield "forest, breast cancer", (RandomForestClassifier(15, random_state=0), grid, *cancer)
    grid = _sample_grid(
        60,
        learning_rate=loguniform(0.005, 1),
        max_leaf_nodes=randint(2, 16),
        min_samples_leaf=randint(5, 300),
        l2_regularization=loguniform(1e-3, 100),
    )
    boosting = HistGradientBoostingClassifier(max_iter=15, random_state=0)
    yield "histogram boosting, three classes", (boosting, grid, *classes)
    grid = {
        "alpha": np.logspace(-6, 1, 8),
        "loss": ["hinge", "log_loss", "modified_huber"],
        "penalty": ["l2", "l1", "elasticnet"],
    }
    yield "SGD, digits", (SGDClassifier(max_iter=10, random_state=0), grid, *pixels)
    grid = _sample_grid(
        100, alpha=loguniform(1e-4, 100), gamma=loguniform(1e-3, 10), kernel=["rbf", "laplacian"]
    )
    yield (
        "kernel ridge, two kernels",
        (KernelRidge(), grid, friedman_data[0][:700], friedman_data[1][:700]),
    )
    grid = {
        "hidden_layer_sizes": [(8,), (32,), (32, 32)],
        "activation": ["relu", "tanh"],
        "alpha": [1e-4, 1e-1, 10],
        "learning_rate_init": [3e-4, 3e-3, 3e-2],
    }
    yield (
        "neural network, three classes",
        (MLPClassifier(max_iter=12, random_state=0), grid, *classes),
    )


def generate_long_tables() -> Iterator[tuple[str, Grid]]:
    """All those grids with generated data and no kernel, on 20,000 rows. Never tune on these."""
    for name, case in [
        *generate_small_grids(LONG_ROW_COUNT),
        *generate_large_grids(LONG_ROW_COUNT),
    ]:
        if len(case[2]) == LONG_ROW_COUNT:
            yield name, case


def _time_search(search: Any, X: Any, y: Any) -> float:
    """Return the seconds that `search` takes to fit `X` and `y`."""
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        search.fit(X, y)
    return time.perf_counter() - start


def _compute_max_speedup(full: Any, members: Any) -> float:
    """Return the speed-up over the search `full` if only `members` ran more than one split."""
    split_seconds = full.cv_results_["mean_fit_time"] + full.cv_results_["mean_score_time"]
    min_seconds = split_seconds.sum() + (full.n_splits_ - 1) * split_seconds[members].sum()
    return (full.n_splits_ * split_seconds.sum() + full.refit_time_) / (
        min_seconds + full.refit_time_
    )


def _compare_searches(name: str, case: Grid, folds: int) -> dict[str, Any]:
    """Time the full, racing and halving searches of `case`, called `name`, on `folds` folds."""
    model, grid, X, y = case
    cv = KFold(folds, shuffle=True, random_state=0)
    full, race = GridSearchCV(model, grid, cv=cv), CVCSearchCV(model, grid, cv=cv, race=True)
    halving = HalvingGridSearchCV(model, grid, cv=cv, return_train_score=False, random_state=0)
    durations = [_time_search(s, X, y) for s in (full, race.set_params(progress=False), halving)]
    scores, params = full.cv_results_["mean_test_score"], full.cv_results_["params"]
    return {
        "grid": name,
        "rows": len(X),
        "candidates": len(params),
        "folds": folds,
        "GridSearchCV (s)": durations[0],
        "share of fits": race.cv_results_["n_splits_fitted"].mean() / folds,
        "speed-up": durations[0] / durations[1],
        "ceiling": _compute_max_speedup(full, race.confidence_set_.mask),
        "regret": full.best_score_ - scores[race.best_index_],
        "halving speed-up": durations[0] / durations[2],
        "halving regret": full.best_score_ - scores[params.index(halving.best_params_)],
    }


def run(folds: Iterable[int] = (5, 10)) -> pd.DataFrame:
    """Time against GridSearchCV, refit included. Regret is in GridSearchCV's mean score."""
    X, y = datasets.make_friedman1(2000, noise=1, random_state=0)
    tied = ExtraTreesRegressor(5, min_samples_leaf=5), {"random_state": range(20)}, X, y
    cases = [
        *generate_small_grids(),
        *generate_large_grids(),
        *generate_long_tables(),
        ("all tied", tied),
    ]
    return pd.DataFrame([_compare_searches(name, case, v) for v in folds for name, case in cases])
