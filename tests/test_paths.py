"""Each fast path gives the losses of plain refitting, and falls back when it should."""

import subprocess
import sys
from dataclasses import replace
from functools import partial, wraps

import numpy as np
import pandas as pd
import pytest
from helpers import CV, WEIGHT, XC, Y3, YC, X, Y, assert_drop_in
from scipy import sparse
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.model_selection import ParameterGrid, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks import lasso
from benchmarks.measure import measure_peak_megabytes
from cvc_nb import CVCSearchCV, FastPath, SubsetRegression, all_subsets, register_fast_path
from cvc_nb._paths import kernel_paths, linear_paths, paths
from cvc_nb._paths.paths import collect_batches, get_fast_path, run_path, run_path_for_methods

WIDE = np.hstack([X, np.random.default_rng(1).normal(size=(91, 100))])
COLLINEAR = np.column_stack([X[:, :3], X[:, 0] + X[:, 1], np.full(91, 0.1)])
TWO_OUTPUTS = np.column_stack([Y, XC[:, 0]])
X_WITH_NAN = np.where(np.random.default_rng(0).random(XC.shape) < 0.1, np.nan, XC)


def assert_matches_plain_fits(
    model, values, X, y, weight=None, uses_path=True, rtol=1e-7, fit_params=None, **options
):
    """Assert that a search of `model` over `values` has equal losses with and without its path.

    It fits `X` and `y` with `weight`, `fit_params` and `options`, and compares to `rtol`.
    `uses_path` is True if the path must predict for every candidate, False if it must leave some.
    """
    path, predicted_indices = get_fast_path(model), []

    def record_predictions(*args, **fit_params):
        output = path.predict(*args, **fit_params)
        if isinstance(output, np.ndarray):
            output = [(range(len(output)), output)]
        for indices, batch in output or ():
            predicted_indices.extend(indices)
            yield indices, batch

    grid = values if isinstance(values, dict) else {path.parameter: values}
    # The method "gaussian" fits on the folds and nothing else, so that the fits can be counted.
    options = {"cv": CV, "refit": False, "method": "gaussian", "error_score": "raise", **options}
    fit_params = {**(fit_params or {}), **({} if weight is None else {"sample_weight": weight})}
    losses = []
    try:
        for variant in (replace(path, predict=record_predictions, quick=False), None):
            register_fast_path(type(model), variant)
            losses.append(
                CVCSearchCV(model, grid, **options).fit(X, y, **fit_params).losses_.values
            )
    finally:
        register_fast_path(type(model), path)
    assert uses_path == (len(predicted_indices) == len(ParameterGrid(grid)) * CV.n_splits)
    np.testing.assert_allclose(*losses, rtol=rtol, atol=rtol * np.nanmean(abs(losses[1])))


def predict_with_path(model, values, X, y, X_test, **fit_params):
    """Return the path's predictions on `X_test` for `values` of `model`. Errors are not caught."""
    data = X, y, X_test
    return collect_batches(
        run_path(get_fast_path(model), clone(model), values, data, "predict", fit_params)
    )


def parametrize_grid(**grid):
    """Parametrize a test's `params` over every combination in `grid`."""
    return pytest.mark.parametrize("params", list(ParameterGrid(grid)), ids=str)


LINEAR_DATA = {
    "tall": (X, Y),
    "wide": (WIDE, Y),
    "collinear": (COLLINEAR, Y),
    "weights": (X + 5, Y, WEIGHT),
    "wide weights": (WIDE, Y, WEIGHT),
    "outputs": (pd.DataFrame(X), TWO_OUTPUTS),
    "scales": (X * [1e6, 1, 1e-3, 1, 1, 1], Y),
}


@pytest.mark.filterwarnings("ignore:.*[Ii]ll-conditioned")
@pytest.mark.parametrize("data", LINEAR_DATA)
@parametrize_grid(fit_intercept=[True, False], solver=["auto", "svd"])
def test_ridge(data, params):
    assert_matches_plain_fits(Ridge(**params), [1, 1e-3, 1e4, 30], *LINEAR_DATA[data], rtol=1e-5)


