"""Intervals and sets on hard data: few positives, heavy tails and gross outliers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import Lasso
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.coverage import summarize_experiment
from cvc_nb import CVCSearchCV, cvc, prediction_losses, winner_risk
from cvc_nb._core.checks import Array
from cvc_nb._inference.methods import METHODS

RUNS, RESAMPLES, ROW_COUNT = 1000, 300, 600
SCORES: dict[str, Callable[[Array, Array], float]] = {
    "f1": metrics.f1_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
}


def simulate_predictions(
    rng: Generator, y: Array, scoring: str, rival: str
) -> tuple[Array, dict[str, Array]]:
    """Return `y` shuffled, and the predictions of a baseline and of `rival` for `scoring`."""
    y = rng.permutation(y)
    baseline = 2.5 * y + rng.normal(size=len(y))
    other = {
        "slightly noisier": baseline + 0.15 * rng.normal(size=len(y)),
        "misses 6% of positives": baseline - 4 * y * (rng.random(len(y)) < 0.06),
    }[rival]
    is_ranking = scoring in ("roc_auc", "average_precision")
    scores = {"baseline": baseline - 2.4, "rival": other - 2.4}
    return y, {name: expit(s) if is_ranking else 1 * (s > 0) for name, s in scores.items()}


@cache
def compute_true_difference(scoring: str, rival: str, positive_count: int) -> float:
    """Return the risk of `rival` minus the baseline's under `scoring`, on 300 times the rows."""
    labels = np.repeat(1 * (np.arange(ROW_COUNT) < positive_count), 300)
    y, predictions = simulate_predictions(np.random.default_rng(0), labels, scoring, rival)
    return SCORES[scoring](y, predictions["baseline"]) - SCORES[scoring](y, predictions["rival"])


def _check_comparison(rng: Generator, scoring: str, rival: str, positives: int) -> dict[str, float]:
    """Return whether one interval for `rival` holds, with this `scoring` and `positives`."""
    labels = 1 * (np.arange(ROW_COUNT) < positives)
    losses = prediction_losses(*simulate_predictions(rng, labels, scoring, rival), scoring=scoring)
    result = cvc(losses, n_resamples=RESAMPLES, random_state=rng)
    low, high = result.compare("baseline").loc["rival", ["low", "high"]]
    truth = compute_true_difference(scoring, rival, positives)
    return {"coverage": low <= truth <= high, "width": high - low}


def measure_few_positives() -> pd.DataFrame:
    """Coverage of `compare` on 600 rows with few positives."""
    rivals = ["slightly noisier", "misses 6% of positives"]
    grid = {"scoring": list(SCORES), "rival": rivals, "positives": [15]}
    return summarize_experiment(_check_comparison, grid, RUNS)


def simulate_prices(rng: Generator, row_count: int, sigma: float) -> tuple[Array, float]:
    """Return `row_count` centred log-normal prices with log spread `sigma`, and their variance."""
    errors = rng.lognormal(0, sigma, row_count) - np.exp(sigma**2 / 2)
    return errors, np.exp(sigma**2) * np.expm1(sigma**2)


def simulate_claims(
    rng: Generator, row_count: int, rate: float, severity: str
) -> tuple[Array, float]:
    """Return `row_count` centred claims of this `rate` and `severity`, and their variance."""
    amounts, second_moment = {  # each has mean 10
        "gamma": (rng.gamma(2, 5, row_count), 150),
        "Pareto": (20 * rng.pareto(3, row_count), 400),
    }[severity]
    errors = (rng.random(row_count) < rate) * amounts - 10 * rate
    return errors, rate * second_moment - (10 * rate) ** 2


ERRORS: dict[str, Callable[[Generator, int], tuple[Array, float]]] = {
    "normal": lambda rng, row_count: (rng.normal(size=row_count), 1),
    **{f"log-normal, sigma {s}": partial(simulate_prices, sigma=s) for s in (0.5, 0.9, 1.25, 2)},
    "gamma claims on 10% of rows": partial(simulate_claims, rate=0.1, severity="gamma"),
    "Pareto claims on 3% of rows": partial(simulate_claims, rate=0.03, severity="Pareto"),
    "Pareto claims on 50% of rows": partial(simulate_claims, rate=0.5, severity="Pareto"),
}


def _check_winner(rng: Generator, errors: str, n: int) -> dict[str, float]:
    """Return whether `winner_risk` covers the risk of three tied models of `n` such `errors`."""
    shared, variance = ERRORS[errors](rng, n)
    losses = (shared[:, None] + 0.1 * rng.normal(size=(n, 3))) ** 2
    result = winner_risk(losses, n_resamples=RESAMPLES, random_state=rng)
    is_covered = result.low <= variance + 0.01 <= result.high
    return {"coverage": is_covered, "infinite limit": np.isinf(result.high)}


