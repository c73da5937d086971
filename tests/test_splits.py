"""What the splits say about the rows reaches the loss matrix."""

import numpy as np
import pandas as pd
import pytest
from helpers import XC, YC, X, Y
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import HuberRegressor, Ridge

from cvc_nb import CVCSearchCV, cross_val_losses, cvc, split_cvc, vfold_cvc

MODELS = {alpha: Ridge(alpha) for alpha in (1, 30)}
DAY = np.tile(np.arange(60), 8)  # eight series, one after the other
RNG = np.random.default_rng(0)
PANEL = RNG.normal(size=(480, 2)), RNG.normal(size=480)
LAYOUTS = {
    "by series": np.arange(480),
    "by series, newest first": np.arange(480)[::-1],
    "shuffled": RNG.permutation(480),
}


def make_backtest(day):
    return [
        (np.flatnonzero(day < d), np.flatnonzero(day // 10 == d // 10)) for d in (20, 30, 40, 50)
    ]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_backtest_is_recognised_however_it_is_stored(layout, step):
    day = DAY[LAYOUTS[layout]]
    losses = cross_val_losses(MODELS, *PANEL, cv=make_backtest(day)[::step])
    assert losses.block_size == (None if layout == "shuffled" else "auto")
    assert not losses.cross_fitted and losses.probe is None and cvc(losses).n_units < 8
    expected = day[losses.rows] // (10 if layout == "shuffled" else 1)
    assert (np.unique(losses.time, return_inverse=True)[1] == expected - expected.min()).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_time_series_split_follows_time(layout):
    day = DAY[LAYOUTS[layout]]

    class LeakCheckingRegressor(DummyRegressor):
        def fit(self, X, y):
            self.latest_ = X.max()
            return super().fit(X, y)

        def predict(self, X):
            assert X.min() == self.latest_ + 1
            return super().predict(X)

    search = CVCSearchCV(LeakCheckingRegressor(), {}, cv=ms.TimeSeriesSplit(6), error_score="raise")
    dates = np.datetime64("2024-01-01") + day
    assert (search.fit(day[:, None], PANEL[1], time=dates).losses_.time == dates[day > 8]).all()
    assert not split_cvc({0: LeakCheckingRegressor()}, day[:, None], PANEL[1], time=dates).failures
    with pytest.raises(ValueError, match="as late in time"):
        vfold_cvc(MODELS, *PANEL, cv=list(ms.TimeSeriesSplit().split(day)), time=dates)


def test_the_probe_is_a_silent_refit_on_half_the_training_rows():
    fit_calls = []

    class FailingRegressor(HuberRegressor):
        def fit(self, X, y):
            fit_calls.append((X, y))
            if len(X) < 50 and self.alpha:
                raise ValueError("too few rows")
            return super().fit(X, y)

    losses = cross_val_losses(
        {"fine": FailingRegressor(alpha=0), "fussy": FailingRegressor()}, X, Y
    )
    rows, change = losses.probe
    assert [len(y) for _, y in fit_calls[10:]] == [36, 36] and not losses.errors
    refit_losses = (HuberRegressor(alpha=0).fit(*fit_calls[-1]).predict(X[rows]) - Y[rows]) ** 2
    np.testing.assert_allclose(change[:, 0], refit_losses - losses.values[rows, 0])
    assert np.isnan(change[:, 1]).all() and not set(fit_calls[-1][1]) & set(Y[rows])
    assert cross_val_losses(MODELS, X, Y, test_options={"method": "gaussian"}).probe is None


def test_matrices_on_the_same_splits_join():
    first, second = (cross_val_losses({a: m}, X, Y, random_state=a) for a, m in MODELS.items())
    np.testing.assert_allclose(cvc(first.join(second)).gap_se, vfold_cvc(MODELS, X, Y).gap_se)


def test_many_groups_are_assigned_evenly(monkeypatch):
    monkeypatch.setattr(ms.StratifiedGroupKFold, "split", None)  # it would take half a minute
    groups = RNG.integers(100_000, size=200_000)
    y = RNG.random(200_000) < 0.002
    losses = cross_val_losses({0: DummyClassifier()}, groups[:, None], y, groups=groups)
    assert np.ptp(np.bincount(losses.folds)) < 50 and np.ptp(np.bincount(losses.folds, y)) < 6
    assert len(losses.probe.rows) == 2000


def test_vfold_refuses_bad_options_before_any_fit(monkeypatch):
    monkeypatch.setattr(DummyClassifier, "fit", lambda *args: pytest.fail("a model was fitted"))
    for options in (
        {"block_size": 0},
        {"block_size": 50},
        {"method": "?"},
        {"n_resamples": 10**12},
    ):
        with pytest.raises(ValueError, match=r"block|method|Too large"):
            vfold_cvc({0: DummyClassifier()}, XC, YC, **options)


DATES = pd.date_range("2024-01-01", periods=60)


@pytest.mark.parametrize("splitter", ["integer", "time series", "custom backtest"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dates", [DATES, DATES.strftime("%Y-%m-%d"), DATES.to_period()])
def test_dates_as_groups_give_one_result_for_any_storage_order(splitter, layout, dates):
    def run_search(order):
        day = DAY[order]
        cv = {
            "integer": 5,
            "time series": ms.TimeSeriesSplit(4),
            "custom backtest": make_backtest(day),
        }
        search = CVCSearchCV(Ridge(), {"alpha": [1, 300]}, cv=cv[splitter])
        return search.fit(PANEL[0][order], PANEL[1][order], groups=dates[day]).confidence_set_

    by_date, stored = run_search(DAY.argsort(kind="stable")), run_search(LAYOUTS[layout])
    assert stored.n_units == by_date.n_units
    np.testing.assert_allclose(stored.risk, by_date.risk)
    np.testing.assert_allclose(stored.gap_se, by_date.gap_se)


@pytest.mark.parametrize("container", [pd.Categorical, pd.Series, pd.CategoricalIndex])
@pytest.mark.parametrize("options", [{"cv": ms.TimeSeriesSplit(4)}, {"test_size": 0.5}, {"cv": 5}])
def test_ordered_categorical_time_keeps_its_order(container, options):
    weeks = np.roll(np.arange(60), 17)
    time = container(pd.Categorical(weeks[DAY], weeks, ordered=True))
    actual, expected = (cross_val_losses(MODELS, *PANEL, time=t, **options) for t in (time, DAY))
    np.testing.assert_array_equal(actual.rows, expected.rows)
    np.testing.assert_allclose(cvc(actual, block_size=5).gap_se, cvc(expected, block_size=5).gap_se)
