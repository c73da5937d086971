"""CVCSearchCV as a stand-in for GridSearchCV."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import CV, GROUPS, WEIGHT, XC, Y3, YC, X, Y, assert_drop_in
from scipy import sparse, stats
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from cvc_nb import CVCSearchCV, SubsetRegression, cross_val_losses, cvc, split_cvc, vfold_cvc

ALPHAS = {"alpha": [30, 0.1, 3]}
CS = {"C": [0.01, 1]}
TREE = DecisionTreeRegressor(random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(91)[::-1]).assign(
    kind=Y3.astype(str)
)
TEXTS = [
    f"{'good' if y else 'bad'} w{i % 7} w{i % 5}" if i % 4 else "so so" for i, y in enumerate(YC)
]
ENCODE = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
SWAP = Pipeline([("scale", StandardScaler()), ("model", Ridge())])

CASES = {
    "lists": (Ridge(), ALPHAS, X.tolist(), Y.tolist()),
    "frame": (
        make_pipeline(ENCODE, Ridge()),
        {"ridge__alpha": [1, 9]},
        FRAME,
        pd.Series(Y, FRAME.index),
    ),
    "polars": (Ridge(), ALPHAS, pl.DataFrame(X), pl.Series(Y)),
    "sparse": (Lasso(), ALPHAS, sparse.coo_matrix(X), Y),
    "text": (
        make_pipeline(TfidfVectorizer(), MultinomialNB()),
        {"multinomialnb__alpha": [1, 50]},
        TEXTS,
        YC,
    ),
    "kernel": (SVC(kernel="precomputed"), CS, XC @ XC.T, YC),
    "kernel in the grid": (SVC(), {"kernel": ["precomputed"], **CS}, XC @ XC.T, YC),
    "distances": (
        KNeighborsClassifier(metric="precomputed"),
        {"n_neighbors": [1, 7]},
        ((XC[:, None] - XC) ** 2).sum(2),
        YC,
    ),
    "text labels": (LogisticRegression(), CS, XC, pd.Series(np.array(["x", "b", "m"])[Y3])),
    "categorical labels": (LogisticRegression(), CS, XC, pd.Series(Y3).astype("category")),
    "outputs": (Ridge(), ALPHAS, X, np.column_stack([Y, XC[:, 0]])),
    "column y": (Ridge(), ALPHAS, X, Y[:, None]),
    "multilabel": (
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [1, None]},
        XC,
        np.column_stack([YC, Y3 > 0]),
    ),
    "grids": (
        SWAP,
        [
            {"model__alpha": [1, 5], "scale": ["passthrough", PCA(2)]},
            {"model": [TREE], "model__max_depth": [1, 3]},
        ],
        X,
        Y,
    ),
    "target encoding": (
        make_pipeline(TargetEncoder(), Ridge()),
        {"targetencoder__cv": [2], "targetencoder__shuffle": [False], "ridge__alpha": [1, 9]},
        GROUPS[:, None],
        Y,
    ),
    "mixture": (GaussianMixture(random_state=0), {"n_components": [1, 2]}, XC, None),
    "kernel density": (KernelDensity(), {"bandwidth": [0.5, 2]}, XC, None),
    "no parameters": (Ridge(), {}, X, Y),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("case", CASES)
def test_drop_in(case):
    *_, data, y = CASES[case]
    cvc_search, grid_search = assert_drop_in(*CASES[case], return_train_score=True)
    for name in ("predict", "predict_proba", "decision_function", "score_samples", "transform"):
        assert hasattr(cvc_search, name) == hasattr(grid_search, name)
        if hasattr(cvc_search, name):
            np.testing.assert_array_equal(
                getattr(cvc_search, name)(data), getattr(grid_search, name)(data)
            )
    for name in ("classes_", "n_features_in_", "feature_names_in_", "n_splits_"):
        np.testing.assert_array_equal(
            getattr(cvc_search, name, None), getattr(grid_search, name, None)
        )
    assert cvc_search.score(data, y) == pytest.approx(grid_search.score(data, y))
    assert (
        cvc_search.summary().table.columns[0] == f"highest {cvc_search.confidence_set_.metric.name}"
    )
    cvc_search.plot().figure.canvas.draw()


def test_transform_goes_to_the_refitted_model():
    cvc_search, grid_search = assert_drop_in(PCA(), {"n_components": [1, 3]}, XC[:, :4], None)
    np.testing.assert_allclose(cvc_search.transform(XC[:, :4]), grid_search.transform(XC[:, :4]))


def test_sampled_parameters():
    space = {"alpha": stats.loguniform(0.1, 100)}
    grid_search = ms.RandomizedSearchCV(Ridge(), space, n_iter=6, cv=CV, random_state=3).fit(X, Y)
    for grid, n_iter in [(space, 6), (ms.ParameterSampler(space, 6, random_state=3), None)]:
        cvc_search = CVCSearchCV(Ridge(), grid, n_iter=n_iter, cv=CV, random_state=3).fit(X, Y)
        assert cvc_search.cv_results_["params"] == grid_search.cv_results_["params"]
        assert cvc_search.best_params_ == grid_search.best_params_
    for state in (int, np.random.RandomState):
        cvc_search, grid_search = (
            kind(Ridge(), param_distributions=space, random_state=state(3)).fit(X, Y)
            for kind in (CVCSearchCV, ms.RandomizedSearchCV)
        )
        assert cvc_search.cv_results_["params"] == grid_search.cv_results_["params"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "grid"), [(Ridge(), ALPHAS), (LogisticRegression(), CS)])
def test_passes_the_estimator_checks_that_gridsearchcv_passes(estimator, grid):
    cvc_search, grid_search = (
        check_estimator(kind(estimator, grid, cv=2, error_score="raise"), on_fail=None)
        for kind in (CVCSearchCV, ms.GridSearchCV)
    )
    expected_failures = {
        check["check_name"] for check in grid_search if check["status"] != "passed"
    }
    failed = {c["check_name"]: c["exception"] for c in cvc_search if c["status"] == "failed"}
    assert len(cvc_search) > 40 and not {
        k: v for k, v in failed.items() if k not in expected_failures
    }


@pytest.mark.filterwarnings("ignore")
def test_subset_regression_passes_the_estimator_checks():
    check_estimator(SubsetRegression())


def test_clones_pickles_and_nests():
    search = CVCSearchCV(Ridge(), ALPHAS, cv=CV, scoring="neg_root_mean_squared_error")
    copy = pickle.loads(pickle.dumps(clone(search).fit(X, Y)))
    assert repr(copy.summary()) == repr(search.fit(X, Y).summary())
    grid_search = ms.GridSearchCV(Ridge(), ALPHAS, cv=CV, scoring=search.scoring)
    np.testing.assert_allclose(
        ms.cross_val_score(search, X, Y), ms.cross_val_score(grid_search, X, Y)
    )


def test_refit_options():
    search = CVCSearchCV(Ridge(), ALPHAS, refit=lambda table: table["risk"].argmax()).fit(X, Y)
    assert search.best_estimator_.alpha == 30
    search.set_params(refit=False).fit(X, Y)
    assert not hasattr(search, "predict") and not hasattr(search, "best_estimator_")


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
def test_groups_and_weights(routing, scaled):
    params = {"groups": GROUPS, "sample_weight": WEIGHT}
    with config_context(enable_metadata_routing=routing):
        model, scaler = Ridge(), StandardScaler()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            scaler.set_fit_request(sample_weight=True)
        model, grid = (
            (make_pipeline(scaler, model), {"ridge__alpha": [1, 30]}) if scaled else (model, ALPHAS)
        )
        if scaled and routing:
            model.set_score_request(sample_weight=True)
        elif scaled:
            params = {"groups": GROUPS, "ridge__sample_weight": WEIGHT}
        cvc_search, _ = assert_drop_in(model, grid, X, Y, params, cv=ms.GroupKFold(3))
        nested = ms.cross_val_score(cvc_search, X, Y, params=params, cv=CV, error_score="raise")
    np.testing.assert_array_equal(cvc_search.losses_.sample_weight, params.get("sample_weight"))
    expected = cvc(cvc_search.losses_)
    assert cvc_search.confidence_set_.n_units == len(set(GROUPS)) and np.isfinite(nested).all()
    assert cvc_search.confidence_set_.pvalues.tolist() == expected.pvalues.tolist()


def test_routing_respects_a_declined_or_renamed_weight():
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        assert_drop_in(model, ALPHAS, X, Y, {"sample_weight": WEIGHT})
        model.set_fit_request(sample_weight="a").set_score_request(sample_weight="b")
        assert_drop_in(model, ALPHAS, X, Y, {"a": WEIGHT, "b": WEIGHT[::-1]})


def test_integer_cv_gives_scikit_learns_splits_and_keeps_groups():
    assert_drop_in(Ridge(), ALPHAS, X, Y, cv=4)
    assert_drop_in(LogisticRegression(), CS, XC, Y3, cv=None)
    models = {"model": LogisticRegression()}
    cvc_search, grid_search = (
        cross_val_losses(models, XC, YC, groups=GROUPS, cv=cv).folds
        for cv in (4, ms.StratifiedGroupKFold(4))
    )
    assert (cvc_search == grid_search).all()
    folds = cross_val_losses(models, XC, YC, groups=[(g, "x") for g in GROUPS]).folds
    assert (pd.Series(folds).groupby(GROUPS).nunique() == 1).all()
    assert split_cvc(models, XC, YC, groups=GROUPS).n_units == 10


def test_splitter_is_called_once():
    class CountingSplitter:
        calls = 0

        def split(self, X, y=None, groups=None):
            self.calls += 1
            return ms.KFold(3, shuffle=True).split(X)

    search = CVCSearchCV(TREE, {"max_depth": [2, 2]}, cv=CountingSplitter()).fit(X, Y)
    assert search.cv.calls == 1 and not np.ptp(search.losses_.values, axis=1).any()


@pytest.mark.parametrize(
    "cv",
    [
        ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ms.ShuffleSplit(4, random_state=0),
        ms.TimeSeriesSplit(3),
    ],
)
def test_a_row_counts_once(cv):
    cvc_search, _ = assert_drop_in(Ridge(), ALPHAS, X, Y, cv=cv)
    errors = [
        pd.Series((Ridge(30).fit(X[a], Y[a]).predict(X[b]) - Y[b]) ** 2, b) for a, b in cv.split(X)
    ]
    expected = pd.concat(errors).groupby(level=0).mean()
    actual = cvc_search.losses_.to_frame()["alpha=30"]
    actual.index = actual.index.get_level_values(0)
    pd.testing.assert_series_equal(actual, expected, check_names=False)
    result = cvc_search.confidence_set_
    assert result.n_rows == len(expected)
    assert (result.n_units < result.n_rows) == isinstance(cv, ms.TimeSeriesSplit)


def test_leave_one_out_chooses_by_risk_where_r2_is_undefined():
    search = CVCSearchCV(Ridge(), ALPHAS, cv=ms.LeaveOneOut()).fit(X, Y)
    assert search.best_index_ == search.confidence_set_.risk.argmin() != 0


@pytest.mark.parametrize(
    ("model", "grid"),
    [(LogisticRegression(), CS), (KNeighborsClassifier(), {"n_neighbors": [3, 9]})],
)
def test_class_absent_from_a_training_fold(model, grid):
    y = np.where(YC, "a", "c")
    y[0] = "b"
    search = CVCSearchCV(model, grid, cv=CV, scoring="neg_log_loss").fit(XC, y)
    train, test = next(pair for pair in CV.split(XC) if 0 in pair[1])
    proba = (
        clone(model)
        .set_params(**search.cv_results_["params"][0])
        .fit(XC[train], y[train])
        .predict_proba(XC[test])
    )
    expected = np.where(y[test] == "b", 0, np.where(y[test] == "a", proba[:, 0], proba[:, 1]))
    np.testing.assert_allclose(np.exp(-search.losses_.values[test, 0]), expected, atol=1e-12)


def test_procedures_agree_with_the_search():
    models = {f"alpha={alpha}": Ridge(alpha) for alpha in ALPHAS["alpha"]}
    search = CVCSearchCV(Ridge(), ALPHAS, scoring="neg_mean_squared_error").fit(X, Y)
    assert vfold_cvc(models, X, Y).to_frame().equals(search.confidence_set_.to_frame())
    assert not any(hasattr(model, "coef_") for model in models.values())
