"""Properties that every result has, on seeded tables that are small, skewed or discrete."""

from dataclasses import replace

import numpy as np
import pytest

from cvc_nb import LossMatrix, cvc, prediction_losses, winner_risk
from cvc_nb._core.records import HalfSampleRefit, Metric


def generate_tables(count=60):
    """Yield `count` small tables: skewed, spread out, with near copies, some with folds."""
    rng = np.random.default_rng(0)
    for index in range(count):
        shape = row_count, column_count = rng.choice([4, 6, 12, 40]), rng.integers(2, 7)
        losses = rng.lognormal(0, rng.choice([0.2, 1, 2]), shape)
        losses += rng.choice([0, 1, 5]) * rng.random(column_count)
        if index % 3 == 0:
            losses[:, 1] = losses[:, 0] + rng.normal(0.01, 0.01, row_count)
        folds = np.arange(row_count) % 4 if index % 2 else None
        yield LossMatrix(losses, list(range(column_count)), folds=folds)


@pytest.mark.parametrize("method", ["corrected", "softmin"])
def test_membership_pvalues_and_ranks_agree(method):
    for table in generate_tables(40):
        result = cvc(table, method=method, n_resamples=200)
        assert result.pvalues[result.best] > 0.45
        for alpha in (0.01, 0.05, 0.3, 0.9):
            frame = result.at(alpha).to_frame()
            assert frame["in_set"].equals(frame["pvalue"] > alpha) and frame["in_set"].iloc[0]
            assert (result.at(alpha).rank_intervals()["low"][frame["in_set"]] == 1).all()


@pytest.mark.parametrize("is_bare", [True, False])
def test_bounds_stay_within_the_range_of_a_bounded_score(is_bare):
    rng, clipped_count = np.random.default_rng(0), 0
    for _ in range(40):
        groups = np.arange(120) % rng.integers(4, 7)
        probability = rng.beta(0.5, 0.5, (6, 4))[groups]
        values = 1.0 * (rng.random((120, 4)) < probability) if is_bare else probability
        metric = None if is_bare else Metric("AUC", 1, -1, lower=0, upper=1)
        table = LossMatrix(values, list("abcd"), groups=groups, metric=metric)
        result = cvc(table, greater_is_better=is_bare, n_resamples=200)
        winner = winner_risk(table, greater_is_better=is_bare, n_resamples=200)
        assert (result.score_regret_bound <= 1).all() and (result.regret_bound >= result.gap).all()
        assert (result.compare("a")[["low", "high"]].abs() <= 1).all(axis=None)
        assert 0 <= winner.low <= winner.estimate <= winner.high <= 1
        clipped_count += result.regret_bound.max() == 1
    assert clipped_count > 10


def test_an_unbounded_loss_gets_infinity_rather_than_an_exponential():
    infinite_count = 0
    for table in generate_tables():
        result = cvc(table, n_resamples=200)
        limits = np.append(result.regret_bound, result.compare(0)[["low", "high"]].abs())
        assert (np.isinf(limits) | (limits < 30 * np.ptp(table.values))).all()
        has_infinite_bound = np.isinf(result.regret_bound).any()
        assert ("bounds are infinite" in repr(result)) == has_infinite_bound
        assert "inf" not in result.summary().text
        infinite_count += has_infinite_bound
    assert 0 < infinite_count < 40


@pytest.mark.parametrize("outliers", [[1e3], [1e6], [1e150], [1e6] * 4, [1e3, 1e6, 1e9]])
@pytest.mark.parametrize(("row_count", "column_count"), [(150, 4), (500, 80), (100, 150)])
def test_an_outlier_in_a_poor_rival_changes_little(outliers, row_count, column_count):
    rng = np.random.default_rng(0)
    clean = rng.exponential(size=(row_count, column_count))
    clean[:, -1] += 1.5
    dirty = clean.copy()
    dirty[rng.choice(row_count, len(outliers), replace=False), -1] = outliers
    expected, result = (cvc(losses, block_size=1, n_resamples=1000) for losses in (clean, dirty))
    assert column_count - 1 not in result and result.beaten_by[-1] is not None
    np.testing.assert_allclose(result.regret_bound[:-1], expected.regret_bound[:-1], rtol=0.15)
    assert result.regret_bound[-1] >= result.gap[-1]
    assert result.compare(0).loc[column_count - 1, "verdict"] == "worse"
    assert result.compare(column_count - 1).loc[0, "verdict"] == "better"
    assert result.rank_intervals().loc[column_count - 1, "low"] > 1


