"""With memory=, a search fits only what is new, and never reuses what is stale."""

import importlib
import os
import pickle
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import CV, WEIGHT, XC, YC, X, Y
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from cvc_nb import CVCSearchCV
from cvc_nb._fitting.candidates import CandidateSpec
from cvc_nb._fitting.disk_cache import DiskCache, open_memory
from cvc_nb._fitting.experiment import make_experiment
from cvc_nb._fitting.fitter import Fitter
from cvc_nb._fitting.hashing import compute_fingerprint

TREE = DecisionTreeRegressor(random_state=0)


@pytest.fixture
def fits(tmp_path, monkeypatch):
    """Runs a search with memory, checks it against one without, and counts its plain fits."""
    calls, fit = [], CandidateSpec.fit
    monkeypatch.setattr(CandidateSpec, "fit", lambda *args: calls.append(1) or fit(*args))

    def run(model=TREE, grid=None, X=X, y=Y, weight=None, **options):
        grid, options = grid or {"max_depth": [1, 2]}, {"cv": CV, "refit": False, **options}
        fresh = CVCSearchCV(model, grid, **options).fit(X, y, sample_weight=weight)
        calls.clear()
        kept = CVCSearchCV(model, grid, memory=tmp_path, **options).fit(X, y, sample_weight=weight)
        np.testing.assert_allclose(kept.losses_.values, fresh.losses_.values)
        if not options.get("race"):
            changes = kept.losses_.probe.change, fresh.losses_.probe.change
            np.testing.assert_allclose(*changes, atol=1e-6)
        return len(calls) / 4  # three splits and the probe. A reference fit adds 0.25

    return run


def test_only_what_is_new_is_fitted(fits):
    assert [fits(), fits(), fits(grid={"max_depth": [3, 2, 1]})] == [2, 0, 1]
    assert fits(scoring="neg_mean_absolute_error", alpha=0.1, race=True) == 0
    logistic = LogisticRegression(solver="liblinear"), {"tol": [1e-3, 1e-4]}, XC, YC
    scores = ["neg_log_loss", "neg_brier_score", "accuracy", "neg_log_loss", "f1"]
    assert [fits(*logistic, scoring=score) for score in scores] == [2, 0, 2, 0, 0]


def test_a_scorer_that_needs_the_model_is_cached(fits):
    def scorer(power):
        return lambda model, X, y: -np.mean(abs(model.predict(X) - y) ** power)

    assert [fits(scoring=scorer(power)) for power in (1, 1, 2)] == [2.25, 0.25, 2.25]


def test_paths_are_cached_for_each_candidate(fits):
    assert fits(Ridge(), {"alpha": [1, 5, 9]}) == fits(Ridge(), {"alpha": [5]}) == 0


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_equal_tables_hit_the_cache_and_changed_ones_miss(fits, container):
    changed = X.copy()
    changed[40, 2] += 1e-3
    assert [fits(X=container(table)) for table in (X, X.copy(), changed)] == [2, 0, 2]


def test_nothing_stale_is_reused(fits, monkeypatch):
    fits()
    assert fits(y=Y + 1) == fits(weight=WEIGHT) == fits(weight=WEIGHT[::-1]) == fits(cv=3) == 2
    assert fits(DecisionTreeRegressor(random_state=1)) == 2
    for function in (lambda X: X + 1, lambda X: X**2):
        model = make_pipeline(FunctionTransformer(function), TREE)
        assert fits(model, {"decisiontreeregressor__max_depth": [1]}) == 1.25
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    assert fits() == 2


def test_a_damaged_entry_is_fitted_again(fits, tmp_path):
    fits()
    next(tmp_path.rglob("output.pkl")).write_bytes(b"cut")
    assert [fits(), fits()] == [0.25, 0]


def test_workers_fill_the_memory(fits, tmp_path):
    memory = joblib.Memory(str(tmp_path), verbose=0)
    CVCSearchCV(TREE, {"max_depth": [1, 2]}, cv=CV, n_jobs=2, memory=memory).fit(X, Y)
    assert fits() == 0


KILLED = """
import os, signal, sys
import numpy as np
from sklearn.dummy import DummyRegressor
from cvc_nb import CVCSearchCV

started = []

class CrashingRegressor(DummyRegressor):
    def fit(self, X, y):
        started.append(1)
        if len(started) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)

model = CrashingRegressor(strategy="constant")
search = CVCSearchCV(model, {"constant": range(4)}, memory=sys.argv[1])
print(search.fit(np.zeros((50, 1)), np.arange(50.0)).best_index_, len(started))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_a_kill_loses_only_the_running_fit(tmp_path):
    killed, resumed = (
        subprocess.run([sys.executable, "-c", KILLED, tmp_path, at], capture_output=True, text=True)
        for at in ("14", "0")
    )
    assert killed.returncode == -9
    # Each run starts with the reference fit, so 12 of the first 13 fits were cached.
    assert resumed.stdout.split() == ["3", str(4 * 6 + 1 - 12 + 1)], resumed.stderr


PRELUDE = """
import dataclasses, enum, functools, os, pathlib, threading, types
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metaestimators import available_if
"""
STEP = """
class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None): return self
    def transform(self, X): return expand(X)
