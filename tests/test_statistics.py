"""The test against an outside reference, and properties that hold for every table."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import safeguards
from benchmarks.cases import DEPENDENT_CASES, NOISE, NULL_CASES
from cvc_nb import LossMatrix, cross_val_losses, cvc, prediction_losses, simulate
from cvc_nb._inference.methods import Softmin
from cvc_nb._inference.safeguards import Safeguards
from cvc_nb._inference.sample import build_sample
from tools.notebooks import ROOT

REFERENCE = ROOT.parent / "shared/data"
METHODS = st.sampled_from(["corrected", "gaussian"])


@pytest.mark.skipif(
    not REFERENCE.exists(), reason="the R reference data is not beside the checkout"
)
def test_matches_the_r_reference():
    losses = pd.read_csv(REFERENCE / "argmincs_2023_losses.csv")
    expected = pd.read_csv(REFERENCE / "argmincs_2023_pvalues.csv")
    result = cvc(losses, method="gaussian", n_resamples=100_000)
    assert result.names == expected["candidate"].tolist()
    np.testing.assert_allclose(result.pvalues, expected["pvalue"], atol=0.02)


@pytest.mark.skipif(
    not REFERENCE.exists(), reason="the R reference data is not beside the checkout"
)
def test_softmin_matches_the_r_reference():
    losses = pd.read_csv(REFERENCE / "argmincs_2023_losses.csv")
    expected = pd.read_csv(REFERENCE / "argmincs_2023_softmin.csv")
    fixed = cvc(losses, method=Softmin("softmin", inverse_temperature=20))
    np.testing.assert_allclose(
        stats.norm.isf(fixed.pvalues), expected["statistic_at_lambda_20"], atol=1e-5
    )
    inclusion_rate = np.mean(
        [cvc(losses, method="softmin", random_state=s).mask for s in range(10)], axis=0
    )
    # Both choose lambda at random, ten times for each candidate.
    reference_rate = expected["share_kept"].to_numpy()
    variance = (
        (inclusion_rate + reference_rate) / 2 * (1 - (inclusion_rate + reference_rate) / 2) * 2 / 10
    )
    assert abs(inclusion_rate.sum() - reference_rate.sum()) <= 3 * np.sqrt(variance.sum())
    assert (abs(inclusion_rate - reference_rate) <= 3.5 * np.sqrt(variance)).all()


# MIN_COVERAGE is the documented coverage.
# With 1,500 runs, a true rate of 0.91 fails 996 times in 1,000.
RUN_COUNT, MIN_COVERAGE = 1500, 0.93
QUICK_CASES = NULL_CASES | {
    name: case
    for name, case in DEPENDENT_CASES.items()
    if ",000" not in name and "backt" not in name
}


@pytest.mark.parametrize("case", QUICK_CASES)
@pytest.mark.slow
def test_default_keeps_a_tied_best_candidate(case):
    def run_trial(rng):
        return {"kept": cvc(**QUICK_CASES[case](rng), n_resamples=500, random_state=rng).mask[0]}

    assert simulate(run_trial, replicates=RUN_COUNT)["kept"].mean() >= MIN_COVERAGE


@pytest.mark.parametrize("change", ["min_se_factor = 0", "cv_inflation = 0"])
@pytest.mark.slow
def test_coverage_on_fits_needs_the_variance_correction(change):
    runs = simulate(safeguards.measure_ablation, {"change": [change]}, replicates=RUN_COUNT)
    assert runs["with the change"].mean() < MIN_COVERAGE <= runs["the default"].mean()


def test_every_safeguard_has_an_ablation():
    ablations = safeguards.ABLATIONS.values()
    assert {ablation.field for ablation in ablations} == {f.name for f in fields(Safeguards)}
    assert all(getattr(Safeguards(), ablation.field) != ablation.value for ablation in ablations)


@pytest.mark.parametrize("noise", NOISE)
def test_independent_rows_are_not_pooled(noise):
    rng = np.random.default_rng(0)
    shapes = [(30, 2), (200, 5), (1000, 40), (3000, 3)] * 200
    samples = (build_sample(LossMatrix(NOISE[noise](rng, s), list(range(s[1])))) for s in shapes)
    assert np.mean([sample.kind == "rows" for sample in samples]) >= 0.95


def test_pooling_is_explained_and_can_be_turned_off():
    losses = DEPENDENT_CASES["AR(1) at 0.8"](np.random.default_rng(0))["losses"]
    for method in ("corrected", "softmin"):
        result = cvc(losses, method=method)
        assert result.n_units < 30 and "pooled" in repr(result) and "block_size=1" in repr(result)
    assert cvc(losses, block_size=1).n_units == cvc(losses, method="gaussian").n_units == 600


def test_a_table_sorted_by_class_is_not_a_time_series(tmp_path):
    rng, y = np.random.default_rng(0), np.repeat([2, 0, 1], 100)
    X = y[:, None] + rng.normal(0, 0.5, size=(300, 2))
    models = {"dummy": DummyClassifier(), "logistic": LogisticRegression()}
    fitted = cross_val_losses(models, X, y)
    fitted.save(tmp_path / "losses")
    saved = prediction_losses(
        y, {"constant": 0 * y, "rounded": X[:, 0].round().clip(0, 2).astype(int)}
    )
    for losses in (fitted, fitted.to_frame(), LossMatrix.load(tmp_path / "losses"), saved):
        assert cvc(losses).n_units == 300 and len(cvc(losses)) == 1
    repeated = cross_val_losses(models, X.repeat(5, axis=0), y.repeat(5))
    assert cvc(repeated).n_units < 300


@pytest.mark.parametrize("method", ["corrected", "gaussian", "softmin"])
@pytest.mark.parametrize("per_day", [1, 3])
@pytest.mark.parametrize("label", ["time", "groups"])
@pytest.mark.parametrize("form", [int, "datetime64[D]", str])
def test_rows_may_come_in_any_order(method, per_day, label, form):
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(200), per_day)
    losses = rng.normal(size=(200, 3)).cumsum(axis=0)[day] + rng.normal(size=(len(day), 3))
    weight = rng.uniform(1, 2, len(day))
    dates = day if form is int else day.astype("datetime64[D]").astype(form)
    if label == "groups" and form is int and per_day == 1:
        pytest.skip("row numbers say nothing about time")
    a, b = (
        cvc(
            losses[i],
            sample_weight=weight[i],
            block_size="auto",
            method=method,
            **{label: dates[i]},
        )
        for i in (np.arange(len(day)), rng.permutation(len(day)))
    )
    assert a.n_units == b.n_units < 20
    np.testing.assert_allclose(a.gap_se, b.gap_se)


@pytest.mark.parametrize("folds", [None, np.zeros(300), np.arange(300) % 5])
def test_rounding_error_rejects_no_candidate(folds):
    losses = np.random.default_rng(0).exponential(size=300)
    error = 1e-15 if folds is None else 1e-7  # a fit may be made in single precision
    for method in ("corrected", "gaussian", "softmin"):
        assert len(cvc(np.outer(losses, [1, 1 + error]), folds, method=method)) == 2


@st.composite
def draw_tables(draw):
    """Columns built from a few others: duplicates, constants, near-copies and extreme scales."""
    n = draw(st.integers(3, 40))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    base = np.column_stack([np.zeros(n), rng.exponential(size=(n, 2)), rng.random(n) < 0.2])
    size = st.sampled_from([0, 0, 1, 1, -1, 0.3, 1e-3, 1e-5, 1e-9, 1e6])
    mix = draw(arrays(float, st.tuples(st.just(5), st.integers(1, 7)), elements=size))
    return (base[:, :, None] * mix[:4]).sum(axis=1) + mix[4]


@given(draw_tables(), METHODS | st.just("softmin"), st.booleans())
def test_result_is_coherent(table, method, screen):
    result = cvc(table, method=method, screen=screen, n_resamples=200)
    assert result.best in result.included and result.at(0.99).included
    assert ((result.pvalues > 0) & (result.pvalues <= 1)).all()
    assert set(result.at(0.2).included) <= set(result.included)
    assert (result.regret_bound >= result.gap).all()
    repeated_result = cvc(table, method=method, screen=screen, n_resamples=200)
    ranks, comparison = result.rank_intervals(), result.compare(result.best)
    assert (ranks["low"] <= ranks["high"]).all() and ranks["low"].iloc[0] == 1
    assert (comparison["low"] <= comparison["difference"]).all() and "better" not in set(
        comparison["verdict"]
    )
    assert [rival is None for rival in result.beaten_by] == result.mask.tolist()
    assert repeated_result.to_frame().equals(result.to_frame())


@given(draw_tables(), METHODS, st.sampled_from([2.0**-600, 2.0**-60, 2.0**70, 2.0**600]))
def test_scale_and_order_do_not_matter(table, method, scale):
    options = {"method": method, "n_resamples": 5000, "block_size": 1}
    changed = cvc(scale * table[::-1, ::-1], **options).pvalues[::-1]
    np.testing.assert_allclose(changed, cvc(table, **options).pvalues, atol=5 * np.sqrt(0.5 / 5000))


@given(draw_tables(), METHODS, st.integers(0, 6))
def test_duplicate_column_changes_no_pvalue(table, method, column):
    order = [*range(table.shape[1]), column % table.shape[1]]
    expected = cvc(table, method=method).pvalues[order]
    np.testing.assert_allclose(cvc(table[:, order], method=method).pvalues, expected, atol=0.05)


@pytest.mark.parametrize("method", ["corrected", "gaussian", "softmin"])
@pytest.mark.parametrize("n", [5, 40, 20_000])
@pytest.mark.parametrize("constant", [1e-9, 0.1, 1e9])
def test_worse_by_a_constant_is_rejected(method, n, constant):
    a, b = np.random.default_rng(n).exponential(size=(2, n))
    result = cvc({"worse": a + constant, "a": a, "b": b}, method=method)
    assert "worse" not in result


def test_long_tables_lose_nothing_to_single_precision():
    rng = np.random.default_rng(0)
    table = rng.exponential(size=(100_000, 6))
    table[60_000:] += 1e5 * rng.random((40_000, 1))  # later rows make the columns near-identical
    result = cvc(table)
    direct = (table - table[:, [result.best]]).std(axis=0, ddof=1) / np.sqrt(len(table))
    np.testing.assert_allclose(result.gap_se, direct, rtol=1e-4)


def test_more_candidates_than_rows_agrees_with_the_formula_for_few():
    table = np.random.default_rng(0).normal(size=(30, 200))
    wide, narrow = cvc(table), cvc(table[:, np.argsort(table.mean(axis=0))[:20]])
    np.testing.assert_allclose(wide.gap_se[np.argsort(wide.gap)[:20]], narrow.gap_se, atol=1e-12)


def test_regret_bound_is_computed_only_when_asked(monkeypatch):
    calls = []
    monkeypatch.setattr(
        "cvc_nb._inference.result.compute_regret_bounds", lambda *a: calls.append(a) or np.ones(3)
    )
    result = cvc(np.random.default_rng(0).normal(size=(30, 3)))
    result.at(0.1), result.included, result.simplest([1, 2, 3]), result.plot()
    assert not calls
    result.to_frame(), repr(result)
    assert len(calls) == 1