def measure_heavy_tails() -> pd.DataFrame:
    """Coverage of `winner_risk` on squared errors, and how often its upper limit is infinite."""
    return summarize_experiment(_check_winner, {"errors": list(ERRORS), "n": [300]}, RUNS)


def simulate_poor_rival(rng: Generator, row_count: int, outlier: float) -> tuple[Array, Array]:
    """Return `row_count` rows of losses, with an `outlier` in the last column, and the risks."""
    spread = np.array([0, 0.5, 1.5, 1.5])
    losses = (rng.normal(size=(row_count, 1)) + spread * rng.normal(size=(row_count, 4))) ** 2
    losses[0, -1] += outlier
    return losses, 1 + spread**2


def simulate_ties(rng: Generator, row_count: int, tail: str) -> tuple[Array, Array]:
    """Return `row_count` rows of five tied candidates with this `tail`, and their risks."""
    shape = row_count, 5
    losses = {
        "log-normal": rng.lognormal(-1.125, 1.5, shape),
        "Pareto": 1.2 * rng.pareto(2.2, shape),
        "rare spikes": rng.exponential(0.5, shape) + 25 * (rng.random(shape) < 0.02),
    }[tail]
    return losses, np.ones(5)


OUTLIER_CASES: dict[str, Callable[[Generator, int], tuple[Array, Array]]] = {
    "poor rival, outlier of 1e6": partial(simulate_poor_rival, outlier=1e6),
    **{
        f"tied, {tail}": partial(simulate_ties, tail=tail)
        for tail in ("log-normal", "Pareto", "rare spikes")
    },
}


def _check_outliers(rng: Generator, case: str, n: int) -> list[dict[str, Any]]:
    """Return the test's results on `n` rows of `case`, with and without truncated copies."""
    losses, risk = OUTLIER_CASES[case](rng, n)
    default: Any = METHODS["corrected"]
    untruncated = replace(default, safeguards=replace(default.safeguards, max_outliers=0))
    rows = []
    for name, method in [("on", default), ("off", untruncated)]:
        result = cvc(losses, method=method, n_resamples=RESAMPLES)
        bounds = result.regret_bound
        rows.append(
            {
                "truncation": name,
                "coverage": result.mask[risk == risk.min()].mean(),
                "last is in the set": result.mask[-1],
                "bounds hold": (bounds >= risk - risk.min()).all(),
                "first's bound is below 1": bounds[0] < 1,
            }
        )
    return rows


def measure_outliers() -> pd.DataFrame:
    """What truncation gains against an outlier, and what it costs on heavy-tailed ties."""
    return summarize_experiment(_check_outliers, {"case": list(OUTLIER_CASES), "n": [200]}, RUNS)


def _check_simplest(rng: Generator, model: str, n: int) -> dict[str, float]:
    """Return whether `winner_risk` covers the refitted simplest `model` of a search on `n` rows."""
    X = rng.normal(size=(n + 4000, 10))
    y: Any = X[:, :4] @ [1, 0.7, 0.4, 0.2] + rng.normal(size=len(X))
    estimator: Any = Lasso()
    values: Array
    parameter, values, scoring = "alpha", np.geomspace(0.003, 1, 15), "neg_root_mean_squared_error"
    if model == "neighbours, accuracy":
        estimator, y = KNeighborsClassifier(), y > 0
        parameter, values, scoring = "n_neighbors", np.arange(1, 60, 4), "accuracy"
    search = CVCSearchCV(
        estimator,
        {parameter: values},
        scoring=scoring,
        complexity=lambda params: -params[parameter],
        progress=False,
    ).fit(X[:n], y[:n])
    name = search.confidence_set_.names[search.best_index_]
    result = winner_risk(search.losses_, candidate=name, n_resamples=RESAMPLES, random_state=rng)
    (low, high), score = result.score_interval, abs(search.score(X[n:], y[n:]))
    return {
        "coverage": low <= score <= high,
        "score minus estimate": score - result.score,
        "infinite limit": np.isinf(high),
        "not the winner": name != search.confidence_set_.best,
    }


def measure_simplest_coverage() -> pd.DataFrame:
    """Coverage of `winner_risk(candidate=)` for a refitted model's score on 4,000 new rows."""
    grid = {"model": ["lasso, RMSE", "neighbours, accuracy"], "n": [100, 300]}
    return summarize_experiment(_check_simplest, grid, 150)
