"""Coverage and speed with scores that are not a mean over rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import cohen_kappa_score, f1_score, fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measure import measure_seconds
from cvc_nb import CVCSearchCV, cvc, prediction_losses, simulate, summarize, vfold_cvc
from cvc_nb._core.checks import Array
from cvc_nb._scoring.scoring import make_row_scorer

N_ROWS = 300
CLASS_PROPORTIONS = {"10% positives": [0.9, 0.1], "five classes": [0.35, 0.25, 0.2, 0.1, 0.1]}
SCORES = {
    "10% positives": [
        "average_precision",
        "f1_macro",
        "precision",
        "recall",
        "matthews_corrcoef",
        "roc_auc",
    ],
    "five classes": [
        "average_precision",
        "f1_macro",
        "precision_macro",
        "recall_macro",
        "matthews_corrcoef",
        "roc_auc_ovr",
        "roc_auc_ovo",
    ],
}


def _draw_labels(rng: Generator, task: str, n: int) -> Array:
    """Return `n` labels in the exact proportions of `task`, so every fold has every class."""
    proportions = np.array(CLASS_PROPORTIONS[task])
    return rng.permutation(
        np.repeat(np.arange(len(proportions)), (proportions * n).round().astype(int))
    )


def _encode_one_hot(y: Array) -> Array:
    """Return one indicator column for each class of `y`."""
    return np.eye(y.max() + 1)[y]


def _summarize_experiment(
    experiment: Callable[..., Any], grid: dict[str, Any], runs: int
) -> pd.DataFrame:
    """Return the mean results of `runs` runs of `experiment` at each point of `grid`."""
    records = simulate(experiment, grid, replicates=runs, seed=2020, n_jobs=-1)
    return summarize(records).reset_index()


def _compute_kappa(y: Array, p: Array) -> float:
    """Return Cohen's kappa of `y` and `p`. As a custom metric it gets the binned jackknife."""
    k = max(y.max(), p.max()) + 1
    expected_agreement = np.bincount(y, minlength=k) @ np.bincount(p, minlength=k) / len(y) ** 2
    return float(((y == p).mean() - expected_agreement) / (1 - expected_agreement))


def _simulate_classifiers(rng: Generator, task: str, candidates: int) -> tuple[Array, Array, Array]:
    """Return y, the probabilities of `candidates` tied classifiers on `task`, and folds."""
    y, folds = _draw_labels(rng, task, N_ROWS), np.empty(N_ROWS, dtype=int)
    for fold_index, (_, test) in enumerate(StratifiedKFold(5).split(y, y)):
        folds[test] = fold_index
    logits = 1.5 * (1.5 * _encode_one_hot(y) + rng.normal(size=(candidates, N_ROWS, y.max() + 1)))
    return y, softmax(logits + np.log(CLASS_PROPORTIONS[task]), axis=-1), folds


def _check_fixed_rules(rng: Generator, task: str, candidates: int) -> list[dict[str, Any]]:
    """Return, for each score of `task`, whether the first of `candidates` is in the set."""
    scores: dict[str, Any]
    if task == "numbers":
        y, folds = rng.normal(size=N_ROWS), np.arange(N_ROWS) % 5
        predictions = y + rng.normal(size=N_ROWS) + 0.5 * rng.normal(size=(candidates, N_ROWS))
        scores = {name: name for name in ("neg_median_absolute_error", "explained_variance")}
    else:
        y, predictions, folds = _simulate_classifiers(rng, task, candidates)
        scores = {name: name for name in [*SCORES[task], "adjusted_rand_score"]}
        scores["kappa, in bins"] = make_scorer(_compute_kappa)
    records = []
    for name, scoring in scores.items():
        losses = prediction_losses(y, dict(enumerate(predictions)), scoring=scoring, folds=folds)
        # Nothing was fitted. The variance correction would hide a fault in the pseudo-values.
        result = cvc(replace(losses, cross_fitted=False), random_state=rng)
        records.append({"score": name, "kept": result.mask[0]})
    return records


def measure_fixed_rules(runs: int = 500) -> pd.DataFrame:
    """Return the fraction of `runs` that keep the first of five tied rules, on 300 rows."""
    return _summarize_experiment(
        partial(_check_fixed_rules, candidates=5), {"task": [*CLASS_PROPORTIONS, "numbers"]}, runs
    )


