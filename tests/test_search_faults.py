"""Failures, refusals, progress and interrupts."""

import re
import signal
import subprocess
import sys
import warnings
from contextlib import suppress

import nbformat
import numpy as np
import pytest
from helpers import CV, GROUPS, XC, Y3, YC, X, Y, assert_drop_in
from nbclient import NotebookClient
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from cvc_nb import CVCSearchCV, FastPath, register_fast_path


class FaultyRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, fault="fine"):
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "raises" or (self.fault == "once" and len(X) == 60):
            raise RuntimeError(f"the fault is {self.fault}")
        self.mean_ = {"nan": np.nan, "inf": np.inf}.get(self.fault, y.mean())
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize("error_score", [np.nan, 100])
def test_a_failure_is_reported_and_never_wins(error_score):
    grid = {"fault": ["raises", "nan", "once", "inf", "fine"]}
    search = CVCSearchCV(
        FaultyRegressor(),
        grid,
        cv=CV,
        error_score=error_score,
        complexity=lambda p: -len(p["fault"]),
    )
    with pytest.warns(FitFailedWarning, match="the fault is raises"):
        search.fit(X, Y)
    failures = search.confidence_set_.failures
    assert "NaN" in failures["fault=nan"] and "the fault is once" in failures["fault=once"]
    assert search.confidence_set_.included == ["fault=fine"]
    assert set(search.choices_.values()) == {4}
    assert "the fault is once" in repr(search.summary())
    search.plot().figure.canvas.draw()


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (Ridge(), {"alpha": [-1, 1, 2]}),
        (KNeighborsRegressor(), {"n_neighbors": [500, 1, 2]}),
        (make_pipeline(PCA(), Ridge()), {"pca__n_components": [50, 1, 2]}),
    ],
)
def test_a_failure_in_shared_work_does_not_fail_other_candidates(model, grid):
    with pytest.warns(FitFailedWarning, match="1 of 3"):
        search = CVCSearchCV(model, grid).fit(X, Y)
    assert np.isfinite(search.confidence_set_.risk).tolist() == [False, True, True]
    assert search.cv_results_["rank_test_score"][0] == 3


def test_all_failing_shows_the_first_cause():
    with pytest.raises(ValueError, match=r"All 2 .* RuntimeError: the fault is raises"):
        CVCSearchCV(FaultyRegressor(), {"fault": ["raises", "nan"]}).fit(X, Y)
    with pytest.raises(RuntimeError, match="the fault"):
        CVCSearchCV(FaultyRegressor(), {"fault": ["raises", "fine"]}, error_score="raise").fit(X, Y)


class Unfittable(BaseEstimator):
    def __init__(self, size=1):
        self.size = size

    def fit(self, X, y):
        pytest.fail("a model was fitted")

    def predict(self, X): ...

    def predict_proba(self, X): ...


class Regressor(RegressorMixin, Unfittable): ...


class Classifier(ClassifierMixin, Unfittable): ...


