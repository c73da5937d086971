"""Whether a model fitted to noise beats the majority dummy, for several splitters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier

from cvc_nb import vfold_cvc


class NearestMean(ClassifierMixin, BaseEstimator):
    """Predicts the class with the nearer mean, plus `prior_weight` times the log of the odds."""

    def __init__(self, prior_weight: float = 0.0) -> None:
        self.prior_weight = prior_weight

    def fit(self, X: Any, y: Any) -> "NearestMean":
        first, second = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        self.classes_, self.coef_ = np.arange(2), second - first
        log_odds = np.log(y.mean() / (1 - y.mean()))
        self.intercept_ = self.prior_weight * log_odds - self.coef_ @ (first + second) / 2
        return self

    def predict(self, X: Any) -> Any:
        return (X @ self.coef_ + self.intercept_ > 0).astype(int)


def generate_designs(rng: np.random.Generator) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield the name, `y`, `groups` and `cv` of each design, drawn with `rng`."""
    balanced, groups = rng.permutation(200) % 2, np.arange(200) // 10
    yield "leave-one-out, 40 balanced rows", rng.permutation(40) % 2, None, ms.LeaveOneOut()
    yield "leave-one-out, 41 coin flips", rng.integers(2, size=41), None, ms.LeaveOneOut()
    yield "leave-one-group-out, one class per group", groups % 2, groups, ms.LeaveOneGroupOut()
    yield "leave-one-group-out, mixed groups", balanced, groups, ms.LeaveOneGroupOut()
    yield "5 unstratified folds", balanced, None, ms.KFold(5)
    yield "10 unstratified folds", balanced, None, ms.KFold(10)
    yield "5 stratified folds", balanced, None, 5
    yield "5 stratified folds, one class per group", groups % 2, groups, 5


def _simulate(baseline: Any, X: Any, y: Any, groups: Any, cv: Any) -> tuple[bool, bool]:
    """Return whether the comparison with `baseline` is refused, and whether it excludes it."""
    candidates = {"baseline": baseline, "noise": NearestMean()}
    try:
        result = vfold_cvc(candidates, X, y, groups=groups, cv=cv, progress=False)
    except ValueError as error:
        if "majority class" not in str(error):
            raise
        return True, False
    return False, "baseline" not in result


def run(runs: int = 1000) -> pd.DataFrame:
    """The fractions of `runs` that are refused, and that wrongly exclude the baseline.

    The features are noise, so both candidates have accuracy 0.5 on new rows. One baseline is the
    dummy. The other follows the majority class too, but is not recognisable before it is fitted.
    """
    baselines, rows = {"dummy": DummyClassifier(), "strong prior": NearestMean(1000)}, []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        for design, y, groups, cv in generate_designs(rng):
            X = rng.normal(size=(len(y), 4))
            for name, baseline in baselines.items():
                rows.append((design, name, runs, *_simulate(baseline, X, y, groups, cv)))
    table = pd.DataFrame(rows, columns=["design", "baseline", "runs", "refused", "wrong"])
    return table.groupby(["design", "baseline", "runs"], sort=False).mean().reset_index()
