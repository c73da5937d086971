"""Coverage on scikit-learn's own fits, through the public calls. No constant was tuned on these.

The data are simulated, so that the true risk of every fit is known. The target is the candidate
whose fits have the lowest true risk, averaged over the splits.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from numpy.random import Generator
from scipy.special import expit
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from cvc_nb import (
    ConfidenceSet,
    CVCSearchCV,
    LossMatrix,
    SubsetRegression,
    all_subsets,
    cross_val_losses,
    cvc,
    simulate,
)
from cvc_nb._core.checks import Array

RUNS, N_FRESH_ROWS = 1000, 2000


class Replicate(NamedTuple):
    """One simulated loss matrix, with the name of its score and the true risks."""

    score: str
    losses: LossMatrix
    risk: Array


def simulate_regression(
    rng: Generator, model: Any, grid: dict[str, Any], coef: Sequence[float], n: int, cv: Any
) -> Iterator[Replicate]:
    """Search `grid` of `model` on `n` rows with `cv`. Slopes are `coef` standard errors."""
    X = rng.normal(size=(n + N_FRESH_ROWS, len(coef)))
    y = X @ coef / np.sqrt(n)
    y[:n] += rng.normal(size=n)  # the fresh rows have no noise, which adds 1 to every risk
    splits, fresh = list(ms.check_cv(cv).split(X[:n])), np.arange(n, len(X))
    options: dict[str, Any] = {
        "scoring": "neg_mean_squared_error",
        "refit": False,
        "progress": False,
    }
    search = CVCSearchCV(model, grid, cv=splits, **options).fit(X[:n], y[:n])
    fresh_search = CVCSearchCV(
        model, grid, cv=[(train, fresh) for train, _ in splits], **options
    ).fit(X, y)
    yield Replicate("squared", search.losses_, fresh_search.cv_results_["risk"])


class CachedClassifier(ClassifierMixin, BaseEstimator):
    """Fits once for each training set, so that three scores and the true risks share the fits."""

    def __init__(self, fit_once: Callable[[Array, Array], Any]) -> None:
        self.fit_once = fit_once

    def fit(self, X: Array, y: Array) -> "CachedClassifier":
        self.model_ = self.fit_once(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X: Array) -> Array:
        return 0.01 + 0.98 * self.model_.predict_proba(X)  # a certain mistake would cost 36

    def predict(self, X: Array) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def make_cached_classifier(model: Any, column: int | None = None) -> CachedClassifier:
    """Return `model` with cached fits, on all features or on `column` alone."""
    fits: dict[bytes, Any] = {}

    class OneFeature(NamedTuple):
        fitted: Any
        classes_: Array

        def predict_proba(self, X: Array) -> Array:
            return self.fitted.predict_proba(X[:, column, None])

    def fit_once(X: Array, y: Array) -> Any:
        if (key := X.tobytes()) not in fits:
            fitted = clone(model).fit(X if column is None else X[:, column, None], y)
            fits[key] = fitted if column is None else OneFeature(fitted, fitted.classes_)
        return fits[key]

    return CachedClassifier(fit_once)


def compute_true_risks(true_probability: Array, p: Array) -> dict[str, float]:
    """Return the expected losses of probabilities `p`, given each row's `true_probability`."""
    level = np.unique(p, return_inverse=True)[1]
    positive, negative = (
        np.bincount(level, w) / w.sum() for w in (true_probability, 1 - true_probability)
    )
    return {
        "accuracy": np.where(p > 0.5, 1 - true_probability, true_probability).mean(),
        "neg_log_loss": -(
            true_probability * np.log(p) + (1 - true_probability) * np.log(1 - p)
        ).mean(),
        "roc_auc": 1 - positive @ (negative.cumsum() - negative / 2),
    }


SCORES = {"accuracy": "0-1", "neg_log_loss": "log", "roc_auc": "AUC"}