def test_outliers_with_weights_folds_copies_and_failures():
    rng = np.random.default_rng(0)
    losses = rng.exponential(size=(400, 3)) + np.array([0, 0.02, 2])
    losses[5, 2] = 1e6
    losses = np.column_stack([np.full(400, np.inf), losses[:, [0, 0, 2, 1, 2]]])
    probe = HalfSampleRefit(np.arange(80), 0.1 * rng.normal(size=(80, 6)))
    table = LossMatrix(losses, list("abcdef"), folds=np.arange(400) % 5, probe=probe)
    for variant in (table, replace(table, sample_weight=rng.uniform(1, 2, 400))):
        result = cvc(variant)
        assert result.included == list("bce") and result.regret_bound[result.mask].max() < 0.5


def test_a_candidate_is_not_helped_by_truncation():
    losses = np.random.default_rng(0).exponential(size=(300, 2)) + np.array([1, 0])
    losses[0, 1] = 1e6
    result = cvc(losses)
    assert result.included == [0, 1] and result.regret_bound[1] > 1e6 / 300
    assert 0.5 < result.regret_bound[0] < 2


@pytest.mark.parametrize("scoring", ["f1", "precision", "recall", "balanced_accuracy", "roc_auc"])
@pytest.mark.parametrize("hit_count", [0, 8, 15])
def test_equal_predictions_on_few_positives_are_not_proved_equal(scoring, hit_count):
    y, y_pred = 1 * (np.arange(600) < 15), 1 * (np.arange(600) < hit_count)
    losses = prediction_losses(y, {"a": y_pred, "b": y_pred}, scoring=scoring)
    row = cvc(losses).compare("a", margin=0.02).loc["b"]
    assert row["low"] < -1 / 15 and row["high"] > 1 / 15 and row["verdict"] == "undecided"


def test_max_regret_is_in_the_units_of_the_score():
    noise = np.random.default_rng(0).normal(0, 2000, (400, 3))
    losses = noise - noise.mean(axis=0) + [10_200, 10_100, 10_000]
    result = cvc(LossMatrix(losses, list("abc"), metric=Metric("RMSE", is_sqrt=True)))
    bounds = result.score_regret_bound
    assert len(result) == 3 and bounds.max() < 5 < result.regret_bound.min()
    np.testing.assert_array_equal(result.summary().table["regret_bound"], bounds[::-1])
    choices = [result.simplest([1, 2, 3], max_regret=limit) for limit in (None, *bounds[:2], 0)]
    assert choices == ["a", "a", "b", "c"]
    for invalid in (-1, np.nan, "1", True):
        with pytest.raises(ValueError, match="max_regret"):
            result.simplest([1, 2, 3], max_regret=invalid)


def test_winner_risk_explains_an_infinite_limit():
    errors = np.random.default_rng(0).normal(size=(500, 2))
    heavy = np.exp(3 * errors)
    loss, score = winner_risk(heavy), winner_risk(-heavy, greater_is_better=True)
    assert loss.high == -score.low == np.inf and "heavy tail" in repr(loss)
    assert np.isfinite(winner_risk(errors**2).high)


@pytest.mark.parametrize(("scoring", "expected"), [("f1_macro", 20), ("f1_weighted", 1)])
def test_a_rare_class_has_influence_only_if_classes_count_alike(scoring, expected):
    y = np.repeat([0, 1, 2], [300, 285, 15])
    assert prediction_losses(y, {"a": y}, scoring=scoring).metric.row_influence == expected