@pytest.mark.parametrize(
    ("model", "options", "fit_params", "cause"),
    [
        (Regressor, {"race": "yes"}, {}, "race must be"),
        (Regressor, {"memory": 3}, {}, "memory"),
        (Regressor, {"block_size": -2}, {}, "block_size"),
        (Regressor, {"param_grid": {"size": range(10**20)}}, {}, "Too large"),
        (Regressor, {"param_distributions": {"size": [1]}}, {}, "Pass one"),
        (Regressor, {}, {"time": ["noon"] * 91}, "dates or numbers"),
        (Regressor, {"scoring": mean_squared_error}, {}, "one loss per row"),
        (Regressor, {"scoring": ["r2", "max_error"]}, {}, "refit must be"),
        (Regressor, {"scoring": "neg_mean_poisson_deviance"}, {}, "y holds"),
        (Regressor, {"max_regret": 0.1}, {}, "Pass complexity"),
        (Regressor, {"max_regret": -1, "complexity": "size"}, {}, "max_regret must"),
        (Regressor, {"method": "softmin", "param_grid": {"size": range(11000)}}, {}, "softmin"),
        (Regressor, {"alpha": 5}, {}, "alpha"),
        (Regressor, {"complexity": "depth"}, {}, "not a parameter"),
        (Regressor, {"param_grid": {"depth": [1]}}, {}, "Invalid parameter"),
        (Regressor, {"cv": LeaveOneOut(), "method": "gaussian"}, {}, "no variance"),
        (
            Regressor,
            {"cv": list(CV.split(X))},
            {"groups": GROUPS},
            "both the training and the test",
        ),
        (Regressor, {"cv": 2}, {"groups": YC}, "Too few groups"),
        (Regressor, {}, {"sample_weight": [1, 2]}, "sample_weight"),
        (Classifier, {"scoring": "roc_auc"}, {}, "two classes"),
    ],
)
def test_refused_before_any_fit(model, options, fit_params, cause):
    search = CVCSearchCV(model(), **{"param_grid": {"size": [1, 2]}, **options})
    with pytest.raises(ValueError, match=cause):
        search.fit(X, Y3 if model is Classifier else Y, **fit_params)


def test_a_missing_predict_proba_is_found_before_any_fit(monkeypatch):
    monkeypatch.setattr(SVC, "fit", Unfittable.fit)
    with pytest.raises(ValueError, match="needs predict_proba"):
        CVCSearchCV(SVC(), {"C": [1, 2]}, scoring="neg_log_loss").fit(XC, YC)


SLOW = """
import time
import numpy as np
from sklearn.dummy import DummyRegressor
from cvc_nb import CVCSearchCV

class SlowRegressor(DummyRegressor):
    def fit(self, X, y):
        time.sleep(0.3)
        return super().fit(X, y)

search = CVCSearchCV(SlowRegressor(), {{"constant": range({size})}}, n_jobs={n_jobs})
search.fit(np.zeros((20, 1)), np.arange(20.0));
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_long_search_shows_time_left_and_stops_on_interrupt(n_jobs):
    # A process that was started in the background inherits a deaf ear for interrupts.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code += SLOW.format(size=2000, n_jobs=n_jobs)  # 25 minutes or more, if left alone
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        try:
            shown = b""
            while not re.search(rb"<\d[\d:]+[],]", shown):
                shown += (chunk := process.stderr.read1())
                assert chunk, shown
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert re.search(rb"/10000 fits \[\d\d:\d\d<[\d:]+", shown)


def test_a_long_search_shows_a_bar_in_a_notebook():
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(SLOW.format(size=2, n_jobs=1))]
    )
    NotebookClient(notebook).execute()
    outputs = notebook.cells[0].outputs
    assert "/10 fits [" in str(outputs) and {output.name for output in outputs} == {"stdout"}


@pytest.mark.parametrize("by_signal", [True, False])
def test_an_interrupt_that_the_estimator_catches_stops_the_search(by_signal, tmp_path):
    class InterruptCatchingRegressor(FaultyRegressor):
        def fit(self, X, y):
            if by_signal:
                with suppress(KeyboardInterrupt):
                    signal.raise_signal(signal.SIGINT)
            else:
                warnings.warn("Training interrupted by user.", stacklevel=1)
            return self

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            CVCSearchCV(InterruptCatchingRegressor(), {}, memory=tmp_path).fit(X, Y)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert not list(tmp_path.rglob("output.pkl"))


def test_a_path_that_raises_is_reported_and_replaced():
    class BrokenPathRidge(Ridge): ...

    register_fast_path(BrokenPathRidge, FastPath("alpha", lambda *args: 1 / 0))
    with pytest.warns(
        RuntimeWarning, match="fast path for BrokenPathRidge failed with ZeroDiv"
    ) as caught:
        assert_drop_in(BrokenPathRidge(), {"alpha": [1, 9]}, X, Y)
    assert len(caught) == 1
