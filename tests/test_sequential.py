"""`sequential_cvc` and `evaluate_sequentially`."""

import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.linear_model import Ridge

from cvc_nb import cross_val_losses, evaluate_sequentially, prediction_losses, sequential_cvc

BOUNDED = {"bounds": (0, 1)}
OPTIONS = st.sampled_from([{}, BOUNDED, BOUNDED | {"population_size": 400}])


def make_errors(seed, n_rows=400, rates=(0.2, 0.2, 0.3, 0.5, 0.8)):
    return 1.0 * (np.random.default_rng(seed).random((n_rows, len(rates))) < rates)


def assert_level_holds(misses, alpha=0.05):
    assert sum(misses) <= binom.ppf(0.999, len(misses), alpha)


class RecordingEvaluator:
    """Looks values up in `table`, counts each pair, and raises after `max_calls` calls."""

    def __init__(self, table, max_calls=np.inf):
        self.table, self.max_calls, self.counts = table, max_calls, Counter()

    def __call__(self, candidate, items):
        self.max_calls -= 1
        if self.max_calls < 0:
            raise KeyboardInterrupt
        self.counts.update((candidate, item) for item in items)
        return self.table[items, candidate]


def evaluate_table(table, evaluate=None, **options):
    evaluate, items = evaluate or RecordingEvaluator(table), list(range(len(table)))
    return evaluate_sequentially(evaluate, range(table.shape[1]), items, **BOUNDED | options)


@given(st.integers(0, 10**6), st.integers(1, 400), OPTIONS)
def test_longer_table_keeps_the_conclusions_of_its_prefix(seed, n_rows, options):
    errors = make_errors(seed)
    prefix, whole = (sequential_cvc(table, **options) for table in (errors[:n_rows], errors))
    assert prefix.eliminated_at == {k: n for k, n in whole.eliminated_at.items() if n <= n_rows}
    assert (whole.pvalues <= prefix.pvalues + 1e-12).all() and len(whole) >= 1
    assert (whole.mask == (whole.pvalues > 0.05)).all()


@given(st.integers(0, 10**6), OPTIONS)
def test_cells_after_elimination_are_not_read(seed, options):
    errors = make_errors(seed)
    expected = sequential_cvc(errors, **options)
    for column, row in expected.eliminated_at.items():
        errors[row:, column] = np.nan
    np.testing.assert_allclose(sequential_cvc(errors, **options).pvalues, expected.pvalues)


def test_scores_and_units_do_not_change_the_result():
    errors = make_errors(0)
    scores = sequential_cvc(100 - 50 * errors, bounds=(50, 100), greater_is_better=True)
    np.testing.assert_allclose(scores.pvalues, sequential_cvc(errors, **BOUNDED).pvalues)
    np.testing.assert_allclose(
        sequential_cvc(1e200 * errors).pvalues, sequential_cvc(errors).pvalues
    )
    assert scores.compare(0).loc[4, "verdict"] == "worse"


@pytest.mark.parametrize("parameter", ["groups", "time"])
def test_repeated_rows_are_one_step(parameter):
    errors, labels = make_errors(0), {parameter: np.arange(400).repeat(3)}
    actual, expected = sequential_cvc(errors.repeat(3, axis=0), **labels), sequential_cvc(errors)
    np.testing.assert_allclose(actual.pvalues, expected.pvalues)
    assert actual.eliminated_at == {k: 3 * n for k, n in expected.eliminated_at.items()}


@pytest.mark.parametrize("options", [BOUNDED, {}], ids=["bounded", "unbounded"])
def test_tied_best_is_kept_over_all_looks(options):
    tables = (make_errors(seed, 300, [0.3] * 4) for seed in range(200))
    assert_level_holds([0 not in sequential_cvc(table, **options) for table in tables])


def test_compare_covers_the_mean_so_far_under_drift():
    rates = np.c_[np.full(600, 0.3), np.linspace(0.1, 0.6, 600)]
    target, misses = (rates[:, 1] - rates[:, 0]).cumsum() / np.arange(1, 601), []
    for seed in range(40):
        errors = np.random.default_rng(seed).random((600, 2)) < rates
        looks = {
            n: sequential_cvc(errors[:n], **BOUNDED).compare(0).loc[1] for n in (100, 300, 600)
        }
        misses.append(any(not row.low <= target[n - 1] <= row.high for n, row in looks.items()))
        assert looks[600].high - looks[600].low < 0.25
    assert_level_holds(misses)


def test_invalid_tables_are_refused():
    errors, rng = make_errors(0), np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.integers(2, size=60)
    with_gap = errors.copy()
    with_gap[3, 1] = np.nan
    for losses, options, message in [
        (with_gap, {}, "Column 1 has a missing cell in row 3"),
        (errors - 1, BOUNDED, "row 0.*outside bounds"),
        (errors, {"bounds": (1, 0)}, "bounds must be"),
        (errors, {"population_size": 10}, "population_size=10"),
        (errors, {"groups": np.arange(400) % 7}, "more than one step"),
        (np.zeros((3, 2001)), {}, "Too large"),
        (cross_val_losses({"a": Ridge(), "b": Ridge(9)}, X, y), {}, "cross-validated"),
        (prediction_losses(y, {"a": X[:, 0], "b": X[:, 1]}, scoring="roc_auc"), {}, "not a mean"),
    ]:
        with pytest.raises(ValueError, match=message):
            sequential_cvc(losses, **options)


