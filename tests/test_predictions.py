"""Saved predictions give scikit-learn's scores, in whatever form they were saved."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import CV, GROUPS, WEIGHT, XC, Y3, YC, X, Y
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict

from cvc_nb import RowLoss, cross_val_losses, cvc, prediction_losses
from cvc_nb._scoring import names

PETS = np.array(["cat", "dog", "eel"])[Y3]
TWO, THREE = (LogisticRegression().fit(XC, y) for y in (YC, PETS))
P2, P3 = TWO.predict_proba(XC), THREE.predict_proba(XC)


def compute_scores(y, predictions, **options):
    losses = prediction_losses(y, predictions, **options)
    values = losses.metric.value(np.average(losses.values, 0, losses.sample_weight))
    return values if losses.metric.greater_is_better else -values


@pytest.mark.parametrize("as_object", [False, True])
@pytest.mark.parametrize(
    "name", [n for n in metrics.get_scorer_names() if n in names.SUPPORTED_NAMES]
)
def test_every_score(name, as_object):
    if name in names.REGRESSION_SCORES:
        y = np.exp(Y / 1000)
        model, data = Ridge().fit(X, y), X
        forms = {"flat": model.predict(X), "column": model.predict(X)[:, None]}
    elif "samples" in name:
        y = np.column_stack([YC, Y3 == 1])
        forms = {"soft": np.column_stack([P2[:, 1], P3[:, 1]])}
        expected = getattr(metrics, name.split("_")[0] + "_score")
        actual = compute_scores(y, forms, scoring=metrics.get_scorer(name) if as_object else name)
        assert actual == pytest.approx(
            expected(y, forms["soft"] > 0.5, average="samples", zero_division=0)
        )
        return
    elif name in [*names.RATIOS, "roc_auc", "average_precision"]:
        y, model, data, forms = YC, TWO, XC, {"both": P2, "one": P2[:, 1].tolist()}
    else:
        frame = pd.DataFrame(P3, columns=[".pred_cat", ".pred_dog", ".pred_eel"])
        y, model, data, forms = PETS, THREE, XC, {"array": P3, "R": frame.iloc[:, ::-1]}
    actual = compute_scores(y, forms, scoring=metrics.get_scorer(name) if as_object else name)
    assert actual == pytest.approx(metrics.get_scorer(name)(model, data, y))


@pytest.mark.parametrize(
    "scoring", ["roc_auc", "f1", "neg_log_loss", metrics.make_scorer(metrics.cohen_kappa_score)]
)
def test_cross_validated_predictions_give_the_fitted_matrix(scoring):
    fitted = cross_val_losses({"a": TWO}, XC, YC, cv=CV, scoring=scoring)
    saved = {"a": cross_val_predict(TWO, XC, YC, cv=CV, method="predict_proba")}
    losses = prediction_losses(YC, saved, scoring=scoring, folds=fitted.folds)
    np.testing.assert_allclose(losses.values, fitted.values, atol=1e-12)
    assert losses.metric == fitted.metric


def test_target_and_metadata_columns_are_not_candidates():
    table = pd.DataFrame(
        {"pet": PETS, "a": THREE.predict(XC), "b": "cat", "owner": GROUPS, "w": WEIGHT}
    )
    read = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    losses = prediction_losses(read["pet"], read, groups=read["owner"], sample_weight=read["w"])
    assert losses.names == ["a", "b"] and losses.metric.name == "accuracy"
    assert cvc(losses).n_units == len(set(GROUPS))


def test_two_levels_of_columns_and_a_class_that_the_test_set_lacks():
    frame = pd.concat({"a": pd.DataFrame(P3), "b": pd.DataFrame(P3).iloc[:, ::-1]}, axis=1)[Y3 != 1]
    y, p = Y3[Y3 != 1], P3[Y3 != 1]
    assert compute_scores(y, frame) == pytest.approx(-metrics.log_loss(y, p, labels=[0, 1, 2]))
    assert compute_scores(y, {"a": p}, scoring="accuracy") == pytest.approx(
        np.mean(p.argmax(axis=1) == y)
    )


def test_logits_are_accepted_for_labels_and_rankings():
    logits = np.log(P2) + XC[:, :1]
    assert compute_scores(YC, {"a": logits}, scoring="accuracy") == pytest.approx(TWO.score(XC, YC))
    assert compute_scores(YC, {"a": logits}, scoring="roc_auc") == pytest.approx(
        metrics.roc_auc_score(YC, P2[:, 1])
    )


def test_one_hot_truth_and_columns_that_are_numbered_from_one():
    y = np.arange(50) % 10
    frame = pd.DataFrame(0.05 + 0.5 * np.eye(10)[y % 5], columns=[f"V{j + 1}" for j in range(10)])
    for truth in (y, np.eye(10)[y]):
        assert compute_scores(truth, {"a": frame}, scoring="accuracy") == 0.5


def test_functions():
    def plain(model, X, y):
        return metrics.roc_auc_score(y, model.predict_proba(X)[:, 1], max_fpr=0.5)

    missed = RowLoss(lambda y, p: 1 - p[np.arange(len(y)), y], response="predict_proba")
    assert compute_scores(YC, {"a": P2[:, 1]}, scoring=plain) == pytest.approx(plain(TWO, XC, YC))
    for scoring in (missed, lambda y, p: abs(y - p)):
        assert -compute_scores(YC, {"a": P2[:, 1]}, scoring=scoring) == pytest.approx(
            abs(YC - P2[:, 1]).mean()
        )


@pytest.mark.parametrize(
    ("y", "predictions", "options", "cause"),
    [
        (pd.Series(Y), {"a": pd.Series(Y)[::-1]}, {}, "index"),
        (Y, {"a": pd.Series(Y)}, {"groups": pd.Series(GROUPS)[::-1]}, "index"),
        (Y, {"a": Y[1:]}, {}, "91 rows"),
        (Y, {"a": np.where(YC, np.nan, Y)}, {}, "missing in"),
        (Y, Y, {}, "mapping"),
        (Y, {}, {}, "no candidate"),
        (PETS, {"a": Y3}, {}, "needs labels"),
        (Y3, {"a": Y3 + 1}, {}, "needs labels"),
        (YC, {"a": 2 * YC - 1}, {}, "needs labels"),
        (PETS, {"a": PETS}, {"scoring": "neg_log_loss"}, "probability for each class"),
        (PETS, {"a": P2}, {}, "2 columns"),
        (PETS, {"a": np.log(P3)}, {}, "softmax"),
        (YC, {"a": XC[:, 0]}, {"scoring": "f1"}, "needs labels"),
        (YC, {"a": YC}, {"scoring": "f1", "folds": YC + 5}, "one class"),
        (Y.round(), {"a": Y.round()}, {}, "classes or counts"),
        (Y, {"a": Y}, {"scoring": lambda model, X, y: model.coef_.sum()}, "only predictions"),
    ],
)
def test_bad_input_names_the_cause(y, predictions, options, cause):
    with pytest.raises(ValueError, match=cause):
        prediction_losses(y, predictions, **options)


@pytest.mark.parametrize(
    "format_name", [str, str.upper, ".pred_{}".format, "{}_prob".format, "P({})".format]
)
@pytest.mark.parametrize(
    "classes",
    [["cat", "dog", "eel"], ["ill", "not ill", "still"], [-1, 1, 11], ["A", "A+", "A-"]],
    ids=str,
)
def test_probability_columns_are_aligned_by_class_name(classes, format_name):
    y = np.array(classes)[Y3]
    table = pd.DataFrame(P3, columns=[format_name(str(label)) for label in classes])
    one_hot = pd.get_dummies(pd.Series(y))
    for truth in (y, one_hot, one_hot.iloc[:, ::-1], one_hot.add_prefix("is_")):
        actual = compute_scores(truth, {"a": table.iloc[:, [2, 0, 1]]}, scoring="neg_log_loss")
        assert actual == pytest.approx(-metrics.log_loss(Y3, P3))


@pytest.mark.parametrize("labels", [PETS, Y3, Y3 + 1])
def test_predicted_labels_are_aligned_with_one_hot_columns(labels):
    assert (
        compute_scores(pd.get_dummies(labels).iloc[:, ::-1], {"a": labels}, scoring="accuracy") == 1
    )


def test_outputs_are_aligned_by_column_name():
    y = pd.DataFrame({"u": Y, "v": -Y})
    swapped = y[["v", "u"]]
    predictions = {"a": swapped, "b": swapped.add_suffix("_pred"), "c": pd.DataFrame(y.to_numpy())}
    assert not prediction_losses(y, predictions).values.any()
    with pytest.raises(ValueError, match="do not match"):
        prediction_losses(y, {"a": y.set_axis(["height", "width"], axis=1)})
    with pytest.raises(ValueError, match="another order"):
        prediction_losses(y.to_numpy(), {"a": y, "b": swapped})


@pytest.mark.parametrize("scoring", ["roc_auc", "accuracy", "neg_log_loss"])
@pytest.mark.parametrize(
    ("classes", "first_name", "second_name"),
    [
        (["fraud", "ok"], ".pred_fraud", ".pred_ok"),
        (["fraud", "not fraud"], "probFraud", "NOT_FRAUD_score"),
        ([0, 1], "p0", "p1"),
    ],
)
def test_single_column_must_be_for_the_later_class(classes, first_name, second_name, scoring):
    y = np.array(classes)[YC]
    expected = compute_scores(y, {"a": P2}, scoring=scoring)
    actual = compute_scores(y, {"a": pd.Series(P2[:, 1], name=second_name)}, scoring=scoring)
    assert actual == pytest.approx(expected)
    column = pd.Series(P2[:, 0], name=first_name)
    for form in (column, column.to_frame()):
        with pytest.raises(ValueError, match="after class"):
            prediction_losses(y, {"a": form}, scoring=scoring)


def test_numbered_candidates_are_not_classes():
    table = pd.DataFrame({"model_0": P2[:, 1], "model_1": P2[:, 1]})
    assert compute_scores(YC, table) == pytest.approx(-metrics.log_loss(YC, P2))


def test_unrelated_column_names_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        prediction_losses(YC, {"a": pd.DataFrame(P2[:, ::-1], columns=["positive", "negative"])})


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        *((name, True) for name in ("accuracy", "r2", "neg_root_mean_squared_error")),
        *((name, False) for name in ("roc_auc", "f1", "f1_micro", "explained_variance")),
        ("neg_median_absolute_error", False),
        (lambda y_true, y_pred: abs(y_true - y_pred), True),
        (metrics.make_scorer(lambda y_true, y_pred: np.mean(y_true == y_pred)), False),
    ],
)
def test_metric_records_whether_row_losses_depend_on_other_rows(scoring, expected):
    y, predicted = np.random.default_rng(0).integers(2, size=(2, 40))
    assert prediction_losses(y, {"a": predicted}, scoring=scoring).metric.is_row_mean is expected