@pytest.mark.parametrize("data", LINEAR_DATA)
@pytest.mark.parametrize(
    "model",
    [
        Lasso(),
        Lasso(fit_intercept=False, precompute=True, warm_start=True),
        ElasticNet(positive=True, copy_X=False),
        ElasticNet(l1_ratio=0.9, selection="random", random_state=0),
    ],
    ids=str,
)
def test_elastic_net(data, model):
    model = clone(model).set_params(tol=1e-11, max_iter=10**5)
    assert_matches_plain_fits(model, [3, 0.5, 1e3, 20], *LINEAR_DATA[data], rtol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_weak_penalties_on_wide_data_match_at_the_default_tolerance():
    assert_matches_plain_fits(Lasso(), [0.03, 1e-3, 1e-4], WIDE, Y, rtol=1e-4)


@pytest.mark.parametrize("features_per_row", [1.2, 2, 5])
def test_the_lasso_path_stays_near_plain_fits_where_warm_starts_do_not(features_per_row):
    cases = (lasso.make_hard_case(seed, features_per_row) for seed in range(12))
    path_errors, warm_start_errors = np.transpose(
        [lasso.compute_distances(*case) for case in cases]
    )
    solver_tolerance = (2 * Lasso().tol) ** 0.5  # the solver's own, on the training rows
    assert np.median(path_errors) < solver_tolerance and path_errors.max() < 0.1 < np.median(
        warm_start_errors
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_lasso_path_matches_a_fit_that_reaches_max_iter():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.normal(size=(300, 170)) > 1)
    y = X @ rng.normal(size=170) + 5 * rng.normal(size=300)
    alpha_max = abs((y[:100] - y[:100].mean()) @ X[:100]).max() / 100
    alphas = alpha_max * np.geomspace(0.004, 1, 20)
    reference = Lasso(alphas[0]).fit(X[:100], y[:100])
    assert reference.n_iter_ == reference.max_iter
    output = predict_with_path(Lasso(), alphas, X[:100], y[:100], X[100:])
    np.testing.assert_allclose(output[0], reference.predict(X[100:]), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_linear_paths_fall_back():
    for model in (
        Ridge(solver="lsqr"),
        Ridge(positive=True),
        Lasso(max_iter=2),
        ElasticNet(l1_ratio=0),
    ):
        assert_matches_plain_fits(model, [1, 2], X, Y, uses_path=False)
    assert_matches_plain_fits(Ridge(), [0, 1, 2], X, Y, uses_path=False)
    assert_matches_plain_fits(Lasso(), [1, 2], sparse.csr_matrix(X), Y, uses_path=False)


@pytest.mark.parametrize("ties", [False, True])
@parametrize_grid(
    weights=["uniform", "distance"], algorithm=["auto", "brute", "ball_tree"], p=[1, 2]
)
def test_neighbors(params, ties):
    data, neighbor_counts = XC[:, :2].round() if ties else XC, [9, 1, 2, 4, 29, 30, 45]
    assert_matches_plain_fits(KNeighborsClassifier(**params), neighbor_counts, data, Y3.astype(str))
    assert_matches_plain_fits(
        KNeighborsClassifier(**params), neighbor_counts, data, Y3, scoring="neg_log_loss"
    )
    assert_matches_plain_fits(KNeighborsRegressor(**params), neighbor_counts, data, TWO_OUTPUTS)


@pytest.mark.filterwarnings("ignore")
@parametrize_grid(weights=["uniform", "distance"])
def test_neighbors_with_nan_distances(params):
    with_nan = np.where(np.random.default_rng(0).random((91, 3)) < 0.4, np.nan, XC[:, :3])
    constant_rows = np.where(
        np.arange(91)[:, None] % 9 == 0, 1, XC
    )  # these rows have no correlation
    for metric, data in [("nan_euclidean", with_nan), ("correlation", constant_rows)]:
        for kind, y in [(KNeighborsRegressor, Y), (KNeighborsClassifier, Y3)]:
            model, neighbor_counts = kind(metric=metric, **params), [1, 2, 5, 9, 28]
            output = predict_with_path(model, neighbor_counts, data[:60], y[:60], data[60:])
            assert len(output) == len(neighbor_counts)
            for i, k in enumerate(neighbor_counts):
                reference = (
                    model.set_params(n_neighbors=k).fit(data[:60], y[:60]).predict(data[60:])
                )
                np.testing.assert_allclose(output[i], reference)


def test_neighbors_fall_back_only_for_unsupported_values():
    assert set(
        predict_with_path(KNeighborsRegressor(), [3, 60, 59, 900], X[:60], Y[:60], X[60:])
    ) == {0, 2}
    assert_matches_plain_fits(
        KNeighborsRegressor(metric="braycurtis"), [1, 5], X, Y, uses_path=False
    )
    assert_matches_plain_fits(
        KNeighborsRegressor(metric="braycurtis", algorithm="brute"), [1, 5], X, Y
    )


def test_neighbors_on_pixels_and_sparse_data():
    pixels, digit = load_digits(return_X_y=True)
    assert_matches_plain_fits(
        KNeighborsClassifier(), range(1, 12), pixels[:400] // 8, digit[:400], scoring="neg_log_loss"
    )
    assert_matches_plain_fits(KNeighborsRegressor(metric="cosine"), [1, 5], sparse.csr_matrix(X), Y)
    assert_matches_plain_fits(
        KNeighborsRegressor(weights=np.ones_like), [1, 5], X, Y, uses_path=False
    )
    assert_matches_plain_fits(
        KNeighborsClassifier(), [1, 5], XC, np.column_stack([YC, Y3]) > 0, uses_path=False
    )


@pytest.mark.filterwarnings("ignore:.*OOB")
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("RandomForest", {}),
        ("RandomForest", {"max_samples": 0.5, "oob_score": True, "max_features": 2, "n_jobs": 2}),
        ("ExtraTrees", {"warm_start": True, "max_depth": 3}),
        ("GradientBoosting", {"subsample": 0.6, "max_features": 2}),
        (
            "GradientBoosting",
            {"n_iter_no_change": 1, "learning_rate": 1.0, "validation_fraction": 0.3},
        ),
        ("HistGradientBoosting", {"min_samples_leaf": 3, "max_features": 0.5}),
        (
            "HistGradientBoosting",
            {"early_stopping": True, "n_iter_no_change": 1, "validation_fraction": 0.3},
        ),
    ],
    ids=str,
)
def test_ensembles(kind, params):
    regressor, classifier = (
        getattr(ensemble, kind + task)(random_state=0, **params)
        for task in ("Regressor", "Classifier")
    )
    assert_matches_plain_fits(regressor, [6, 1, 2], X, Y, WEIGHT)
    assert_matches_plain_fits(classifier, [6, 1, 2], XC, Y3.astype(str))
    assert_matches_plain_fits(
        classifier, [6, 2], XC if kind == "GradientBoosting" else X_WITH_NAN, YC, scoring="roc_auc"
    )