def test_names_stay_text_and_the_result_pickles():
    errors = pd.DataFrame(make_errors(0)[:, 2:], columns=["<b>", r"$\x$", "_c"])
    result = pickle.loads(pickle.dumps(sequential_cvc(errors, **BOUNDED)))
    ax = result.plot()
    ax.figure.canvas.draw()
    assert "<b>" not in result._repr_html_() and len(ax.get_legend().get_texts()) == 3


@pytest.mark.parametrize("target", ["items", "population"])
def test_evaluation_agrees_with_the_test_on_its_table(target):
    evaluator = RecordingEvaluator(errors := make_errors(1))
    result = evaluate_table(errors, evaluator, target=target)
    assert result.n_evaluations == evaluator.counts.total() == len(evaluator.counts) < errors.size
    size = 400 if target == "items" else None
    again = sequential_cvc(result.losses.to_numpy(), **BOUNDED, population_size=size)
    np.testing.assert_allclose(again.pvalues, result.pvalues)


def test_each_stop_is_reported():
    tied = make_errors(0, 2000, [0.2])[:, [0, 0, 0]]
    assert evaluate_table(make_errors(0, 400, [0.1, 0.6])).stop_reason == "one_candidate"
    exhausted, capped = evaluate_table(tied), evaluate_table(tied, max_evaluations=100)
    assert (exhausted.stop_reason, len(exhausted)) == ("all_items", 3)
    assert (capped.stop_reason, capped.n_evaluations) == ("max_evaluations", 99)
    close = evaluate_table(tied, margin=0.05)
    assert close.stop_reason == "margin" and close.n_rows < 500 and "margin" in repr(close)


def test_result_does_not_depend_on_workers():
    errors = make_errors(0, 100)
    assert evaluate_table(errors, n_jobs=2).losses.equals(evaluate_table(errors).losses)


@pytest.mark.slow
def test_result_does_not_depend_on_dask():
    distributed, errors = pytest.importorskip("distributed"), make_errors(0, 60)
    client = distributed.Client(processes=False, dashboard_address=None)
    with client, joblib.parallel_config(backend="dask"):
        actual = evaluate_table(errors, n_jobs=-1)
    assert actual.losses.equals(evaluate_table(errors).losses)


def test_interrupted_evaluation_resumes_without_repeating_an_item(tmp_path):
    errors = make_errors(0)
    first, second = RecordingEvaluator(errors, max_calls=23), RecordingEvaluator(errors)
    with pytest.raises(KeyboardInterrupt):
        evaluate_table(errors, first, memory=tmp_path, batch_size=3)
    resumed = evaluate_table(errors, second, memory=tmp_path)
    assert first.counts and max((first.counts + second.counts).values()) == 1
    assert resumed.losses.equals(evaluate_table(errors).losses)
    with pytest.warns(UserWarning, match="another version of evaluate"):
        evaluate_table(errors, lambda candidate, items: errors[items, candidate], memory=tmp_path)


@pytest.mark.slow
def test_killed_evaluation_keeps_its_finished_batches(tmp_path):
    code = f"""
import os
from test_sequential import *
class Killer(RecordingEvaluator):
    def __call__(self, *args):
        return os._exit(9) if self.counts.total() == 40 else super().__call__(*args)
evaluate_table(make_errors(0), Killer(make_errors(0)), memory={str(tmp_path)!r})
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent).returncode == 9
    evaluator = RecordingEvaluator(make_errors(0))
    with pytest.warns(UserWarning, match="Using 40 values"):
        result = evaluate_table(make_errors(0), evaluator, memory=tmp_path)
    assert evaluator.counts.total() == result.n_evaluations - 40


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([0, 1], r"shape \(2,\)"),
        ([0, None, 0, 0], "NaN.*item"),
        ([0, 0, 7, 0], "7.0.*outside.*item"),
    ],
)
def test_invalid_values_name_the_candidate_and_the_item(returned, message):
    with pytest.raises(ValueError, match=f"candidate 'a'.*{message}"):
        evaluate_sequentially(lambda *_: returned, ["a", "b"], [*"pqrstu"], **BOUNDED)


def test_frame_of_items_is_passed_as_a_frame_and_aligned(tmp_path):
    items = pd.DataFrame(make_errors(0), columns=[*"abcde"])
    expected = evaluate_table(items.to_numpy()).pvalues
    actual = evaluate_sequentially(
        lambda name, batch: batch[name].sort_index(), [*"abcde"], items, memory=tmp_path, **BOUNDED
    )
    np.testing.assert_allclose(actual.pvalues, expected)
