"""`winner_risk`: its inputs, its agreement with the definition, its coverage and its memory."""

import dataclasses
import itertools
import pickle
import time
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

from cvc_nb import CVCSearchCV, LossMatrix, cvc, simulate, summarize, winner_risk
from cvc_nb._core.records import Metric
from cvc_nb._inference.optimism import MAX_BINS
from cvc_nb.simulation import at_least, close_to


@pytest.fixture
def losses():
    return np.random.default_rng(0).exponential(size=(120, 6))


def get_numbers(result):
    return np.array([result.naive, result.estimate, result.low, result.high, result.optimism])


@pytest.mark.parametrize("weight", [np.ones(5), np.array([1.0, 2, 3, 5, 8])])
def test_matches_an_enumeration_of_every_resample(losses, weight):
    table = losses[:5]
    winner = (weight @ table).argmin()
    gaps = []
    for drawn in map(list, itertools.product(range(5), repeat=4)):
        choice, out = (weight[drawn] @ table[drawn]).argmin(), np.setdiff1d(range(5), drawn)
        gaps.append(np.average(table[out, choice] - table[out, winner], weights=weight[out]))
    result = winner_risk(table, sample_weight=weight, n_resamples=50_000)
    assert result.name == winner
    assert result.naive == pytest.approx(np.average(table[:, winner], weights=weight))
    assert close_to(result.optimism, np.mean(gaps), np.std(gaps) / np.sqrt(50_000))


def test_every_container_gives_the_same_answer(losses):
    columns = dict(zip("abcdef", losses.T, strict=True))
    before, expected = losses.copy(), winner_risk(losses)
    for table in (columns, pd.DataFrame(columns), pl.DataFrame(columns)):
        result = winner_risk(table)
        assert result.name == "abcdef"[expected.name] == cvc(table).best
        np.testing.assert_allclose(get_numbers(result), get_numbers(expected))
    np.testing.assert_allclose(get_numbers(winner_risk(losses.tolist())), get_numbers(expected))
    np.testing.assert_array_equal(losses, before)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_narrow_types(losses, dtype):
    wrong = losses > 1
    assert winner_risk(wrong.astype(dtype)) == winner_risk(wrong.astype(float))


def test_reads_the_losses_of_a_search():
    search = CVCSearchCV(Ridge(), {"alpha": [0.01, 0.1, 1]}, scoring="neg_mean_squared_error")
    search.fit(*load_diabetes(return_X_y=True))
    result = winner_risk(search.losses_)
    assert result.name == search.confidence_set_.best
    assert result.naive == pytest.approx(search.confidence_set_.risk.min())


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e300])
def test_any_scale(losses, scale):
    scaled = get_numbers(winner_risk(losses * scale))
    np.testing.assert_allclose(scaled / scale, get_numbers(winner_risk(losses)))


def test_a_large_offset_keeps_the_optimism_and_the_digits(losses):
    result = winner_risk(losses + 1e9)
    assert result.optimism == pytest.approx(winner_risk(losses).optimism, rel=1e-3)
    low, high = repr(result).removesuffix(").").split("interval ")[1].split(" to ")
    assert float(high) - float(low) == pytest.approx(result.high - result.low, rel=0.05)


def test_scores_are_reported_as_scores(losses):
    loss, score = winner_risk(losses), winner_risk(1 - losses, greater_is_better=True)
    assert score.name == loss.name
    expected = [1 - loss.naive, 1 - loss.estimate, 1 - loss.high, 1 - loss.low, loss.optimism]
    np.testing.assert_allclose(get_numbers(score), expected)


def test_infinite_columns_and_empty_or_weightless_rows_are_set_aside(losses):
    expected = winner_risk(losses)
    table = np.c_[np.r_[np.inf, np.zeros(119)], losses]
    table = np.vstack([table, np.full(7, np.nan), -1e6 * np.arange(7)])
    result = winner_risk(table, sample_weight=np.r_[np.ones(121), 0])
    assert result.name == expected.name + 1
    np.testing.assert_allclose(get_numbers(result), get_numbers(expected))


def test_unequal_groups_are_weighted_units(losses):
    sizes = np.random.default_rng(1).integers(1, 9, len(losses))
    rows, groups = np.repeat(losses, sizes, axis=0), np.repeat(np.arange(len(losses)), sizes)
    result = winner_risk(rows, groups=groups)
    assert result.naive == pytest.approx(rows.mean(axis=0).min())
    np.testing.assert_allclose(
        get_numbers(result), get_numbers(winner_risk(losses, sample_weight=sizes))
    )
    assert winner_risk(LossMatrix(rows, list(range(6)), groups=groups)) == result


def test_blocks_are_units(losses):
    result = winner_risk(np.repeat(losses, 5, axis=0), block_size=5)
    np.testing.assert_allclose(get_numbers(result), get_numbers(winner_risk(losses)))


def test_no_contest_means_no_optimism(losses):
    column = losses[:, :1]
    for table in (column, np.tile(column, 4), column + np.arange(3)):
        result = winner_risk(table)
        assert (result.name, result.optimism) == (0, 0)
        assert result.low < result.naive == result.estimate < result.high


def test_constant_losses():
    assert repr(winner_risk(np.full((8, 2), 0.5))).startswith(
        "Candidate 0 has a held-out mean of 0.5."
    )


def test_a_winner_without_mistakes_is_not_called_perfect():
    result = winner_risk({"flawless": np.zeros(100), "poor": np.arange(100) < 10}, block_size=1)
    assert result.estimate == 0 and 0.03 < result.high < 0.04


