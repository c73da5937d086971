"""The objects in `frozen/`, and the script that pickled them at each released commit.

To freeze a release, check its commit out in another directory, install the lowest supported
versions of the dependencies (newer ones open their pickles, but not the reverse), and run

    PYTHONPATH=<that directory> python tests/pickled_cases.py <commit>

The frozen pickles refer to this module's functions by name, so those names are fixed.
"""

import gzip
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import fbeta_score, get_scorer_names, make_scorer, mean_pinball_loss
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvc_nb
from cvc_nb import CVCSearchCV, RowLoss, SubsetRegression, cross_val_losses, cvc

FROZEN_DIRECTORY = Path(__file__).parent / "frozen"
RNG = np.random.RandomState(0)  # whose numbers are the same in every version of NumPy
X = RNG.normal(size=(40, 2))
Y = np.exp(0.5 * X[:, 0] + 0.3 * RNG.normal(size=40))
LABEL = (X[:, 0] + RNG.normal(size=40) > 0).astype(int)
GROUPS = np.arange(40) // 2
LOSSES = RNG.exponential(size=(40, 4)) + np.array([0, 0.1, 0.3, 2])
CLOSE = LOSSES[:, :1] + 1e-9 * RNG.normal(size=(40, 2))  # columns that differ only in late digits
WIDE = RNG.exponential(size=(8, 12))
RIDGES = {"weak": Ridge(0.1), "strong": Ridge(100), "broken": Ridge(-1)}


def absolute(y, predicted):
    return abs(y - predicted)


def missed(y, probabilities):
    return 1 - probabilities[np.arange(len(y)), y]


def make_ridge_search(**options):
    return CVCSearchCV(Ridge(), {"alpha": [0.1, 10, 1000]}, **options)


def make_logistic_search(scoring):
    return CVCSearchCV(LogisticRegression(), {"C": [0.01, 1]}, scoring=scoring, cv=3)


def iter_searches():
    """Each unfitted search, with its target."""
    for name in (
        "neg_root_mean_squared_error",
        "d2_absolute_error_score",
        "neg_mean_gamma_deviance",
    ):
        yield name, make_ridge_search(scoring=name).set_params(param_grid={"alpha": [50, 1000]}), Y
    for name in ("f1", "roc_auc", "balanced_accuracy", "neg_log_loss", "neg_brier_score"):
        yield name, make_logistic_search(name), LABEL
    yield "r2", make_ridge_search(complexity="-alpha"), Y
    yield "two outputs", make_ridge_search(), np.c_[Y, 10 * X[:, 1] + Y]
    yield "accuracy", make_logistic_search(None), np.array(["no", "yes"])[LABEL]
    yield (
        "three classes",
        make_logistic_search("neg_log_loss"),
        np.array([*"abc"])[np.arange(40) % 3],
    )
    neighbours = CVCSearchCV(KNeighborsClassifier(algorithm="brute"), {"n_neighbors": [1, 5]})
    yield "two labels", neighbours, np.c_[LABEL, Y > 1]
    pipeline = make_pipeline(StandardScaler(), Ridge())
    grid = {"ridge__alpha": [1, 100], "standardscaler__with_mean": [True, False]}
    yield "pipeline", CVCSearchCV(pipeline, grid, n_iter=3, return_train_score=True), Y
    # Newer versions of scikit-learn cannot open this model once it is fitted.
    yield "d2", CVCSearchCV(PoissonRegressor(), {"alpha": [0.1, 10]}, refit=False), Y
    yield "function", make_ridge_search(scoring=absolute, method="gaussian"), Y
    yield "RowLoss", make_logistic_search(RowLoss(missed, "predict_proba")), LABEL
    yield "forward", make_ridge_search(cv=TimeSeriesSplit(4), refit=False), Y
    yield "subsets", CVCSearchCV(SubsetRegression(), {"subset": cvc_nb.all_subsets(2)}), Y
    kmeans = KMeans(n_init=1, random_state=0)
    yield "kmeans", CVCSearchCV(kmeans, {"n_clusters": [1, 2]}, scoring=cvc_nb.kmeans_loss), None
    yield "mixture", CVCSearchCV(GaussianMixture(random_state=0), {"n_components": [1, 2]}), None
    yield "kernel", CVCSearchCV(KernelDensity(), {"bandwidth": [0.3, 1]}), None