def test_forests_with_class_weights_sparse_data_and_outputs():
    forest = ensemble.RandomForestClassifier(class_weight="balanced_subsample", random_state=0)
    assert_matches_plain_fits(forest, [2, 5], sparse.csc_matrix(XC), Y3, scoring="neg_log_loss")
    assert_matches_plain_fits(
        ensemble.RandomForestRegressor(random_state=0),
        [2, 5],
        pd.DataFrame(X).add_prefix("x"),
        TWO_OUTPUTS,
    )


@pytest.mark.parametrize("data", ["tall", "collinear", "weights", "outputs", "scales"])
@parametrize_grid(fit_intercept=[True, False])
def test_subsets(data, params):
    assert_matches_plain_fits(
        SubsetRegression(**params), [*all_subsets(4), None, [4, 0]], *LINEAR_DATA[data]
    )


@pytest.mark.parametrize("data", [X, COLLINEAR], ids=["regular", "collinear"])
def test_subsets_are_least_squares_and_keep_names(data):
    frame = pd.DataFrame(data).add_prefix("x")
    subsets = all_subsets(frame.columns)[1:]
    search = CVCSearchCV(SubsetRegression(), {"subset": subsets}, cv=CV).fit(frame, Y)
    for i in range(0, len(subsets), 5):
        if subsets[i] != ("x4",):  # a constant alone, which LinearRegression fits to rounding error
            fitted = cross_val_predict(LinearRegression(), frame[list(subsets[i])], Y, cv=CV)
            np.testing.assert_allclose(search.losses_.values[:, i], (fitted - Y) ** 2, atol=1e-5)
    assert search.best_estimator_.selected_features_ == list(search.best_params_["subset"])


