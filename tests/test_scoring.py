"""Every score equals scikit-learn's, and its row losses carry its mean and its spread."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import CV, GROUPS, WEIGHT, XC, Y3, YC, X, Y, assert_drop_in
from sklearn import linear_model, metrics
from sklearn.cluster import KMeans
from sklearn.covariance import EllipticEnvelope, LedoitWolf
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_selection import RFE, RFECV
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cvc_nb import CVCSearchCV, RowLoss, cross_val_losses, cvc, vfold_cvc
from cvc_nb._scoring import names
from cvc_nb._scoring.scoring import make_row_scorer

POSITIVE = np.exp(Y / 100)
TEXT = np.where(YC, "no", "yes")
TEXT3 = np.array(["x", "b", "m"], dtype=object)[Y3]
LABELS = np.column_stack([YC, Y3 == 1, XC[:, 1] > 0]).astype(int)
DEPTHS, PENALTIES = {"max_depth": [1, 4]}, {"C": [0.01, 1]}
TREE, LOGISTIC = DecisionTreeClassifier(random_state=0), linear_model.LogisticRegression()
RIDGES = {alpha: linear_model.Ridge(alpha) for alpha in (1, 30)}
WEIGHTS = pytest.mark.parametrize(
    "params", [{}, {"sample_weight": WEIGHT}], ids=["plain", "weighted"]
)
CLASSIFICATION_NAMES = [
    name for name in names.SUPPORTED_NAMES if name not in names.REGRESSION_SCORES
]
BINARY_NAMES = [*names.RATIOS, "roc_auc"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_matches_grid_search(model, grid, X, y, params, scoring):
    if isinstance(scoring, str) and scoring not in metrics.get_scorer_names():
        pytest.skip("this scikit-learn lacks the scorer")
    search, reference = assert_drop_in(model, grid, X, y, params, scoring=scoring)
    assert search.score(X, y) == pytest.approx(reference.score(X, y))
    losses, name = search.losses_, str(scoring)
    is_skill_score = any(word in name for word in ("r2", "d2", "explained"))
    if np.ndim(y) == 2 and (is_skill_score or "root" in name):
        return search
    rows = losses.folds == 0
    weight = None if losses.sample_weight is None else losses.sample_weight[rows]
    values = losses.metric.value(np.average(losses.values[rows], axis=0, weights=weight))
    values = values if losses.metric.greater_is_better else -values
    scores = reference.cv_results_["split0_test_score"]
    if is_skill_score:  # the fold has its own baseline
        values, scores = ((1 - v) / (1 - v[0]) for v in (values, scores))
    np.testing.assert_allclose(values, scores, atol=1e-9)
    return search


def test_every_name_works_or_is_refused_with_a_reason():
    assert set(metrics.get_scorer_names()) <= {*names.SUPPORTED_NAMES, *names.UNSUPPORTED_NAMES}
    assert len(names.SUPPORTED_NAMES) >= 54
    for scoring in ["neg_max_error", make_scorer(metrics.max_error, greater_is_better=False)]:
        with pytest.raises(ValueError, match="rests on one row"):
            make_row_scorer(scoring, [linear_model.Ridge()], Y)


@WEIGHTS
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("scoring", names.REGRESSION_SCORES)
def test_regression(scoring, outputs, params):
    y = POSITIVE if outputs == 1 or "deviance" in scoring else np.column_stack([POSITIVE, WEIGHT])
    assert_matches_grid_search(DecisionTreeRegressor(random_state=0), DEPTHS, X, y, params, scoring)


@WEIGHTS
@pytest.mark.parametrize(
    "scoring", [name for name in CLASSIFICATION_NAMES if "samples" not in name]
)
def test_classes(scoring, params):
    assert_matches_grid_search(TREE, DEPTHS, XC, 2 * YC - 1, params, scoring)
    if scoring not in BINARY_NAMES and not (params and "ovo" in scoring):
        assert_matches_grid_search(
            TREE, DEPTHS, XC, Y3 if scoring == "average_precision" else TEXT3, params, scoring
        )


@WEIGHTS
@pytest.mark.parametrize(
    "scoring",
    ["f1_samples", "jaccard_samples", "precision_macro", "recall_weighted", "f1_micro", "roc_auc"],
)
def test_several_labels(scoring, params):
    assert_matches_grid_search(TREE, DEPTHS, XC, LABELS, params, scoring)


def test_rankings_from_a_decision_function_and_a_fast_path():
    assert_matches_grid_search(SVC(), PENALTIES, XC, TEXT, {}, "roc_auc")
    assert_matches_grid_search(
        SVC(), PENALTIES, XC, YC + 1, {}, "average_precision"
    )  # the positive class comes first
    boosting = GradientBoostingClassifier(random_state=0)
    assert_matches_grid_search(boosting, {"n_estimators": [1, 5]}, XC, YC, {}, "average_precision")


def test_a_clustering_against_known_classes():
    model = KMeans(n_init=1, random_state=0)
    assert_matches_grid_search(
        model, {"n_clusters": [1, 2, 5]}, XC, TEXT3, {}, "adjusted_rand_score"
    )


@pytest.mark.parametrize("name", [name for name in CLASSIFICATION_NAMES if "samples" not in name])
def test_closed_forms_are_the_jackknife(name):
    if name not in metrics.get_scorer_names() or name in [
        *names.PROBABILITY_SCORES,
        "adjusted_mutual_info_score",
    ]:
        pytest.skip("not a jackknife, or not an exact one")
    y = YC if name in BINARY_NAMES else Y3
    model, rows = DecisionTreeClassifier(max_depth=3, random_state=0).fit(XC, y), np.arange(24)
    reference = metrics.get_scorer(name)
    without = [reference(model, XC[rows[rows != i]], y[rows[rows != i]]) for i in rows]
    losses = make_row_scorer(name, [model], y).compute_estimator_losses(
        model, XC[rows], y[rows], None
    )[0][0]
    np.testing.assert_allclose(losses - losses.mean(), 23 * (without - np.mean(without)), atol=1e-9)


def score_macro_f1(model, X, y):
    return metrics.f1_score(y, model.predict(X), average="macro")


def score_probabilities(model, X, y=None):
    return metrics.roc_auc_score(y, model.predict_proba(X)[:, 1])


@WEIGHTS
@pytest.mark.parametrize(
    ("scoring", "y", "title"),
    [
        (make_scorer(metrics.fbeta_score, beta=2, pos_label="no"), TEXT, "F2"),
        (make_scorer(metrics.fbeta_score, beta=0.5, average="macro"), Y3, "macro F0.5"),
        (make_scorer(metrics.recall_score, pos_label=0), YC, "recall"),
        (
            make_scorer(
                metrics.average_precision_score, response_method="predict_proba", pos_label="no"
            ),
            TEXT,
            "average precision",
        ),
        (metrics.get_scorer("roc_auc"), TEXT, "AUC"),
        (metrics.get_scorer("neg_log_loss"), TEXT3, "log loss"),
        (score_macro_f1, TEXT3, "score_macro_f1"),
        (score_probabilities, YC, "score_probabilities"),
        (make_scorer(metrics.cohen_kappa_score), Y3, "cohen_kappa_score"),
        (metrics.get_scorer("recall_macro"), Y3, "macro recall"),
        (make_scorer(metrics.rand_score), Y3, "Rand index"),
        (make_scorer(metrics.precision_score, zero_division=1), YC, "precision"),
        (
            make_scorer(
                metrics.hinge_loss, greater_is_better=False, response_method="decision_function"
            ),
            YC,
            "hinge_loss",
        ),
    ],
)
def test_scorers_for_classes(scoring, y, title, params):
    search = assert_matches_grid_search(LOGISTIC, PENALTIES, XC, y, params, scoring)
    assert search.losses_.metric.name == title
    assert search.losses_.metric.greater_is_better == ("loss" not in title)
    assert pickle.loads(pickle.dumps(search)).score(XC, y) == search.score(XC, y)


@pytest.mark.parametrize("name", ["roc_auc", "f1_samples"])
def test_scorer_objects_for_several_labels(name):
    assert_matches_grid_search(TREE, DEPTHS, XC, LABELS, {}, metrics.get_scorer(name))


def score_cost(model, X, y):
    """Reads a column of X, the index of y, a step of the model, and predictions on other rows."""
    shifted = abs(model.predict(X + 1) - model.predict(X)).mean()
    errors = X["cost"].loc[y.index].abs() * abs(y - model.predict(X))
    return -errors.mean() - shifted - abs(model[-1].coef_).sum()


def test_a_scorer_may_read_the_model_and_the_rows():
    frame = pd.DataFrame(X, columns=["cost", *"abcde"], index=np.arange(91)[::-1])
    model = make_pipeline(StandardScaler(), linear_model.Ridge())
    assert_matches_grid_search(
        model, {"ridge__alpha": [1, 30]}, frame, pd.Series(Y, frame.index), {}, score_cost
    )


def test_make_scorer_may_read_the_index_of_y():
    def by_index(y, p):
        return np.average(abs(y - p), weights=WEIGHT[y.index])

    scoring = make_scorer(by_index, greater_is_better=False)
    assert_matches_grid_search(
        linear_model.Ridge(), {"alpha": [1, 30]}, X, pd.Series(Y), {}, scoring
    )


def cubic_error(y, p):
    return abs(y - p) ** 3


CUBED = make_scorer(lambda y, p: cubic_error(y, p).mean(), greater_is_better=False)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": CV},
        {"cv": 3, "groups": np.arange(600) % 150},
        {"cv": RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)},
        {"cv": TimeSeriesSplit(3)},
    ],
    ids=["rows", "groups", "repeats", "forward"],
)
def test_bins_give_the_standard_error_of_the_rows(options):
    rng = np.random.default_rng(0)
    features = rng.uniform(size=(600, 2))
    y = features.sum(axis=1) + rng.uniform(size=600)
    binned, exact = (
        vfold_cvc(RIDGES, features, y, scoring=s, **options) for s in (CUBED, cubic_error)
    )
    np.testing.assert_allclose(binned.risk, exact.risk, rtol=0.02)
    assert binned.n_units <= 51
    assert 0.6 < binned.gap_se.max() / exact.gap_se.max() < 1.6  # 3 standard errors with 25 bins


def test_bins_keep_groups_whole():
    groups = np.arange(91) % 70
    losses = cross_val_losses(RIDGES, X, Y, cv=3, groups=groups, scoring=CUBED)
    bins = losses.bins
    np.testing.assert_array_equal(losses.groups, groups)
    assert (pd.Series(bins).groupby(groups).nunique() == 1).all() and len(set(bins)) < 70


class CustomScoreClassifier(linear_model.LogisticRegression):
    def score(self, X, y):
        return self.predict_proba(X)[np.arange(len(y)), y].mean()


@pytest.mark.parametrize(
    ("model", "grid", "y"),
    [
        (linear_model.PoissonRegressor(), {"alpha": [0.1, 1]}, POSITIVE),
        (linear_model.GammaRegressor(), {"alpha": [0.1, 1]}, POSITIVE),
        (linear_model.TweedieRegressor(power=1.5), {"alpha": [0.1, 1]}, POSITIVE),
        (EllipticEnvelope(random_state=0), {"contamination": [0.1, 0.4]}, 2 * YC - 1),
        (LedoitWolf(), {"assume_centered": [False, True]}, None),
        (CustomScoreClassifier(), PENALTIES, YC),
        (
            make_pipeline(StandardScaler(), CustomScoreClassifier()),
            {"customscoreclassifier__C": [0.01, 1]},
            YC,
        ),
        (RFECV(LOGISTIC, cv=2, step=3, scoring="f1"), {"estimator__C": [0.01, 1]}, YC),
        (RFE(CustomScoreClassifier()), {"n_features_to_select": [1, 5]}, YC),
        (linear_model.RANSACRegressor(random_state=0), {"min_samples": [10, 30]}, Y),
    ],
)
def test_an_estimators_own_score(model, grid, y):
    if isinstance(model, EllipticEnvelope) and sklearn.__version__ == "1.7.0":
        pytest.skip("GridSearchCV itself fails on it")
    assert_drop_in(model, grid, X if y is Y or y is POSITIVE else XC, y)


@pytest.mark.parametrize(
    "scoring",
    [
        "balanced_accuracy",
        "f1",
        "recall_macro",
        "matthews_corrcoef",
        "average_precision",
        score_macro_f1,
        make_scorer(metrics.cohen_kappa_score),
    ],
)
def test_folds_with_one_class_are_refused_before_any_fit(scoring):
    class Unfittable(DummyClassifier):
        def fit(self, X, y):
            pytest.fail("fitted")

    with pytest.raises(ValueError, match="one class"):
        cross_val_losses(
            {"a": Unfittable()},
            XC,
            GROUPS % 2,
            groups=GROUPS,
            cv=LeaveOneGroupOut(),
            scoring=scoring,
        )


def test_a_score_that_takes_no_weights_counts_rows_equally():
    with pytest.warns(UserWarning, match="count equally"):
        search, _ = assert_drop_in(
            KernelDensity(), {"bandwidth": [1, 2]}, X, None, {"sample_weight": WEIGHT}
        )
    assert search.losses_.sample_weight is None


def test_a_class_that_most_folds_lack_is_refused_but_a_rare_one_is_not():
    y, tests = np.tile([0, 1], 50), np.arange(100).reshape(5, 20)
    y[:3] = 2
    make_row_scorer("f1_macro", [TREE], y).prepare(y, list(tests))
    y[:12] = 2
    with pytest.raises(ValueError, match="class 2 is missing from 4 of 5"):
        make_row_scorer("f1_macro", [TREE], y).prepare(y, list(tests))


def test_leave_one_out_refuses_a_custom_class_score_and_accepts_its_row_loss():
    def compute_costs(y_true, y_pred):
        return 5 * (y_true > y_pred) + (y_true < y_pred)

    X, y = XC[:30], YC[:30]
    scoring = make_scorer(lambda y, p: compute_costs(y, p).mean(), greater_is_better=False)
    with pytest.raises(ValueError, match=r"loss\(y_true, y_pred\)"):
        cross_val_losses({"a": TREE}, X, y, cv=LeaveOneOut(), scoring=scoring)
    losses = cross_val_losses({"a": TREE}, X, y, cv=LeaveOneOut(), scoring=compute_costs)
    expected = -cross_val_score(TREE, X, y, cv=LeaveOneOut(), scoring=scoring)
    np.testing.assert_array_equal(losses.values[:, 0], expected)


def test_a_function_gives_row_losses():
    def pinball(y, p, q=0.9):
        return np.maximum(q * (y - p), (1 - q) * (p - y))

    search = CVCSearchCV(linear_model.Ridge(), {"alpha": [1, 9]}, cv=CV, scoring=pinball).fit(X, Y)
    scorer = make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    assert search.score(X, Y) == pytest.approx(scorer(search.best_estimator_, X, Y))
    assert -search.best_score_ == pytest.approx(search.confidence_set_.risk.min(), rel=0.02)
    assert cvc(search.losses_).names and not search.losses_.metric.greater_is_better


@pytest.mark.parametrize(
    "loss",
    [
        lambda y, p: abs(y - p),
        lambda y, p: abs(y - p).reshape(len(y), -1).mean(axis=1),
        lambda y, p: abs(y - p).mean(axis=1),
        lambda y, p: abs(y.ravel() - p),
        partial(lambda y, p, power: abs(y - p) ** power, power=1),
    ],
)
def test_a_function_with_a_one_column_target(loss):
    models = {"column": linear_model.LinearRegression(), "flat": linear_model.Lasso()}
    actual = cross_val_losses(models, X, pd.DataFrame(Y, np.arange(91)[::-1]), scoring=loss)
    expected = cross_val_losses(models, X, Y, scoring="neg_mean_absolute_error")
    np.testing.assert_allclose(actual.values, expected.values)


def test_a_loss_of_probabilities_with_a_one_column_target():
    missed = RowLoss(lambda y, p: 1 - p[np.arange(len(y)), y], response="predict_proba")
    flat, column = (
        cross_val_losses({"a": TREE}, XC, y, cv=CV, scoring=missed) for y in (Y3, Y3[:, None])
    )
    np.testing.assert_array_equal(flat.values, column.values)
