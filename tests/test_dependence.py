"""Sorted tables, seasons, short series and the note on pooling."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from benchmarks import ordering
from benchmarks.cases import simulate_autoregressive
from cvc_nb import LossMatrix, cvc, prediction_losses, vfold_cvc
from cvc_nb._inference.sample import build_sample


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_task_order_is_pooled_only_with_time(rng):
    losses = ordering.simulate_tasks(rng, 6, 500)["losses"]
    assert cvc(losses).n_units == cvc(losses, strata=np.arange(3000) // 500).n_units == 3000
    assert cvc(losses, time=np.arange(3000)).n_units < 100


def test_table_sorted_by_y_rejects_the_dummy():
    X, y = load_diabetes(return_X_y=True)
    candidates = {"ols": LinearRegression(), "dummy": DummyRegressor()}
    cv = KFold(5, shuffle=True, random_state=0)
    assert vfold_cvc(candidates, X[y.argsort()], np.sort(y), cv=cv).included == ["ols"]


def test_monotone_time_series_is_still_pooled(rng):
    y = rng.exponential(size=600).cumsum()
    errors = simulate_autoregressive(rng, 0.8, size=4)["losses"]
    assert cvc(prediction_losses(y, dict(enumerate(y + errors.T)))).n_units < 30


@pytest.mark.parametrize("frequency", ["D", "MS", "h"])
def test_period_is_found_in_dates_with_gaps(rng, frequency):
    losses = ordering.simulate_seasons(rng, 12, 30, 0.95)["losses"]
    rows = rng.permutation(360)[:330]
    time = pd.date_range("1990-01-01", periods=360, freq=frequency)[rows]
    assert "period of 12" in build_sample(LossMatrix(losses[rows], list("abcde"), time=time)).note


def test_dated_groups_give_one_result_in_either_layout(rng):
    day = np.tile(np.arange(100), 4)
    losses = simulate_autoregressive(rng, 0.6, n=100, size=3)["losses"][day] + rng.normal(
        size=(400, 3)
    )
    dates = day.astype("datetime64[D]")
    by_series, by_date = (cvc(losses[i], groups=dates[i]) for i in (slice(None), day.argsort()))
    np.testing.assert_allclose(by_series.gap_se, by_date.gap_se)


@pytest.mark.parametrize("parameter", ["groups", "time", "strata"])
def test_note_gives_the_unpooled_size_and_no_passed_parameter(rng, parameter):
    losses = simulate_autoregressive(rng, 0.8)["losses"]
    labels = {parameter: np.arange(600) // (300 if parameter == "strata" else 2)}
    summary = repr(cvc(losses, **labels))
    assert f"would hold {len(cvc(losses, **labels, block_size=1))} of 10" in summary
    assert "block_size=1" in summary and f"{parameter}=" not in summary


@pytest.mark.slow
@pytest.mark.parametrize("case", ["10 cycles of 12 at 0.9", "one window of 12, 5 candidates"])
def test_set_covers_in_time(rng, case):
    results = (cvc(**ordering.TIED_CASES[case](rng), n_resamples=300) for _ in range(400))
    assert np.mean([result.mask.mean() for result in results]) >= 0.93
