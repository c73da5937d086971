"""A whole `CVCSearchCV`, set and refit included, against its peer on the same splits."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from mlxtend.feature_selection import ExhaustiveFeatureSelector
from sklearn import datasets, ensemble, linear_model
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import shuffle
from xgboost import XGBClassifier

from benchmarks.measure import measure_seconds
from cvc_nb import CVCSearchCV, SubsetRegression, all_subsets

CV = KFold(5, shuffle=True, random_state=0)


class Case(NamedTuple):
    """One search to time: an estimator, its grid and its data."""

    name: str
    estimator: Any
    grid: Any
    data: Any
    peer: Any = None  # GridSearchCV unless given
    n_jobs: int | None = None
    race: bool = False


def make_regression(n_rows: int, n_features: int) -> Any:
    """Return regression X and y with `n_rows` and `n_features`."""
    return datasets.make_regression(n_rows, n_features, noise=50, random_state=n_rows)


def make_classification(n_rows: int, n_features: int) -> Any:
    """Return classification X and y with `n_rows` and `n_features`."""
    return datasets.make_classification(n_rows, n_features, n_informative=8, random_state=n_rows)


def generate_cases() -> Iterator[Case]:
    """Yield every search to time."""
    tall, wide, diabetes = (
        make_regression(4000, 80),
        make_regression(200, 400),
        datasets.load_diabetes(return_X_y=True),
    )
    digits, classes = datasets.load_digits(return_X_y=True), make_classification(2000, 20)
    lasso, ridge = linear_model.Lasso(), linear_model.Ridge()
    l1, l2 = {"alpha": np.geomspace(0.03, 30, 50)}, {"alpha": np.geomspace(0.01, 1e4, 50)}
    penalties = "50 penalties"
    yield Case(f"lasso, {penalties}", lasso, l1, tall)
    yield Case(
        f"lasso, {penalties}", lasso, l1, tall, linear_model.LassoCV(alphas=l1["alpha"], cv=CV)
    )
    yield Case(f"elastic net, {penalties}", linear_model.ElasticNet(), l1, tall)
    for kind, alphas in [("usual", np.geomspace(1, 100, 50)), ("weak", l1["alpha"])]:
        for peer in (None, linear_model.LassoCV(alphas=alphas, cv=CV)):
            yield Case(f"lasso, 50 {kind} penalties", lasso, {"alpha": alphas}, wide, peer)
    yield Case(f"lasso, {penalties}", lasso, {"alpha": l1["alpha"] / 10}, diabetes)
    for data in (tall, wide, diabetes):
        yield Case(f"ridge, {penalties}", ridge, l2, data)
    scaled = make_pipeline(StandardScaler(), ridge)
    yield Case(f"scaler and ridge, {penalties}", scaled, {"ridge__alpha": l2["alpha"]}, tall)
    neighbor_grid = {"n_neighbors": range(1, 31)}
    yield Case("neighbours, k = 1..30", KNeighborsClassifier(), neighbor_grid, classes)
    yield Case(
        "neighbours, k = 1..30, tied distances", KNeighborsClassifier(), neighbor_grid, digits
    )
    sizes = {"n_estimators": range(10, 101, 10)}
    yield Case(
        "boosting, 10 sizes", ensemble.GradientBoostingRegressor(random_state=0), sizes, diabetes
    )
    yield Case("forest, 10 sizes", ensemble.RandomForestRegressor(random_state=0), sizes, diabetes)
    exhaustive = ExhaustiveFeatureSelector(
        linear_model.LinearRegression(), max_features=10, scoring="r2", cv=CV, print_progress=False
    )
    subsets = partial(
        Case,
        estimator=SubsetRegression(),
        grid={"subset": all_subsets(10)},
        peer=exhaustive,
    )
    sparse_data = datasets.make_regression(500, 10, n_informative=5, noise=30, random_state=3)
    yield subsets("all subsets, five features matter", data=sparse_data)
    yield subsets("all subsets, diabetes", data=diabetes)
    steps = make_pipeline(StandardScaler(), PCA(20), SVC())
    yield Case(
        "scaler, PCA and SVM, 6 values of C", steps, {"svc__C": np.logspace(-1, 4, 6)}, digits
    )
    logistic_grid = {"C": np.geomspace(1e-3, 100, 20)}
    yield Case("logistic, 20 penalties", linear_model.LogisticRegression(), logistic_grid, classes)
    tree, depths = DecisionTreeRegressor(random_state=0), {"max_depth": range(1, 11)}
    yield Case("tree, 10 depths", tree, depths, diabetes)
    yield Case("SVM, 6 values of C", SVC(), {"C": np.logspace(-1, 2, 6)}, classes)
    yield Case(
        "SVM, 6 values of C, n_jobs=2", SVC(), {"C": np.logspace(-1, 2, 6)}, classes, n_jobs=2
    )
    yield Case(f"lasso, {penalties}, n_jobs=2", lasso, l1, tall, n_jobs=2)
    yield from generate_booster_cases()
    yield from generate_kernel_cases()


def generate_booster_cases() -> Iterator[Case]:
    """Yield the XGBoost and LightGBM searches."""
    sizes = {"n_estimators": range(10, 101, 10)}
    product_grid = {**sizes, "learning_rate": [0.01, 0.05, 0.25], "max_depth": [1, 3, 6]}
    models = {"XGBoost": XGBClassifier(n_jobs=1), "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1)}
    tables = make_classification(2000, 20), make_classification(20_000, 20)
    for (name, model), data in product(models.items(), tables):
        yield Case(f"{name}, 10 sizes", model, sizes, data)
        yield Case(f"{name}, 10 sizes x 3 rates x 3 depths", model, product_grid, data, race=True)


def generate_kernel_cases() -> Iterator[Case]:
    """Yield the searches over C and gamma of a support vector machine."""
    grid = {"C": [0.1, 1, 10, 100], "gamma": [1e-4, 1e-3, 1e-2, 1e-1]}
    X, y = make_regression(2000, 200)
    for model, data in [(SVC(), make_classification(2000, 200)), (SVR(), (X, scale(y)))]:
        case = Case(f"{type(model).__name__}, 4 values of C x 4 of gamma", model, grid, data)
        yield case
        yield case._replace(race=True)
    blobs = datasets.make_blobs(2000, 200, centers=2, random_state=0)
    small_grid = {"C": [1, 10, 100], "gamma": [1e-5, 1e-4]}
    yield Case("SVC, 6 candidates with few support vectors", SVC(), small_grid, blobs)


def measure_variants(*variants: Case) -> Sequence[dict[str, Any]]:
    """Time `variants`, which differ only in `race`, against one run of their peer."""
    first = variants[0]
    shared = {"cv": CV, "n_jobs": first.n_jobs}
    searches = [
        CVCSearchCV(first.estimator, first.grid, **shared, race=case.race, progress=False)
        for case in variants
    ]
    peer = first.peer or GridSearchCV(first.estimator, first.grid, **shared)
    with warnings.catch_warnings(action="ignore"):
        if first.n_jobs:  # both sides use the same workers, so neither should pay to start them
            searches[0].fit(*first.data)
        *times, peer_seconds = measure_seconds(
            *(partial(search.fit, *first.data) for search in [*searches, peer])
        )
    return [
        {
            "search": case.name + ", racing" * case.race,
            "data": "{:,} x {}".format(*case.data[0].shape),
            "peer": type(peer).__name__,
            "ours (s)": cvc_seconds,
            "peer (s)": peer_seconds,
            "speed-up": peer_seconds / cvc_seconds,
        }
        for case, cvc_seconds in zip(variants, times, strict=True)
    ]


def run() -> pd.DataFrame:
    """Return the time of each search and of its peer."""
    groups = groupby(list(generate_cases()), lambda case: (case.name, id(case.data), id(case.peer)))
    return pd.DataFrame([row for _, variants in groups for row in measure_variants(*variants)])


def measure_logistic_warm_starts() -> pd.DataFrame:
    """Return the speed-up and the error of warm starts in logistic regression."""

    def predict_probabilities(X: Any, y: Any, warm_start: bool) -> Any:
        model, n = linear_model.LogisticRegression(warm_start=warm_start), len(X) * 4 // 5
        fits = (model.set_params(C=C).fit(X[:n], y[:n]) for C in np.geomspace(1e-3, 100, 20))
        return np.array([fit.predict_proba(X[n:]) for fit in fits])

    rows = []
    for name in ("wine", "breast_cancer", "digits"):
        X, y = shuffle(*getattr(datasets, f"load_{name}")(return_X_y=True), random_state=0)
        cold, warm = (partial(predict_probabilities, scale(X), y, start) for start in (False, True))
        cold_seconds, warm_seconds = measure_seconds(cold, warm)
        speed_up, change = cold_seconds / warm_seconds, abs(cold() - warm()).max()
        rows.append({"data": name, "speed-up": speed_up, "largest change in a probability": change})
    return pd.DataFrame(rows)