def simulate_classification(
    rng: Generator,
    models: list[Any],
    coef: Sequence[float],
    n: int,
    cv: Any,
    one_feature_each: bool = False,
) -> Iterator[Replicate]:
    """Evaluate `models` with `cv` on `n` logistic labels with slopes `coef`, for each score.

    With `one_feature_each`, model j sees feature j alone.
    """
    X, fresh = np.split(rng.normal(size=(n + (N_FRESH_ROWS if any(coef) else 200), len(coef))), [n])
    true_probability, fresh_probability = (
        expit(2 * rows @ coef / np.sqrt(n)) for rows in (X, fresh)
    )
    y = (rng.random(n) < true_probability).astype(int)
    splits = list(ms.check_cv(cv, y, classifier=True).split(X, y))
    candidates = {
        j: make_cached_classifier(model, j if one_feature_each else None)
        for j, model in enumerate(models)
    }
    risks = [
        pd.DataFrame(
            compute_true_risks(fresh_probability, c.fit(X[t], y[t]).predict_proba(fresh)[:, 1])
            for t, _ in splits
        ).mean()
        for c in map(clone, candidates.values())
    ]
    for scoring, name in SCORES.items():
        if scoring != "roc_auc" or len(splits) < n:
            losses = cross_val_losses(candidates, X, y, scoring=scoring, cv=splits, progress=False)
            yield Replicate(name, losses, np.array([risk[scoring] for risk in risks]))


def make_subset_case(coef: Sequence[float], n: int, cv: Any) -> Any:
    """Return a regression case over all subsets, with slopes `coef`, `n` rows and `cv`."""
    grid = {"subset": all_subsets(len(coef))}
    return partial(simulate_regression, model=SubsetRegression(), grid=grid, coef=coef, n=n, cv=cv)


def make_penalty_case(
    model: Any, low: float, high: float, coef: Sequence[float], n: int, cv: Any
) -> Any:
    """Return a regression case over eight penalties of `model`, from `low` to `high`."""
    grid = {"alpha": np.geomspace(low, high, 8)}
    return partial(simulate_regression, model=model, grid=grid, coef=coef, n=n, cv=cv)


def make_classifier_case(
    models: list[Any], coef: Sequence[float], n: int, cv: Any, one_feature_each: bool = False
) -> Any:
    """Return `simulate_classification` with every argument but `rng` bound."""
    return partial(
        simulate_classification,
        models=models,
        coef=coef,
        n=n,
        cv=cv,
        one_feature_each=one_feature_each,
    )


LOGISTIC, TREE = LogisticRegression(), DecisionTreeClassifier(max_depth=4, random_state=0)
TWO_MODELS = [DummyClassifier(), LOGISTIC]
FIVE_MODELS = [
    *TWO_MODELS,
    KNeighborsClassifier(5),
    TREE,
    RandomForestClassifier(5, random_state=0),
]
REPEATED = ms.RepeatedKFold(n_splits=5, n_repeats=4, random_state=0)
CASES = {
    **{f"one slope of {c}, n=500, 10 folds": make_subset_case([c], 500, 10) for c in (0, 1, 2, 3)},
    "one slope of 0.7, n=1,000, 20 folds": make_subset_case([0.7], 1000, 20),
    "one slope of 1, n=60, 3 folds": make_subset_case([1], 60, 3),
    "one slope of 1, n=60, leave-one-out": make_subset_case([1], 60, ms.LeaveOneOut()),
    "one slope of 1, n=200, 5 folds 4 times": make_subset_case([1], 200, REPEATED),
    "one slope of 1, n=20,000, 10 folds": make_subset_case([1], 20_000, 10),
    "16 subsets, slopes of 1.3, n=500, 10 folds": make_subset_case([1.3] * 4, 500, 10),
    "8 subsets, slopes of 0, 1.5 and 3, n=100, 5 folds": make_subset_case([0, 1.5, 3], 100, 5),
    "8 close lasso penalties, n=400, 10 folds": make_penalty_case(
        Lasso(), 0.03, 0.09, [8, 4, 2] + [0] * 17, 400, 10
    ),
    "8 close ridge penalties, n=100, 20 folds": make_penalty_case(
        Ridge(), 20, 80, [1.5] * 10, 100, 20
    ),
    "five families, noise, n=200, 5 folds": make_classifier_case(FIVE_MODELS, [0] * 3, 200, 5),
    "five families, weak signal, n=300, 3 folds": make_classifier_case(
        FIVE_MODELS, [2, 1, 0], 300, 3
    ),
    "logistic and dummy, noise, n=200, 20 folds": make_classifier_case(TWO_MODELS, [0], 200, 20),
    "logistic and dummy, weak signal, n=500, 10 folds": make_classifier_case(
        TWO_MODELS, [1], 500, 10
    ),
    "logistic and dummy, weak signal, n=20,000, 5 folds": make_classifier_case(
        TWO_MODELS, [1.5], 20_000, 5
    ),
    "two logistic, noise, n=60, leave-one-out": make_classifier_case(
        [LOGISTIC] * 2, [0] * 2, 60, ms.LeaveOneOut(), True
    ),
    "six 1-NN, noise, n=200, 5 folds": make_classifier_case(
        [KNeighborsClassifier(1)] * 6, [0] * 6, 200, 5, True
    ),
    "three trees, weak signal, n=60, 10 folds": make_classifier_case(
        [TREE] * 3, [1] * 3, 60, 10, True
    ),
}


