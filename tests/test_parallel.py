"""The result does not depend on the backend or the number of workers."""

import os
import pickle
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from helpers import CV, GROUPS, WEIGHT, X, Y
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from cvc_nb import CVCSearchCV, FastPath, cross_val_losses, register_fast_path
from cvc_nb._fitting import fitter, tasks

MODEL = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
GRID = [
    {"model__alpha": [0.1, 1, 10]},
    {"model": [SVR()], "model__C": [1, 100]},
    {"model": [RandomForestRegressor(random_state=0)], "model__n_estimators": [2, 5]},
]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    dask = pytest.importorskip("dask.distributed")
    with dask.LocalCluster(n_workers=2, **options) as cluster, dask.Client(cluster):
        yield


@pytest.fixture(params=["loky", "threading", "multiprocessing", "dask"])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("cluster")
    return request.param


def run_search(n_jobs):
    fitted = CVCSearchCV(MODEL, GRID, cv=3, n_jobs=n_jobs).fit(
        X, Y, groups=GROUPS, sample_weight=WEIGHT
    )
    return fitted.confidence_set_.to_frame(), fitted.losses_.to_frame()


def test_every_backend_gives_the_serial_result(backend):
    with joblib.parallel_config(backend=backend):
        parallel_result = run_search(n_jobs=2)
    assert all(a.equals(b) for a, b in zip(parallel_result, run_search(n_jobs=1), strict=True))


def test_dividing_a_shared_branch_changes_nothing():
    with joblib.parallel_config(backend="threading"):
        assert run_search(n_jobs=12)[1].equals(run_search(n_jobs=1)[1])


@pytest.mark.parametrize(("fit_seconds", "n_serial_splits"), [(0, 3), (0.1, 1)])
def test_a_quick_path_goes_to_workers_only_if_it_proves_slow(
    fit_seconds, n_serial_splits, monkeypatch
):
    class TimedRidge(Ridge):
        pass

    def predict_process_id(estimator, values, X, y, X_test, method):
        clock.append(clock[-1] + fit_seconds)
        return np.full((len(values), len(X_test)), float(os.getpid()))

    clock = [0.0]
    monkeypatch.setattr(
        "cvc_nb._fitting.fitter.time", SimpleNamespace(perf_counter=lambda: clock[-1])
    )
    register_fast_path(TimedRidge, FastPath("alpha", predict_process_id, quick=True))
    models = {alpha: TimedRidge(alpha) for alpha in (1, 2)}
    losses = cross_val_losses(models, X, Y, cv=CV, scoring=lambda y, p: p, n_jobs=2)
    assert np.isfinite(losses.values).all()
    assert len(set(losses.folds[losses.values[:, 0] == os.getpid()])) == n_serial_splits


@pytest.mark.parametrize("backend", ["loky", "dask"], indirect=True)
def test_workers_send_back_losses_and_no_model(backend):
    class UnpicklableOnceFitted(Ridge):
        def predict(self, X):
            return np.full(len(X), float(os.getpid()))

        def __reduce_ex__(self, protocol):
            if hasattr(self, "coef_"):
                raise pickle.PicklingError("a fitted model was pickled")
            return super().__reduce_ex__(protocol)

    with joblib.parallel_config(backend=backend):
        losses = cross_val_losses(
            {"m": UnpicklableOnceFitted()}, X, Y, cv=CV, scoring=lambda y, p: p, n_jobs=2
        )
    assert np.isfinite(losses.values).all() and os.getpid() not in losses.values


def test_slow_fits_behind_a_cheap_step_become_small_tasks(monkeypatch):
    sizes, run = [], fitter.run_with_time_budget
    monkeypatch.setattr(tasks, "_MIN_TASK_SECONDS", 0)
    monkeypatch.setattr(tasks, "_MIN_SHARED_TIME_RATIO", 0)
    monkeypatch.setattr(
        fitter, "run_with_time_budget", lambda t, *a: sizes.append(len(t.plans)) or run(t, *a)
    )
    with joblib.parallel_config(backend="threading"):
        assert run_search(n_jobs=2)[1].equals(run_search(n_jobs=1)[1])
    assert sizes[:4] == [7] * 4 and len(sizes) > 8 and max(sizes[4:]) < 7