class Centroids(ClassifierMixin, BaseEstimator):
    """Linear discriminants on some columns. `prior` is the power of the classes' shares."""

    def __init__(self, columns: tuple[int, ...] = (0,), prior: float = 1.0) -> None:
        self.columns, self.prior = columns, prior

    def fit(self, X: Array, y: Array) -> "Centroids":
        self.classes_, counts = np.unique(y, return_counts=True)
        self.means_ = np.array([X[y == k][:, self.columns].mean(axis=0) for k in self.classes_])
        self.offset_ = self.prior * np.log(counts) - (self.means_**2).sum(axis=1) / 2
        return self

    def predict_proba(self, X: Array) -> Array:
        return np.asarray(softmax(X[:, self.columns] @ self.means_.T + self.offset_, axis=1))

    def predict(self, X: Array) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def _draw_data(rng: Generator, task: str, n: int) -> tuple[Array, Array]:
    """Return X and y with `n` rows for `task`. X has three blocks of equally useful columns."""
    y = _draw_labels(rng, task, n)
    signal = np.tile(_encode_one_hot(y), 3)
    return 1.3 * signal + rng.normal(size=signal.shape), y


def _check_fitted_models(rng: Generator, task: str) -> list[dict[str, Any]]:
    """Return, for each score of `task`, the set's size and whether it contains the best."""
    (X, y), (X_new, y_new) = _draw_data(rng, task, N_ROWS), _draw_data(rng, task, 5000)
    blocks = np.arange(X.shape[1]).reshape(3, -1)
    models = {
        (block, prior): Centroids(tuple(blocks[block]), prior)
        for block in range(3)
        for prior in (1.0, 0.6)
    }
    splits = list(StratifiedKFold(5).split(X, y))
    fits = [Centroids(**m.get_params()).fit(X[t], y[t]) for m in models.values() for t, _ in splits]
    probabilities = np.array([fit.predict_proba(X_new) for fit in fits])
    records = []
    for name in SCORES[task]:
        scorer = make_row_scorer(name, fits, y)
        responses = (
            probabilities.argmax(axis=-1) if scorer.responses == ("predict",) else probabilities
        )
        true_risk = scorer.score(y_new, responses, None).reshape(len(models), -1).mean(axis=1)
        result = vfold_cvc(models, X, y, cv=splits, scoring=name, random_state=rng)
        records.append(
            {"score": name, "kept": result.mask[true_risk.argmax()], "set size": len(result)}
        )
    return records


def measure_fitted_models(runs: int = 150) -> pd.DataFrame:
    """Return the fraction of `runs` that keep the candidate that is best on 5,000 new rows."""
    return _summarize_experiment(_check_fitted_models, {"task": list(CLASS_PROPORTIONS)}, runs)


def _score_macro_f1(model: Any, X: Array, y: Array) -> float:
    """Return the macro F1 of `model` on `X` and `y`."""
    return float(f1_score(y, model.predict(X), average="macro"))


def measure_speed(rows: int = 1000, rounds: int = 3) -> pd.DataFrame:
    """Return search time over GridSearchCV's, with no fast path, on `rows` rows in `rounds`."""
    X, y = make_classification(rows, weights=[0.8], random_state=0)
    scores = {
        **{
            name: name
            for name in ("average_precision", "f1_macro", "matthews_corrcoef", "roc_auc_ovo")
        },
        "make_scorer(fbeta_score)": make_scorer(fbeta_score, beta=2),
        "make_scorer(cohen_kappa_score)": make_scorer(cohen_kappa_score),
        "a function that calls f1_score, in bins": _score_macro_f1,
        "make_scorer of a NumPy function, in bins": make_scorer(_compute_kappa),
    }
    models = {
        "tree": (DecisionTreeClassifier(random_state=0), [1, 2, 5, 10, 20, 50]),
        "forest": (RandomForestClassifier(50, random_state=0), [1, 10]),
    }
    records = []
    for label, (model, leaves) in models.items():
        for name, scoring in scores.items():
            searches = (
                search_class(model, {"min_samples_leaf": leaves}, scoring=scoring)
                for search_class in (CVCSearchCV, GridSearchCV)
            )
            with warnings.catch_warnings(action="ignore"):
                cvc_seconds, peer_seconds = measure_seconds(
                    *(partial(s.fit, X, y) for s in searches), rounds=rounds
                )
            records.append(
                {
                    "model": label,
                    "score": name,
                    "GridSearchCV, s": peer_seconds,
                    "ratio": cvc_seconds / peer_seconds,
                }
            )
    return pd.DataFrame(records)