def test_the_result_is_frozen_picklable_and_repeatable(losses):
    result = winner_risk(losses)
    assert result == winner_risk(losses) == pickle.loads(pickle.dumps(result))
    assert result != winner_risk(losses, random_state=1)
    narrow = winner_risk(losses, alpha=0.2)
    assert result.low < narrow.low < narrow.high < result.high and "80% interval" in repr(narrow)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.estimate = 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alpha": 5}, "alpha"),
        ({"candidate": "unknown"}, "candidate='unknown'"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"n_resamples": None}, "n_resamples"),
        ({"n_resamples": 10**9}, "Too large"),
        ({"groups": [0, 1]}, "groups"),
        ({"groups": np.arange(120) % 2}, "Too few groups"),
        ({"sample_weight": -np.ones(120)}, "sample_weight"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_input_names_the_cause(losses, options, cause):
    with pytest.raises(ValueError, match=cause):
        winner_risk(losses, **options)


@pytest.mark.parametrize("case", ["rows", "unequal groups", "pooled rows", "pooled weights"])
def test_ten_equal_models_lose_their_optimism(case):
    def run_replicate(rng):
        n = 2 * MAX_BINS + 500 if case.startswith("pooled") else 200
        table, options = rng.normal(size=(n, 10)), {}
        if case == "unequal groups":
            options["groups"] = groups = rng.choice(40, n, p=np.arange(1, 41) / 820)
            table += rng.normal(size=(40, 10))[groups]
        if case == "pooled weights":
            options["sample_weight"] = rng.exponential(size=n)
        result = winner_risk(table, n_resamples=100, **options)
        covered = result.low <= 0 <= result.high
        return {"naive": result.naive, "estimate": result.estimate, "covered": covered}

    mean = summarize(simulate(run_replicate, replicates=300, seed=0, n_jobs=1)).iloc[0]
    assert not close_to(mean.naive, 0, mean.naive_se)
    assert close_to(mean.estimate, 0, mean.estimate_se)
    assert at_least(mean.covered, 0.95, 300)


@pytest.mark.parametrize("crossed", [False, True])
def test_a_shuffled_panel_is_covered(crossed):
    def run_replicate(rng):
        day, series = np.divmod(rng.permutation(120 * 10), 10)
        table = lfilter([1], [1, -0.5], rng.normal(size=(120, 5)), axis=0)[day]
        table += rng.normal(size=(1200, 5)) + crossed * rng.normal(size=(10, 5))[series]
        result = winner_risk(table, time=day, groups=series if crossed else None, n_resamples=200)
        return {"covered": result.low <= 0 <= result.high}

    assert at_least(
        simulate(run_replicate, replicates=150, seed=0, n_jobs=1).covered.mean(), 0.95, 150
    )


def trace_winner_risk(table):
    """Return `winner_risk` of `table`, its peak memory in MB, and its CPU time."""
    tracemalloc.start()
    try:
        start = time.process_time()
        result = winner_risk(table)
        return result, tracemalloc.get_traced_memory()[1] / 1e6, time.process_time() - start
    finally:
        tracemalloc.stop()


def test_two_million_mapped_rows(tmp_path):
    path, rng = tmp_path / "losses.npy", np.random.default_rng(0)
    table = np.lib.format.open_memmap(path, "w+", np.float32, (2_000_000, 50))
    for block in np.split(table, 100):
        rng.standard_normal(dtype=np.float32, out=block)
    result, megabytes, seconds = trace_winner_risk(table)
    del table, block
    path.unlink()
    assert megabytes < 200 and seconds < 30
    assert 4 < (result.high - result.low) * np.sqrt(2_000_000) < 10  # in standard errors


def test_thirty_thousand_candidates():
    result, megabytes, _ = trace_winner_risk(np.random.default_rng(0).normal(size=(500, 32_768)))
    assert megabytes < 2000
    assert result.naive < result.estimate and result.low < 0 < result.high


@pytest.mark.parametrize("metric", [Metric("AUC", 1, -1), Metric("RMSE", is_sqrt=True, lower=0)])
def test_the_sentence_and_score_use_the_metric(losses, metric):
    result = winner_risk(LossMatrix(losses / 6, list("abcdef"), metric=metric), candidate="c")
    assert result.name == "c" and result.naive == pytest.approx(losses[:, 2].mean() / 6)
    assert result.score == metric.value(result.estimate)
    assert result.score_interval[0] < result.score < result.score_interval[1]
    assert f"{metric.name} of {metric.value(result.naive):.2f}"[:-1] in repr(result)
    assert pickle.loads(pickle.dumps(result)) == result


def test_naming_the_winner_changes_nothing_and_a_failed_candidate_is_refused(losses):
    result = winner_risk(losses)
    assert winner_risk(losses, candidate=result.name) == result
    with pytest.raises(ValueError, match="infinite losses"):
        winner_risk(np.c_[losses, np.full(120, np.inf)], candidate=6)


@pytest.mark.parametrize("rank", [1, -1])
def test_the_runner_up_and_the_last_of_many_ties_are_covered(rank):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        table = rng.normal(size=(100, 100))
        candidate = table.mean(axis=0).argsort()[rank]
        result = winner_risk(table, candidate=candidate, n_resamples=200, block_size=1)
        covered.append(result.low <= 0 <= result.high)
    assert at_least(np.mean(covered), 0.95, 150)