def test_subset_limit():
    assert len(all_subsets(16)) == 2**16 and len(all_subsets(100, max_size=2)) == 5051
    for n_features in (17, 10**6):
        with pytest.raises(ValueError, match="limit"):
            all_subsets(n_features)


def test_a_subclass_is_fitted_as_itself():
    class ShiftedEstimator(Ridge):
        def fit(self, X, y):
            return super().fit(X, y + 1000)

    assert (
        CVCSearchCV(ShiftedEstimator(), {"alpha": [1, 2]}).fit(X, Y).confidence_set_.risk.min()
        > 9e5
    )


def test_a_users_path():
    def predict_quantiles(estimator, values, X, y, X_test, method):
        return np.quantile(y, values)[:, None] * np.ones(len(X_test))

    register_fast_path(DummyRegressor, FastPath("quantile", predict_quantiles))
    try:
        assert_matches_plain_fits(DummyRegressor(strategy="quantile"), [0.2, 0.5], X, Y)
        assert_matches_plain_fits(
            DummyRegressor(strategy="quantile"), [0.2, 0.5], X, Y, WEIGHT, uses_path=False
        )
    finally:
        register_fast_path(DummyRegressor, None)


class CountingTransformer(TransformerMixin, BaseEstimator):
    fits = []  # noqa: RUF012

    def __init__(self, tag=None):
        self.tag = tag

    def fit(self, X, y=None):
        self.fits.append(self.tag)
        return self

    def transform(self, X):
        return X


def test_shared_steps_are_fitted_once_per_fold():
    CountingTransformer.fits.clear()
    model = make_pipeline(CountingTransformer("first"), CountingTransformer(), LinearRegression())
    grid = {"countingtransformer-2__tag": ["a", "b"], "linearregression__positive": [True, False]}
    CVCSearchCV(model, grid, cv=CV, refit=False, method="gaussian").fit(X, Y)
    assert sorted(CountingTransformer.fits) == sorted(["first", "a", "b"] * 3)


def test_in_place_step_does_not_affect_other_candidates():
    model = make_pipeline(
        CountingTransformer(), StandardScaler(copy=False), LinearRegression(copy_X=False)
    )
    grid = {
        "standardscaler__with_mean": [True, False],
        "linearregression__fit_intercept": [True, False],
    }
    search = CVCSearchCV(model, grid, cv=CV, refit=False).fit(data := X + 3, Y)
    for params, losses in zip(search.cv_results_["params"], search.losses_.values.T, strict=True):
        fitted = cross_val_predict(clone(model).set_params(**params), X + 3, Y, cv=CV)
        np.testing.assert_allclose(losses, (fitted - Y) ** 2)
    assert (data == X + 3).all()


@pytest.mark.parametrize("alias", ["X_val", "checks"])
def test_a_pipeline_still_transforms_its_validation_set(alias):
    class ShiftedEstimator(Ridge):
        def fit(self, X, y, X_val=None):
            return super().fit(X, y + X_val.mean())

    with config_context(enable_metadata_routing=True):
        last = ShiftedEstimator().set_fit_request(X_val=alias)
        model = make_pipeline(StandardScaler(), last, transform_input=["X_val"])
        assert_drop_in(model, {"shiftedestimator__alpha": [1, 9]}, X + 5, Y, {alias: X[:9] + 5})


