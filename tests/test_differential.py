"""GridSearchCV's numbers, over scikit-learn's estimators and seeded draws of the options."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import CV, GROUPS, WEIGHT, XC, Y3, YC, X, Y, assert_drop_in
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils import all_estimators, get_tags
from sklearn.utils.validation import has_fit_parameter

from cvc_nb import CVCSearchCV

VALUES = {
    "n_estimators": [2, 5],
    "n_neighbors": [2, 7],
    "radius": [4.0, 9.0],
    "C": [0.1, 2.0],
    "alpha": [0.1, 0.9],
    "max_depth": [1, 3],
    "nu": [0.3, 0.6],
    "fit_intercept": [True, False],
}
# These tune themselves, need special data, or are slow.
LEFT_OUT = (
    "CV",
    "Isotonic",
    "Categorical",
    "MultiTask",
    "CCA",
    "Chain",
    "Canonical",
    "Theil",
    "Process",
    "SelfTr",
    "Quadratic",
)
MODELS = {
    name: kind
    for name, kind in all_estimators(["classifier", "regressor"])
    if not any(word in name for word in LEFT_OUT)
    and all(p.default is not p.empty for p in inspect.signature(kind).parameters.values())
}
SPLITTERS = [3, CV, ms.ShuffleSplit(2, test_size=0.4, random_state=0), ms.TimeSeriesSplit(2)]


def get_ranks(table):
    return pd.DataFrame(table).rank(pct=True).to_numpy()


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", MODELS)
def test_every_estimator(name):
    rng, model = np.random.default_rng(list(name.encode())), MODELS[name]()

    def draw_option(*options):
        return options[rng.integers(len(options))]

    own = model.get_params()
    model.set_params(**{"random_state": 0} if "random_state" in own else {})
    model.set_params(**{"max_iter": 10} if name.startswith(("MLP", "Hist")) else {})
    grid = {f"model__{key}": VALUES[key] for key in [key for key in VALUES if key in own][:1]}
    step = draw_option(MinMaxScaler(clip=True), FunctionTransformer(get_ranks))
    if is_classifier(model):
        multiclass = get_tags(model).classifier_tags.multi_class
        data, scores = (XC, draw_option(YC, Y3 if multiclass else YC)), ["accuracy", "f1_macro"]
    else:
        data, scores = (X, np.exp(Y / 200)), ["r2", "neg_mean_absolute_error"]
    scoring, weighted = (
        draw_option(None, scores[1], scores),
        has_fit_parameter(model, "sample_weight"),
    )
    assert_drop_in(
        Pipeline([("step", step), ("model", model)]),
        grid,
        draw_option(np.asarray, pd.DataFrame)(data[0]),
        data[1],
        draw_option({}, {"model__sample_weight": WEIGHT} if weighted else {}),
        rtol=1e-3 if name in ("Lasso", "ElasticNet", "LogisticRegression") else 1e-7,
        cv=draw_option(*SPLITTERS),
        scoring=scoring,
        refit=scores[1] if scoring is scores else True,
        return_train_score=draw_option(False, True),
    )


def test_several_scores_come_from_one_pass_of_fits(monkeypatch):
    options = {"scoring": {"hits": "accuracy", "auc": "roc_auc"}, "refit": "auc"}
    grid = {"kernel": ["linear", "sigmoid"]}
    cvc_search, grid_search = assert_drop_in(SVC(), grid, XC, YC, **options)
    assert cvc_search.score(XC, YC) == pytest.approx(grid_search.score(XC, YC))
    assert cvc_search.confidence_set_ is cvc_search.confidence_sets_["auc"]
    alone = CVCSearchCV(SVC(), grid, cv=CV).fit(XC, YC).confidence_set_
    assert cvc_search.confidence_sets_["hits"].to_frame().equals(alone.to_frame())
    calls, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda *args, **kw: calls.append(1) or fit(*args, **kw))
    cvc_search.fit(XC, YC)
    assert len(calls) == 2 * (3 + 1) + 1


def test_a_score_that_fails_leaves_the_others():
    search = CVCSearchCV(SVC(), {"C": [1, 2]}, scoring=["accuracy", "neg_log_loss"], refit=False)
    with pytest.warns(FitFailedWarning, match="failed under .*needs predict_proba"):
        assert list(search.fit(XC, YC).confidence_sets_) == ["accuracy"]


@pytest.mark.parametrize("request_", [True, False])
def test_requests_for_weights_inside_wrappers_and_scorers(request_):
    if request_ and sklearn.__version__.startswith("1.7"):
        pytest.skip("this GridSearchCV ignores a wrapped estimator's request, and we honour it")
    with config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True)
        scorer = make_scorer(mean_absolute_error, greater_is_better=False)
        for requester, scoring in [(ridge, None), (scorer, scorer)]:
            requester.set_score_request(sample_weight=request_)
            grid, params = {"estimator__alpha": [1, 30]}, {"sample_weight": WEIGHT}
            assert_drop_in(RFE(ridge), grid, X, Y, params, scoring=scoring)


@pytest.mark.parametrize("routing", [False, True])
def test_each_family_gets_its_own_arguments(routing):
    xgboost = pytest.importorskip("xgboost")
    booster = xgboost.XGBClassifier(n_estimators=9, early_stopping_rounds=2, n_jobs=1)
    grid = [{"model__C": [0.1, 1]}, {"model": [booster], "model__max_depth": [1, 2]}]
    params = {"eval_set": [(XC[:20], YC[:20])], "verbose": False}
    with config_context(enable_metadata_routing=routing):
        if routing:
            booster.set_fit_request(eval_set=True, verbose=True)
        else:
            params = {f"model__{key}": value for key, value in params.items()}
        search = CVCSearchCV(Pipeline([("model", LogisticRegression())]), grid, error_score="raise")
        names = search.fit(XC, YC, **params).confidence_set_.names
    assert names[1:3] == ["model__C=1", "model=XGBClassifier, model__max_depth=1"]


def make_table(library, values):
    """Return the 1-D or 2-D array `values` in the container of `library`."""
    if library == "numpy":
        return values
    if library == "pandas":
        index = np.arange(len(values))[::-1] + 100
        return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index=index)
    module = pytest.importorskip(library)
    if values.ndim == 1:
        return module.Series(values) if library == "polars" else module.array(values)
    columns = {f"x{j}": column for j, column in enumerate(values.T)}
    return module.DataFrame(columns) if library == "polars" else module.table(columns)


def describe_inputs(*inputs):
    """Return a number that depends on the type, the index and the values of each of `inputs`."""
    total = 0.0
    for position, value in enumerate(inputs, start=1):
        if value is not None:
            total += position * (len(str(type(value))) + np.mean(np.asarray(value, float)))
            total += value.index.to_numpy().mean() / 100 if hasattr(value, "iloc") else 0
    return total / 100


def compute_metric(truth, predicted, sample_weight=None, groups=None, cost=None):
    errors = abs(np.asarray(truth) - predicted)
    return np.sqrt(errors.mean()) + describe_inputs(truth, sample_weight, groups, cost)


def score_estimator(model, features, target=None, sample_weight=None):
    return -compute_metric(target, model.predict(features), sample_weight, features)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("library", ["numpy", "pandas", "polars", "pyarrow"])
def test_custom_scorers_routing_and_tables(library, seed):
    rng, is_routed = np.random.default_rng([seed, len(library)]), seed % 2 == 1

    def draw_option(*options):
        return options[rng.integers(len(options))]

    model, grid, data, method = draw_option(
        (Ridge(), {"alpha": [1, 30]}, (X, Y), "predict"),
        (LogisticRegression(), {"C": [0.01, 1]}, (XC, YC), draw_option("predict", "predict_proba")),
    )
    features, y = (make_table(library, values) for values in data)
    params = draw_option({}, {"sample_weight": make_table(library, WEIGHT)})
    cv = draw_option(*SPLITTERS, ms.GroupKFold(3), ms.GroupKFold(3))
    if isinstance(cv, ms.GroupKFold):
        params["groups"] = make_table(library, GROUPS)
    made = make_scorer(compute_metric, greater_is_better=False, response_method=method)
    known = make_scorer(mean_absolute_error, greater_is_better=False)
    with config_context(enable_metadata_routing=is_routed):
        if is_routed:
            model.set_fit_request(sample_weight=True)
            made.set_score_request(
                sample_weight=draw_option(True, False), groups=True, cost="price"
            )
            known.set_score_request(sample_weight=draw_option(True, False))
            params["price"] = draw_option(make_table(library, WEIGHT**2), WEIGHT.tolist(), 3.0)
            several = {"made": made, "known": known, "plain": score_estimator}
        else:
            several = {"made": made, "known": known}
        scoring = draw_option(made, several, made if is_routed else score_estimator)
        options = {"scoring": scoring, "cv": cv, "return_train_score": draw_option(False, True)}
        options["refit"] = "made" if scoring is several else True
        searches = assert_drop_in(model, grid, features, y, params, **options)
        # With several scorers, GridSearchCV.score does not resolve aliases.
        score_params = {"price": params["price"]} if is_routed and scoring is made else {}
        actual, expected = (search.score(features, y, **score_params) for search in searches)
    assert actual == pytest.approx(expected)