def check_intervals(result: ConfidenceSet, risk: Array) -> dict[str, bool]:
    """Return whether each interval of `result` covers, given the true `risk`. Ties may permute."""
    tolerance, order = 1e-10, list(result.names)
    ranks, comparison = result.rank_intervals().loc[order], result.compare(order[0]).loc[order]
    above, gap = risk[:, None] - risk > tolerance, risk - risk[0]
    return {
        "regret bounds": (result.regret_bound >= risk - risk.min() - tolerance).all(),
        "baseline": (
            (comparison["low"] <= gap + tolerance) & (gap - tolerance <= comparison["high"])
        ).all(),
        "ranks": (
            (ranks["low"] <= 1 + above.sum(1)) & (ranks["high"] >= len(risk) - above.sum(0))
        ).all(),
    }


def draw_replicates(rng: Generator, case: str) -> list[Replicate]:
    """Return one replicate of `case` for each of its scores."""
    no_validation = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with no_validation, warnings.catch_warnings(action="ignore"):
        return list(CASES[case](rng))


def check_replicates(rng: Generator, replicates: list[Replicate]) -> Iterator[dict[str, Any]]:
    """Yield, for each of `replicates`, whether each method's set and intervals cover."""
    for score, losses, risk in replicates:
        best = rng.choice(np.flatnonzero(risk <= risk.min() + 1e-10))
        # Another tool gives losses and folds, and no probe. Averaged repeats have no folds.
        folds = np.arange(len(losses.values)) % 5 if losses.folds is None else losses.folds
        result, without_probe = (
            cvc(losses, random_state=rng),
            cvc(losses.values, folds, random_state=rng),
        )
        regret = risk - risk.min() - 1e-10
        is_leave_one_out = folds.max() + 1 == len(folds)  # the paper's test has no variance left
        gaussian_covers = np.nan if is_leave_one_out else cvc(losses, method="gaussian").mask[best]
        yield {
            "loss": score,
            "set": result.mask[best],
            **check_intervals(result, risk),
            "set, no probe": without_probe.mask[best],
            "bounds, no probe": (without_probe.regret_bound >= regret).all(),
            "softmin": cvc(losses, method="softmin", random_state=rng).mask[best],
            "paper's test": float(gaussian_covers),
            "pooled": result.n_units < result.n_rows,
        }


def _run_case(rng: Generator, case: str) -> Iterator[dict[str, Any]]:
    """Simulate `case` once, and yield its coverage records."""
    return check_replicates(rng, draw_replicates(rng, case))


def run() -> pd.DataFrame:
    """Return the mean coverage for each case and loss."""
    records = simulate(_run_case, {"case": list(CASES)}, replicates=RUNS, seed=2027, n_jobs=-1)
    return records.drop(columns="run").groupby(["case", "loss"], sort=False).mean().reset_index()