def test_a_forest_with_categorical_features():
    forest = ensemble.RandomForestRegressor(random_state=0)
    if "categorical_features" not in forest.get_params():
        pytest.skip("needs scikit-learn 1.10")
    codes = np.column_stack([np.digitize(Y, np.quantile(Y, [0.3, 0.6])) + 1, X])
    forest.set_params(categorical_features=[0])
    assert_drop_in(forest, {"n_estimators": [2, 5]}, codes, Y)
    assert not predict_with_path(forest, [2, 5], codes, Y, codes)


PATH_CASES = [
    (Ridge(), [1, 30, 1, 0.1]),
    (ElasticNet(tol=1e-12, max_iter=10**5), [1, 30, 1, 0.1]),
    (SubsetRegression(), [(0,), (), (1, 2), (0, 0)]),
    (KNeighborsRegressor(), [3, 1, 3, 40]),
    (ensemble.RandomForestRegressor(random_state=0), [3, 1, 3, 2]),
    (ensemble.GradientBoostingRegressor(random_state=0), [3, 1, 3, 2]),
    (SVR(), [(1, "scale", 0.1), (9, 0.1, 0.1)]),
]
parametrize_paths = pytest.mark.parametrize(
    ("model", "values"), PATH_CASES, ids=lambda v: str(v)[:12]
)


@pytest.fixture
def force_precomputed_kernel(monkeypatch):
    """The test data are too small for a shared kernel to be cheaper."""
    monkeypatch.setattr(kernel_paths, "_should_precompute", lambda *args: True)


@pytest.fixture
def kernels_used(monkeypatch):
    """The kernel of each SVC that is fitted."""
    used, fit = [], SVC.fit

    @wraps(fit)
    def record_kernel(self, *args, **kwargs):
        used.append(self.kernel)
        return fit(self, *args, **kwargs)

    monkeypatch.setattr(SVC, "fit", record_kernel)
    return used


@parametrize_paths
def test_small_batches_change_nothing(monkeypatch, force_precomputed_kernel, model, values):
    unbatched = predict_with_path(model, values, X, Y, X[:9] + 1)
    for module in (paths, linear_paths):
        monkeypatch.setattr(module, "MAX_BATCH_ELEMENTS", 1)
    batches = predict_with_path(model, values, X, Y, X[:9] + 1)
    assert len(unbatched) == len(batches) == len(values)
    for i in unbatched:
        np.testing.assert_allclose(batches[i], unbatched[i])


@pytest.mark.filterwarnings("ignore")
@parametrize_paths
def test_invalid_input_falls_back(force_precomputed_kernel, model, values):
    infinite, text = np.where(X > 2, np.inf, X), np.full(X.shape, "a")
    for data in [
        (infinite, Y, X),
        (X, Y, infinite),
        (text, Y, text),
        (X, None, X),
        (X, np.full(91, "a"), X),
        (X, Y, X[:, :2]),
        (X[:, :0], Y, X[:, :0]),
        (X[..., None], Y, X[..., None]),
        (pd.DataFrame(X).add_prefix("a"), Y, pd.DataFrame(X).add_prefix("b")),
    ]:
        assert not predict_with_path(model, values, *data)
    name = next(n for n in ("tol", "n_jobs", "fit_intercept") if n in model.get_params())
    assert not predict_with_path(clone(model).set_params(**{name: "wrong"}), values, X, Y, X)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (Ridge(), {"alpha": np.geomspace(0.1, 100, 50)}),
        (SubsetRegression(), {"subset": all_subsets(6)}),
        (KNeighborsRegressor(), {"n_neighbors": range(1, 51)}),
    ],
    ids=["ridge", "subsets", "neighbours"],
)
def test_a_thousand_outputs_come_in_batches(model, grid):
    rng = np.random.default_rng(0)
    features, outputs = rng.normal(size=(900, 6)), rng.normal(size=(900, 1000))
    search = CVCSearchCV(model, grid, cv=CV, refit=False, method="gaussian")
    all_predictions = 50 * 300 * 1000 * 8 / 1e6
    assert measure_peak_megabytes(lambda: search.fit(features, outputs)) < all_predictions