step = Step()
"""
# Each source defines expand(X), which raises X to the power POWER.
SOURCES = {
    "constant": "def expand(X): return X**POWER",
    "global": "E = {'power': [POWER]}\ndef expand(X): return X ** E['power'][0]",
    "default": "def expand(X, *, power=POWER): return X**power",
    "closure": "expand = (lambda power: lambda X: X**power)(POWER)",
    "partial": "expand = functools.partial(lambda X, power: X**power, power=POWER)",
    "attribute": "def expand(X): return X**expand.power\nexpand.power = POWER",
    "lru_cache": "@functools.lru_cache\ndef get(): return POWER\ndef expand(X): return X ** get()",
    "vectorize": "expand = np.vectorize(lambda x: x**POWER)",
    "singledispatch": "@functools.singledispatch\ndef expand(X): ...\n"
    "expand.register(np.ndarray, lambda X: X**POWER)",
    "config class": "class C: power = POWER\ndef expand(X): return X**C.power",
    "dataclass": "@dataclasses.dataclass\nclass C: power: int = POWER\n"
    "def expand(X): return X ** C().power",
    "enum": "class C(enum.Enum): A = POWER\ndef expand(X): return X**C.A.value",
    "descriptors": "class C:\n  @staticmethod\n  def a(): return POWER\n"
    "  @functools.cached_property\n  def b(self): return self.a()\n"
    "  @property\n  def c(self): return self.b\n"
    "  @available_if(lambda self: True)\n  def d(self): return self.c\n"
    "def expand(X): return X ** C().d()",
    "lock and set": "S = types.SimpleNamespace(lock=threading.Lock(), power=POWER, s={*'abc'})\n"
    "def expand(X): return X ** (S.power * ('a' in {'a', 'b', 'c'}))",
    "submodule": "import project.settings\ndef expand(X): return X**project.settings.EXPONENT",
    "local import": "def expand(X):\n  from project import settings\n  return X**settings.EXPONENT",
}
EXTERNAL_SOURCES = {
    "file": "def expand(X): return X ** int(pathlib.Path('exponent.txt').read_text())",
    "environment": "from os import environ\ndef expand(X): return X ** int(environ['EXPONENT'])",
    "dynamic global": "E = POWER\ndef expand(X): return X ** globals()['E']",
    "frompyfunc": "f = np.frompyfunc(lambda x: x**POWER, 1, 1)\n"
    "def expand(X): return f(X).astype(float)",
}
POSITIVE_X = np.random.default_rng(0).uniform(0.1, 3, (91, 1))


@pytest.fixture
def load_step(tmp_path, monkeypatch):
    """Return a function that defines a transformer from source, in `__main__` or in a module."""
    package = tmp_path / "project"
    package.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def unload_project():
        for name in ("project", "project.settings", "project.steps"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def load(source, power, in_module=False):
        source = PRELUDE + source.replace("POWER", str(power)) + STEP
        (package / "settings.py").write_text(f"EXPONENT = {power}")
        (package / "steps.py").write_text(source)
        (tmp_path / "exponent.txt").write_text(str(power))
        monkeypatch.setenv("EXPONENT", str(power))
        unload_project()
        if in_module:
            return importlib.import_module("project.steps").step
        exec(source, namespace := {"__name__": "__main__"})
        return namespace["step"]

    yield load
    unload_project()


def compute_scores(step, memory, alphas=(0.1, 10), **options):
    search = CVCSearchCV(make_pipeline(step, Ridge()), {"ridge__alpha": alphas}, cv=2, **options)
    search.set_params(memory=memory, error_score="raise").fit(POSITIVE_X, POSITIVE_X[:, 0] ** 3)
    return search.cv_results_["mean_test_score"]


@pytest.mark.parametrize("in_module", [False, True])
@pytest.mark.parametrize("name", SOURCES)
def test_a_code_edit_changes_the_fingerprint(load_step, name, in_module):
    first, same, edited = (
        compute_fingerprint(load_step(SOURCES[name], power, in_module)) for power in (1, 1, 3)
    )
    assert first == same != edited and not first.is_complete


@pytest.mark.parametrize("name", EXTERNAL_SOURCES)
def test_external_state_is_caught_by_the_reference_fit(load_step, name):
    compute_scores(load_step(EXTERNAL_SOURCES[name], 1), "cache", alphas=(0.1, 10, 30))
    step = load_step(EXTERNAL_SOURCES[name], 3)
    with pytest.warns(UserWarning, match="did not reproduce"):
        compute_scores(step, "cache", alphas=(5, 6))
    with warnings.catch_warnings(action="error"):  # entries outside that grid are invalid too
        actual = compute_scores(step, "cache", alphas=(5, 0.1, 30))
    np.testing.assert_allclose(actual, compute_scores(step, None, alphas=(5, 0.1, 30)))


@pytest.mark.filterwarnings("ignore:memory")
@pytest.mark.parametrize("name", ["submodule", "local import"])
def test_a_module_that_was_edited_but_not_reloaded_leaves_no_stale_entry(load_step, name):
    step = load_step(SOURCES[name], 1)
    step.transform(POSITIVE_X)
    with open("project/settings.py", "w") as file:
        file.write("EXPONENT = 3")
    compute_scores(step, "cache")
    step = load_step(SOURCES[name], 3)
    np.testing.assert_allclose(compute_scores(step, "cache"), compute_scores(step, None))


def test_a_scorer_that_reads_the_environment_is_not_stale(tmp_path, monkeypatch):
    def score_power_error(model, X, y):
        return -np.mean(abs(model.predict(X) - y) ** int(os.environ["EXPONENT"]))

    monkeypatch.setenv("EXPONENT", "1")
    compute_scores(None, tmp_path, scoring=score_power_error)
    monkeypatch.setenv("EXPONENT", "2")
    with pytest.warns(UserWarning, match="did not reproduce"):
        actual = compute_scores(None, tmp_path, scoring=score_power_error)
    np.testing.assert_allclose(actual, compute_scores(None, None, scoring=score_power_error))


def test_fingerprints_do_not_depend_on_the_hash_seed(load_step):
    load_step("", 2)
    code = "from cvc_nb._fitting.hashing import compute_fingerprint\n" + PRELUDE
    for source in SOURCES.values():
        code += source.replace("POWER", "2") + STEP + "print(compute_fingerprint(step).digest)\n"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", "\n" * seed + code],
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
        ).split()
        for seed in (1, 2)
    )
    assert first == second and len(set(first)) == len(SOURCES)


def test_user_code_before_an_unseeded_estimator_resumes(tmp_path):
    model = make_pipeline(FunctionTransformer(lambda X: X + 1), ExtraTreeRegressor())
    search = CVCSearchCV(model, {"extratreeregressor__max_depth": [3, 4]}, memory=tmp_path)
    first = search.fit(X, Y).losses_.values
    np.testing.assert_array_equal(search.fit(X, Y).losses_.values, first)


def test_a_relative_directory_is_resolved_for_the_workers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    memories = [open_memory("a"), open_memory(joblib.Memory("b", verbose=0))]
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for memory in memories:
        DiskCache(pickle.loads(pickle.dumps(memory))).save("key", {"classes": None})
    assert not os.listdir() and len(list(tmp_path.rglob("output.pkl"))) == 2


@pytest.mark.parametrize(
    ("original", "edited"),
    [
        (pd.Categorical(["a", "b"]), pd.Categorical(["a", "b"], ordered=True)),
        (pd.array([2**60, None]), pd.array([2**60 + 1, None])),
        (pd.date_range("2020", periods=2, tz="UTC"), pd.date_range("2020", periods=2, tz="CET")),
    ],
)
def test_a_column_edit_changes_the_fingerprint(original, edited):
    first, same, other = (
        compute_fingerprint(pd.DataFrame({"x": column, "text": ["a", "b"]}))
        for column in (original, original.copy(), edited)
    )
    assert first == same != other and first.is_complete


def test_cached_fits_and_eliminated_candidates_do_not_count_in_the_time_left(tmp_path):
    experiment = make_experiment([TREE], X, Y, cv=3)
    specs = [CandidateSpec(TREE, {"max_depth": depth}, {}) for depth in (1, 2, 3)]
    for _ in range(2):
        fitter = Fitter(specs, [1, 2, 3], experiment, memory=tmp_path)
        fitter.run([0, 1, 2], split_indices=[0])
    fit_count, cost_ratio = fitter.estimate_remaining()
    assert fit_count == 6 and np.isnan(cost_ratio)  # no fit has been timed yet
    fitter.run([2], split_indices=[1])
    assert fitter.estimate_remaining() == (1, pytest.approx(1))