def iter_cases():
    """Each object by name, with the target that it was fitted to."""
    yield "set", cvc(np.c_[LOSSES, LOSSES[:, 0], np.full(40, np.inf)], np.arange(40) % 5), None
    yield "gaussian", cvc(LOSSES, np.arange(40) % 5, method="gaussian", screen=False), None
    yield "groups", cvc(LOSSES, groups=GROUPS, sample_weight=Y, alpha=0.2), None
    yield "blocks", cvc(-LOSSES, block_size=4, greater_is_better=True), None
    yield "close", cvc(np.c_[LOSSES, CLOSE]), None
    yield "wide", cvc(WIDE), None
    yield "matrix", cross_val_losses(RIDGES, X, Y, groups=GROUPS), None
    yield "repeated", cross_val_losses(RIDGES, X, Y, cv=RepeatedKFold(random_state=0)), None
    yield "winner", cvc_nb.winner_risk(LOSSES), None
    yield "unfitted", make_ridge_search(scoring=cvc_nb.kmeans_loss), None
    yield "grouped search", make_ridge_search().fit(X, Y, groups=GROUPS), Y
    for name, search, y in iter_searches():
        yield name, search.fit(X, y), y


def score_squared_accuracy(estimator, X, y):
    return np.mean(estimator.predict(X) == y) ** 2


def compute_cubic_error(y_true, y_pred):
    return np.mean(abs(y_true - y_pred) ** 3) ** (1 / 3)


class CustomScoreRidge(Ridge):
    def score(self, X, y):
        return -compute_cubic_error(y, self.predict(X))


class SearchSubclass(CVCSearchCV):
    pass


def iter_later_cases():
    """The kinds of object that commit 077accd could not make, as in `iter_cases`."""
    scorings = {name: name for name in get_scorer_names()}
    scorings |= {"fbeta": make_scorer(fbeta_score, beta=2), "callable": score_squared_accuracy}
    for name, scoring in scorings.items():
        with suppress(ValueError):  # a score that is refused, or needs another kind of y
            yield f"scoring {name}", make_logistic_search(scoring).fit(X, LABEL + 1), LABEL + 1
    for name, options in {
        "pinball": {"scoring": make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)},
        "jackknife": {"scoring": make_scorer(compute_cubic_error, greater_is_better=False)},
        "multimetric": {"scoring": {"r2": "r2", "absolute": absolute}, "refit": "absolute"},
        "softmin": {"method": "softmin"},
    }.items():
        yield name, make_ridge_search(**options).fit(X, Y), Y
    yield "custom score", CVCSearchCV(CustomScoreRidge(), {"alpha": [1, 100]}).fit(X, Y), Y
    yield "subclass", SearchSubclass(Ridge(), {"alpha": [1, 100]}, scoring=absolute).fit(X, Y), Y
    race = CVCSearchCV(KernelRidge(), {"alpha": [0.01, 0.1, 1e3, 1e4]}, race=True)
    X_long = RNG.normal(size=(300, 2))
    race.fit(X_long, X_long @ [3, 1] + RNG.normal(size=300))
    assert race.confidence_set_.dropped
    yield "race", race, Y
    yield "race frame", race.losses_.to_frame(), None
    frame = cross_val_losses(RIDGES, X, Y, groups=GROUPS).to_frame()
    yield "frame", frame, None
    yield "edited frame", frame.iloc[10:, :2].rename(columns=str.upper), None
    yield "time", cvc(LOSSES, time=np.arange(40) // 2), None
    yield "summary", race.summary(), None
    yield "dropped", race.confidence_set_.dropped, None


def read_results(instance, y):
    """What an object says, as plain values."""
    if isinstance(instance, cvc_nb.ConfidenceSet):
        columns = ("pvalues", "mask", "risk", "gap", "gap_se", "regret_bound")
        return {column: getattr(instance, column).tolist() for column in columns}
    if isinstance(instance, pd.DataFrame):
        return {"values": instance.to_numpy().tolist()}
    if isinstance(instance, cvc_nb.WinnerRisk):
        return {"interval": [instance.low, instance.estimate, instance.high]}
    if isinstance(instance, cvc_nb.LossMatrix):
        return {"values": instance.values.tolist()}
    results = (
        read_results(instance.confidence_set_, y) if hasattr(instance, "confidence_set_") else {}
    )
    return results | (
        {"score": instance.score(X, y)} if hasattr(instance, "best_estimator_") else {}
    )


def main(commit):
    stored, directory = {}, FROZEN_DIRECTORY / commit
    for name, instance, y in [*iter_cases(), *([] if commit == "077accd" else iter_later_cases())]:
        unread = pickle.dumps(instance)  # before reading it fills any cache
        stored[name] = unread, y, read_results(instance, y)
    directory.mkdir(exist_ok=True)
    (directory / "all.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))
    search = pickle.loads(stored["r2"][0])
    repr(search.summary())
    (directory / "search.pickle").write_bytes(pickle.dumps(search))
    joblib.dump(search, directory / "search.joblib")


if __name__ == "__main__":
    import pickled_cases  # so that the functions above are stored under an importable name

    pickled_cases.main(sys.argv[1])