# Support vector machines.

SVM_GRID = {"C": [10, 0.5], "gamma": ["scale", 0.05, "auto"]}


@pytest.mark.parametrize("container", [np.array, sparse.csc_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    "params",
    [{}, {"kernel": "poly", "degree": 2, "coef0": 1}, {"kernel": "linear", "shrinking": False}],
    ids=str,
)
def test_kernels(force_precomputed_kernel, kernels_used, container, params):
    data, params = container(np.maximum(XC, 0).astype("float32")), {**params, "tol": 1e-7}
    assert_matches_plain_fits(
        SVR(**params), {**SVM_GRID, "epsilon": [0.1, 5]}, data, Y, WEIGHT, rtol=1e-5
    )
    assert_matches_plain_fits(
        SVC(class_weight="balanced", **params), SVM_GRID, data, Y3.astype(str), WEIGHT
    )
    assert_matches_plain_fits(SVC(**params), SVM_GRID, data, YC, scoring="roc_auc")
    assert 2 * kernels_used.count("precomputed") == len(kernels_used)


def test_kernel_options(force_precomputed_kernel):
    assert_matches_plain_fits(SVC(break_ties=True, class_weight={0: 3}), SVM_GRID, XC, Y3)
    assert_matches_plain_fits(SVR(), {"C": [3]}, X, Y, rtol=1e-4)
    assert_matches_plain_fits(SVR(), SVM_GRID, np.ones_like(X), Y)
    assert_matches_plain_fits(
        SVR(cache_size=0.05), SVM_GRID, X, Y, rtol=1e-4
    )  # room for one matrix


@pytest.mark.filterwarnings("ignore:.*probability:FutureWarning")
def test_kernels_with_probabilities(force_precomputed_kernel):
    if "probability" not in SVC().get_params():
        pytest.skip("scikit-learn has removed the option")
    for y in (YC, Y3):
        model = SVC(probability=True, random_state=np.random.RandomState(0))
        assert_matches_plain_fits(model, SVM_GRID, XC, y, scoring="neg_log_loss", rtol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_kernels_fall_back(force_precomputed_kernel):
    for model in (SVR(kernel="sigmoid"), SVR(max_iter=5), SVR(cache_size=0.01)):
        assert_matches_plain_fits(model, SVM_GRID, X, Y, uses_path=False)
    assert_matches_plain_fits(
        SVR(), SVM_GRID, X + 1e7, Y, rtol=0
    )  # fitted on the rows, with no matrix
    assert_matches_plain_fits(SVR(), SVM_GRID, X, Y, WEIGHT * (WEIGHT > 1), uses_path=False)


def test_a_kernel_is_shared_only_where_libsvm_needs_much_of_it(kernels_used):
    values = [(C, "scale") for C in (1, 10, 100)]
    hard, easy = make_classification(800, 100, random_state=0), make_blobs(800, 100, random_state=0)
    assert len(predict_with_path(SVC(), values, *hard, hard[0][:9])) == 3
    assert kernels_used[-3:] == ["precomputed"] * 3
    assert len(predict_with_path(SVC(), values, *easy, easy[0][:9])) == 3
    assert kernels_used[-3:] == ["rbf"] * 3


@pytest.mark.parametrize("cache_size", [10, 20])
def test_kernel_memory_stays_within_cache_size(force_precomputed_kernel, cache_size):
    data, y = make_classification(1000, 20, random_state=0)  # a matrix takes 8 MB
    model, values, output = SVC(cache_size=cache_size), [(1, 0.1), (1, 0.01)], {}
    peak = measure_peak_megabytes(
        lambda: output.update(predict_with_path(model, values, data, y, data[:9]))
    )
    assert len(output) == 2 and peak < cache_size + 3


# XGBoost and LightGBM.

SIZES = [12, 1, 2, 5, 8]
RTOL = {"xgboost": 0, "lightgbm": 1e-13}  # LightGBM's trees are added in another order
TABLE = pd.DataFrame(X_WITH_NAN).add_prefix("x").assign(kind=pd.Categorical(np.array([*"abc"])[Y3]))


def make_boosters(library, **params):
    """Return a regressor and a classifier of `library` with `params`."""
    module = pytest.importorskip(library)
    prefix, defaults = {
        "xgboost": ("XGB", {"enable_categorical": True, "max_bin": 16}),
        "lightgbm": ("LGBM", {"verbose": -1, "min_child_samples": 3, "num_leaves": 4}),
    }[library]
    params = {"n_jobs": 1, **defaults, **params}
    return [getattr(module, prefix + task)(**params) for task in ("Regressor", "Classifier")]


def test_the_boosters_libraries_are_not_imported():
    code = "import sys, cvc_nb; sys.exit('xgboost' in sys.modules or 'lightgbm' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("library", "params"),
    [
        ("xgboost", {"subsample": 0.6, "colsample_bynode": 0.5, "random_state": 1}),
        ("xgboost", {"tree_method": "approx", "num_parallel_tree": 2, "colsample_bytree": 0.5}),
        ("lightgbm", {"subsample": 0.6, "subsample_freq": 2, "colsample_bytree": 0.5}),
        ("lightgbm", {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
        ("lightgbm", {"data_sample_strategy": "goss", "learning_rate": 0.5}),
        ("lightgbm", {"linear_tree": True, "extra_trees": True}),
        # Some rounds find no split.
        ("lightgbm", {"subsample": 0.5, "subsample_freq": 1, "min_child_samples": 15}),
    ],
    ids=str,
)
def test_boosters(library, params):
    regressor, classifier = make_boosters(library, **params)
    rtol = RTOL[library]
    assert_matches_plain_fits(regressor, SIZES, TABLE, Y, WEIGHT, rtol=rtol)
    assert_matches_plain_fits(
        classifier, SIZES, sparse.csr_matrix(XC), Y3, scoring="neg_log_loss", rtol=rtol
    )
    assert_matches_plain_fits(
        classifier, SIZES, X_WITH_NAN, YC.astype(str) if library == "lightgbm" else YC, rtol=0
    )


@pytest.mark.filterwarnings("ignore:.*(valid feature names|Will use it instead)")
@pytest.mark.parametrize(
    ("y", "params"),
    [
        (abs(Y), {"objective": "poisson"}),
        (abs(Y), {"application": "gamma"}),
        (Y, {"reg_sqrt": True}),
        (Y, {"boost_from_average": False}),
        (Y, {"min_child_samples": 1000}),  # no tree at all
        (YC, {"objective": "binary", "sigmoid": 2.0}),
        (YC, {"objective": "multiclass", "num_class": 2}),
        (YC, {"class_weight": {0: 1, 1: 4}}),
        (YC, {"pred_early_stop": True, "pred_early_stop_freq": 1, "pred_early_stop_margin": 0.3}),
        (Y3, {"objective": "multiclassova"}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_lightgbm_objectives(y, params):
    regressor, classifier = make_boosters("lightgbm", **params)
    if y.dtype == float:
        assert_matches_plain_fits(regressor, SIZES, X, y, rtol=RTOL["lightgbm"])
    else:
        assert_matches_plain_fits(
            classifier, SIZES, XC, y, scoring="neg_log_loss", rtol=RTOL["lightgbm"]
        )
        assert_matches_plain_fits(classifier, SIZES, XC, y, scoring="accuracy", rtol=0)


def test_xgboost_objectives_and_outputs():
    regressor, classifier = make_boosters("xgboost")
    assert_matches_plain_fits(
        clone(regressor).set_params(objective="reg:absoluteerror"), SIZES, X, Y, rtol=0
    )
    assert_matches_plain_fits(
        regressor.set_params(multi_strategy="multi_output_tree"), SIZES, X, TWO_OUTPUTS, rtol=0
    )
    assert_matches_plain_fits(classifier, SIZES, XC, np.column_stack([YC, Y3 > 0]), rtol=0)
    assert_matches_plain_fits(
        classifier.set_params(objective="multi:softmax", num_class=3), SIZES, XC, Y3
    )
    assert not predict_with_path(
        classifier, SIZES, XC, np.array([*"abc"])[Y3], XC
    )  # XGBoost refuses text


@pytest.mark.filterwarnings("ignore:.*(eval_set|valid feature names)")
@parametrize_grid(
    library=["xgboost", "lightgbm"], stopping_rounds=[1, 4], metric=["auc", "logloss", "error"]
)
def test_boosters_stop_early(params):
    library, metric, stopping_rounds = (
        params[key] for key in ("library", "metric", "stopping_rounds")
    )
    _, model = make_boosters(library, learning_rate=1.0, colsample_bytree=0.4)
    noise = np.random.default_rng(0).normal(size=(40, 6))
    fit_params = {"eval_set": [(XC[:40] + noise, YC[:40])]}
    if library == "xgboost":
        model.set_params(early_stopping_rounds=stopping_rounds, eval_metric=metric)
        fit_params["verbose"] = False
    else:
        model.set_params(metric=metric if metric == "auc" else f"binary_{metric}")
        fit_params["callbacks"] = [
            sys.modules[library].early_stopping(stopping_rounds, verbose=False)
        ]
    assert_matches_plain_fits(
        model,
        range(1, 11),
        XC,
        YC,
        fit_params=fit_params,
        scoring="neg_log_loss",
        rtol=RTOL[library],
    )


@pytest.mark.filterwarnings("ignore")
def test_xgboost_falls_back():
    scheduler = pytest.importorskip("xgboost").callback.LearningRateScheduler([0.5, 0.2, 0.1])
    for params in [
        {"booster": "dart", "rate_drop": 0.5},
        {"booster": "gblinear", "enable_categorical": False},
        {"callbacks": [scheduler]},
    ]:
        assert_matches_plain_fits(
            make_boosters("xgboost", **params)[0], [1, 3], X, Y, uses_path=False
        )


@pytest.mark.filterwarnings("ignore")
def test_lightgbm_falls_back():
    lightgbm, eval_params = pytest.importorskip("lightgbm"), {"eval_set": [(X[:30] + 1, Y[:30])]}
    for params, fit_params in [
        ({"boosting_type": "dart"}, {}),
        ({"num_iterations": 12}, {}),
        ({}, {"callbacks": [lightgbm.reset_parameter(learning_rate=lambda i: 0.5**i)]}),
        (
            {},
            {
                **eval_params,
                "callbacks": [lightgbm.early_stopping(2, verbose=False, min_delta=50.0)],
            },
        ),
        ({"early_stopping_round": 2}, {**eval_params, "eval_metric": "l1"}),
    ]:
        assert_matches_plain_fits(
            make_boosters("lightgbm", **params)[0],
            SIZES,
            X,
            Y,
            fit_params=fit_params,
            uses_path=False,
        )


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("make_estimator", "values"),
    [
        (KNeighborsClassifier, [3, 1]),
        (partial(ensemble.ExtraTreesClassifier, random_state=0), [3, 1]),
        (partial(ensemble.GradientBoostingClassifier, random_state=0), [3, 1]),
        (SVC, [(1, "scale"), (9, 0.1)]),
        (lambda: make_boosters("lightgbm")[1], [3, 1]),
    ],
    ids=["neighbours", "forest", "boosting", "SVC", "LightGBM"],
)
def test_several_methods_at_once(force_precomputed_kernel, make_estimator, values):
    path = get_fast_path(make_estimator())
    methods = [name for name in path.methods if hasattr(make_estimator(), name)]
    for y in (YC, Y3.astype(str).astype(object)):
        batches = list(
            run_path_for_methods(path, make_estimator, values, (XC, y, XC + 1), methods, {})
        )
        for m, method in enumerate(methods):
            joint = collect_batches((indices, stacks[m]) for indices, stacks in batches)
            separate = collect_batches(
                run_path(path, make_estimator(), values, (XC, y, XC + 1), method, {})
            )
            assert len(joint) == len(values)
            np.testing.assert_equal(joint, separate)
