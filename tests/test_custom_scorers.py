"""Closed forms are used only where they are exact, and other scorers get GridSearchCV's inputs."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import CV, GROUPS, WEIGHT, XC, Y3, YC, X, Y, assert_drop_in
from sklearn import config_context, metrics
from sklearn.datasets import make_classification
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, RepeatedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cvc_nb import CVCSearchCV, RowLoss, cross_val_losses, cvc, prediction_losses
from cvc_nb._scoring import names
from cvc_nb._scoring.closed_forms import read_scorer
from cvc_nb._scoring.custom import JackknifeScorer
from cvc_nb._scoring.scoring import make_estimator_scorer, make_row_scorer

POSITIVE, TEXT = np.exp(Y / 100), np.where(YC, "no", "yes")
Y5 = XC[:, 0].argsort().argsort() * 5 // 91
LABELS = np.column_stack([YC, Y3 == 1, XC[:, 1] > 0]).astype(int)
ALPHAS, RIDGES = {"alpha": [1, 30]}, {alpha: Ridge(alpha) for alpha in (1, 30)}
make_loss_scorer = partial(make_scorer, greater_is_better=False)
PROBA = {"response_method": "predict_proba"}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLOSED_FORMS = [
    (make_loss_scorer(metrics.mean_squared_error, multioutput="uniform_average"), Y),
    (make_loss_scorer(metrics.mean_pinball_loss, alpha=0.9), Y),
    (make_loss_scorer(metrics.mean_tweedie_deviance, power=1.5), POSITIVE),
    (make_scorer(metrics.d2_tweedie_score, power=1), POSITIVE),
    (make_scorer(metrics.f1_score, average="weighted", zero_division=0), Y5),
    (make_scorer(metrics.precision_score, average="macro", zero_division=1), Y5),
    (make_scorer(metrics.precision_score, average="samples", zero_division=1), LABELS),
    (make_scorer(metrics.jaccard_score, pos_label="no"), TEXT),
    (make_scorer(metrics.fbeta_score, beta=2, average="micro"), LABELS),
    (make_scorer(metrics.cohen_kappa_score), TEXT),
    (make_scorer(metrics.cohen_kappa_score, weights="quadratic"), Y5),
    (make_loss_scorer(metrics.hamming_loss), LABELS),
    (make_loss_scorer(metrics.zero_one_loss), LABELS),
    (make_loss_scorer(metrics.zero_one_loss), TEXT),
    (make_scorer(metrics.top_k_accuracy_score, k=3, **PROBA), Y5),
    (make_scorer(metrics.roc_auc_score), YC),
    (make_scorer(metrics.roc_auc_score, multi_class="ovr", average="weighted", **PROBA), Y3),
    (make_scorer(metrics.average_precision_score, pos_label=0, **PROBA), YC),
    (make_loss_scorer(metrics.brier_score_loss, pos_label="no", **PROBA), TEXT),
    (make_loss_scorer(metrics.log_loss, labels=[0, 1, 2], **PROBA), Y3),
]
JACKKNIVES = [
    (make_scorer(metrics.mean_squared_error), Y),  # maximised, as GridSearchCV would
    (make_loss_scorer(metrics.r2_score), Y),
    (make_scorer(metrics.r2_score, multioutput="variance_weighted"), np.column_stack([Y, WEIGHT])),
    (make_scorer(metrics.accuracy_score, normalize=False), YC),
    (make_scorer(metrics.f1_score, labels=[0, 1], average="macro"), Y3),
    (make_scorer(metrics.precision_score, average="macro", zero_division=np.nan), Y5),
    (make_scorer(partial(metrics.f1_score, pos_label=0)), YC),
    (make_scorer(metrics.balanced_accuracy_score, adjusted=True), Y3),
    (make_scorer(metrics.roc_auc_score, max_fpr=0.3, **PROBA), YC),
    (make_scorer(metrics.roc_auc_score, average="micro", **PROBA), LABELS),
    (make_scorer(metrics.average_precision_score, pos_label=0), YC),
    (make_loss_scorer(metrics.mean_absolute_error, **PROBA), YC),
    (make_loss_scorer(metrics.log_loss), YC),
]


@pytest.mark.parametrize("params", [{}, {"sample_weight": WEIGHT}], ids=["plain", "weighted"])
@pytest.mark.parametrize("index", range(len(CLOSED_FORMS + JACKKNIVES)))
def test_make_scorer_of_a_scikit_learn_metric(index, params):
    scoring, y = (CLOSED_FORMS + JACKKNIVES)[index]
    is_regression = y.dtype.kind == "f"
    tree = (DecisionTreeRegressor if is_regression else DecisionTreeClassifier)(random_state=0)
    is_jackknife = isinstance(make_row_scorer(scoring, [tree], y), JackknifeScorer)
    assert is_jackknife == (index >= len(CLOSED_FORMS))
    data, grid = X if is_regression else XC, {"max_depth": [1, 4]}
    search, _ = assert_drop_in(
        tree, grid, data, y, params, scoring=scoring, return_train_score=True
    )
    metric, scores = search.losses_.metric, search.cv_results_["mean_test_score"]
    values = scores if metric.greater_is_better else -scores
    assert (metric.lower <= values).all() and (values <= metric.upper).all()


@pytest.mark.parametrize("name", sorted({*names.SUPPORTED_NAMES} & {*metrics.get_scorer_names()}))
def test_named_scorer_objects_are_read_on_this_version(name):
    is_regression = name in names.REGRESSION_SCORES
    y = POSITIVE if is_regression else LABELS if "samples" in name else YC
    models = [Ridge() if is_regression else LogisticRegression()]
    actual, expected = (make_row_scorer(s, models, y) for s in (get_scorer(name), name))
    assert not isinstance(actual, JackknifeScorer)
    assert (actual.metric, actual.responses) == (expected.metric, expected.responses)


def test_unreadable_scorer_gets_the_jackknife():
    class Halved(type(get_scorer("r2"))):
        def _score(self, *args, **kwargs):
            return super()._score(*args, **kwargs) / 2

    assert_drop_in(Ridge(), ALPHAS, X, Y, scoring=Halved(metrics.r2_score, 1, {}))
    renamed = get_scorer("r2")
    del renamed._kwargs
    assert read_scorer(renamed) is None
    assert isinstance(make_row_scorer(renamed, [Ridge()], Y), JackknifeScorer)


def test_outlier_detector_keeps_the_sign_of_its_decision_function():
    scoring = make_scorer(
        metrics.average_precision_score, pos_label=-1, response_method="decision_function"
    )
    forest = IsolationForest(n_estimators=3, random_state=0)
    assert_drop_in(forest, {"max_samples": [8, 32]}, XC, 2 * YC - 1, scoring=scoring)


@pytest.mark.parametrize(
    ("function", "equivalent"),
    [
        (lambda y_model, y_rows, t: -abs(y_model.predict(y_rows) - t).mean(), "scorer"),
        (lambda a, b, c=None: -abs(a.predict(b) - c).mean(), "scorer"),
        (lambda *args: -abs(args[0].predict(args[1]) - args[2]).mean(), "scorer"),
        (lambda estimator, X: abs(estimator - X), "loss"),
        (lambda estimator, X, y=1: y * abs(estimator - X), "loss"),
        (lambda *args: abs(args[0] - args[1]), "loss"),
    ],
)
def test_parameter_names_do_not_matter(function, equivalent):
    actual, expected = (
        CVCSearchCV(Ridge(), ALPHAS, cv=CV, scoring=scoring).fit(X, Y)
        for scoring in (function, "neg_mean_absolute_error")
    )
    assert actual.best_score_ == pytest.approx(expected.best_score_)
    assert actual.score(X, Y) == pytest.approx(expected.score(X, Y))
    assert (actual.losses_.bins is None) == (equivalent == "loss")


def test_unwrapped_metric_with_an_option_is_refused():
    def compute_accuracy(a, b, weight=None):
        return np.average(a == b, weights=weight)

    def score_or_zero(a, b, c=None):
        return a.score(b, c) if hasattr(a, "score") else 0.0

    with pytest.raises(ValueError, match="make_scorer"):
        cross_val_losses({"a": LogisticRegression()}, XC, YC, scoring=compute_accuracy)
    assert_drop_in(Ridge(), ALPHAS, X, Y, scoring=score_or_zero)


@pytest.mark.parametrize("cv", [5, RepeatedKFold(n_splits=3, n_repeats=2), TimeSeriesSplit(2)])
def test_call_count_does_not_grow_with_the_rows(cv):
    def count_calls(n_rows):
        sizes, rng = [], np.random.default_rng(0)
        scoring = make_scorer(lambda y, p: sizes.append(len(y)) or -np.mean((y - p) ** 2))
        features, y = rng.normal(size=(n_rows, 2)), rng.normal(size=n_rows)
        cross_val_losses({"a": Ridge()}, features, y, cv=cv, scoring=scoring)
        return len(sizes)

    assert count_calls(6000) == count_calls(1500) <= 7 * 26


@pytest.mark.parametrize(
    "scoring",
    [
        make_loss_scorer(lambda y, p: abs(y - p).max()),
        make_loss_scorer(lambda y, p: np.max((y - p) ** 2 / (1 + abs(y)))),
        lambda model, X, y: np.min(model.predict(X) - y),
    ],
)
def test_worst_case_is_refused(scoring):
    with pytest.raises(ValueError, match="rests on one row"):
        cross_val_losses(RIDGES, X, Y, cv=CV, scoring=scoring)


def test_count_of_rare_errors_is_not_a_worst_case():
    y = np.arange(300) / 4
    predictions = {"a": y + np.eye(300)[0], "b": y + np.eye(300)[7] * 2}
    scoring = make_loss_scorer(lambda y, p: abs(y - p).sum())
    assert cvc(prediction_losses(y, predictions, scoring=scoring)).risk == pytest.approx([1, 2])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_infinite_score_is_refused():
    scoring = make_scorer(lambda y, p: p[y == 1].mean() / p[y == 0].mean())
    features, y = make_classification(200, 4, class_sep=5, flip_y=0, random_state=0)
    with pytest.raises(ValueError, match="infinite on a test fold"):
        CVCSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]}, scoring=scoring).fit(
            features, y
        )


@pytest.mark.parametrize(
    "metric",
    [
        lambda y, p: np.mean([np.mean(p[y == k] == k) for k in np.unique(y)]),
        lambda y, p: 2 * np.sum(y * p) / max(1, y.sum() + p.sum()),
    ],
)
def test_custom_score_that_compares_classes_needs_them_in_each_fold(metric):
    options = {"groups": GROUPS, "cv": LeaveOneGroupOut(), "scoring": make_scorer(metric)}
    with pytest.raises(ValueError, match="one class"):
        cross_val_losses({"a": LogisticRegression()}, XC, GROUPS % 2, **options)


def test_error_in_a_metric_fails_only_its_candidate():
    def compute_error(y, p):
        if np.ptp(p) < 1:
            raise ValueError("constant")
        return abs(y - p).mean()

    search = CVCSearchCV(Ridge(), {"alpha": [1, 2, 1e9]}, scoring=make_loss_scorer(compute_error))
    with pytest.warns(FitFailedWarning, match="1 of 3"):
        assert np.isnan(search.fit(X, Y).cv_results_["mean_test_score"]).tolist() == [0, 0, 1]


def compute_site_error(y, p, groups):
    return pd.Series(abs(np.asarray(y) - p)).groupby(np.asarray(groups)).mean().mean()


def test_groups_reach_a_scorer_outside_a_search():
    with config_context(enable_metadata_routing=True):
        scoring = make_loss_scorer(compute_site_error).set_score_request(groups=True)
        saved = prediction_losses(Y, {"a": 0 * Y}, scoring=scoring, groups=GROUPS)
        fitted = cross_val_losses(RIDGES, X, Y, cv=GroupKFold(3), scoring=scoring, groups=GROUPS)
    assert saved.values.mean() == pytest.approx(compute_site_error(Y, 0 * Y, GROUPS))
    train, test = next(GroupKFold(3).split(X, Y, GROUPS))
    predicted = Ridge(1).fit(X[train], Y[train]).predict(X[test])
    expected = compute_site_error(Y[test], predicted, GROUPS[test])
    assert fitted.values[test, 0].mean() == pytest.approx(expected)


def test_metadata_for_a_scikit_learn_metric_disables_its_closed_form():
    with config_context(enable_metadata_routing=True):
        scoring = make_loss_scorer(metrics.mean_pinball_loss).set_score_request(alpha="level")
        assert_drop_in(Ridge(), ALPHAS, X, Y, {"level": 0.9}, scoring=scoring)


def test_scorers_may_disagree_about_weights():
    with config_context(enable_metadata_routing=True):
        scoring = {
            name: get_scorer("r2").set_score_request(sample_weight=name == "weighted")
            for name in ("weighted", "plain")
        }
        model, params = Ridge().set_fit_request(sample_weight=True), {"sample_weight": WEIGHT}
        assert_drop_in(model, ALPHAS, X, Y, params, scoring=scoring, refit="plain")


def test_weights_under_an_alias_reach_the_last_step_of_a_pipeline():
    with config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=False).set_score_request(sample_weight="w")
        model, grid = make_pipeline(StandardScaler(), ridge), {"ridge__alpha": [1, 30]}
        search = CVCSearchCV(model, grid, cv=CV).fit(X, Y, w=WEIGHT)
        actual, expected = assert_drop_in(ridge, ALPHAS, X, Y, {"w": WEIGHT})
        assert actual.score(X, Y, w=WEIGHT) == pytest.approx(expected.score(X, Y, w=WEIGHT))
    np.testing.assert_allclose(search.losses_.sample_weight, WEIGHT)


def test_saved_predictions_give_a_custom_scorer_the_pandas_target():
    y = pd.Series(Y, index=np.arange(91)[::-1])
    scoring = make_loss_scorer(lambda y, p: np.average(abs(y - p), weights=WEIGHT[y.index]))
    losses = prediction_losses(y, {"a": 0 * y}, scoring=scoring)
    assert losses.values.mean() == pytest.approx(np.average(abs(Y), weights=WEIGHT[::-1]))


def test_bins_leave_time_and_block_size_alone():
    time, scoring = np.arange(91), make_loss_scorer(lambda y, p: abs(y - p).mean())
    search = CVCSearchCV(Ridge(), ALPHAS, cv=TimeSeriesSplit(3), scoring=scoring, block_size=4)
    losses = search.fit(X, Y, time=time).losses_
    assert losses.block_size == 4 and losses.groups is None
    np.testing.assert_array_equal(losses.time, time[losses.rows])
    assert (np.diff(losses.bins) >= 0).all() and len(set(losses.bins)) == 50


def compute_missed_probability(y, p):
    return 1 - p[np.arange(len(y)), y]


def test_estimator_scorer_for_a_loss_needs_no_state():
    model, loss = (
        LogisticRegression().fit(XC, Y3),
        RowLoss(compute_missed_probability, "predict_proba"),
    )
    scorer = pickle.loads(pickle.dumps(make_estimator_scorer(loss, model)))
    rows = Y3 == 2  # one class of three
    expected = -np.average(1 - model.predict_proba(XC[rows])[:, 2], weights=WEIGHT[rows])
    assert scorer(model, XC[rows], Y3[rows], sample_weight=WEIGHT[rows]) == pytest.approx(expected)
    assert vars(scorer) == {"scoring": loss}


@pytest.mark.parametrize("name", ["groups", "time", "sample_weight"])
def test_metadata_with_another_index_is_refused(name):
    shuffled = pd.Series(GROUPS + 1).sample(frac=1, random_state=0)
    for features, y in [(pd.DataFrame(X), Y), (X, pd.Series(Y))]:
        with pytest.raises(ValueError, match=f"index of {name} differs"):
            CVCSearchCV(Ridge(), ALPHAS).fit(features, y, **{name: shuffled})
