"""Pickles of every released commit open and work, and new ones hold versioned plain state."""

import copy
import gzip
import io
import json
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pickled_cases
import pytest
from pickled_cases import FROZEN_DIRECTORY, GROUPS, X, Y, read_results
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.linear_model import PoissonRegressor, Ridge

import cvc_nb
from cvc_nb import ConfidenceSet, CVCSearchCV, LossMatrix, cross_val_losses, cvc, winner_risk
from cvc_nb._storage.state import PUBLIC_TYPES, STATE_VERSION, get_state

COMMITS = ["077accd", "c0ab704"]


def load_frozen(commit):
    """Return each object that `commit` pickled, with its `y` and its results then, by name."""
    stored = pickle.loads(
        gzip.decompress((FROZEN_DIRECTORY / commit / "all.pickle.gz").read_bytes())
    )
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return {name: (pickle.loads(data), *rest) for name, (data, *rest) in stored.items()}


@pytest.fixture(scope="module", params=COMMITS)
def frozen(request):
    return load_frozen(request.param)


@pytest.fixture(scope="module")
def frozen_c0ab704():
    return {name: instance for name, (instance, _, _) in load_frozen("c0ab704").items()}


def iter_new_cases():
    """The kinds of object that no frozen commit could make."""
    yield "sequential", cvc_nb.sequential_cvc(pickled_cases.LOSSES), None


@pytest.fixture(scope="module")
def current():
    with warnings.catch_warnings(action="ignore"):
        return [*pickled_cases.iter_cases(), *pickled_cases.iter_later_cases(), *iter_new_cases()]


def select_instances(frozen, cls):
    """Return the frozen objects of type `cls`, and those inside the main searches."""
    instances = [case[0] for name, case in frozen.items() if not name.startswith("scoring")]
    instances += [
        getattr(i, key, None) for i in instances for key in ("confidence_set_", "losses_")
    ]
    selected = [instance for instance in instances if type(instance) is cls]
    assert len(selected) > 10
    return selected


def assert_no_private_module(instance):
    joblib.dump(instance, file := io.BytesIO())
    for stored in (pickle.dumps(instance), file.getvalue()):
        assert b"cvc_nb._" not in stored, stored[stored.find(b"cvc_nb._") :][:60]


def collect_schema(value, schema):
    """Add the keys of each state that pickling `value` would store to `schema`, by tag."""
    if type(value) in PUBLIC_TYPES.values():
        value = get_state(value)
    if isinstance(value, dict) and "@type" in value:
        schema[value["@type"]] = sorted({*schema.get(value["@type"], []), *value} - {"@type"})
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            collect_schema(item, schema)
    return schema


@pytest.mark.parametrize("commit", COMMITS)
def test_new_process_opens_frozen_search_from_zip(commit, tmp_path):
    package = Path(cvc_nb.__file__).parent
    archive = shutil.make_archive(tmp_path / "package", "zip", package.parent, package.name)
    code = f"""
import sys; sys.path.insert(0, {archive!r})
import joblib, pickle
for search in (pickle.load(open('search.pickle', 'rb')), joblib.load('search.joblib')):
    print(pickle.loads(pickle.dumps(search)).confidence_set_.pvalues.tolist())
assert '.zip' in sys.modules['cvc_nb'].__file__
"""
    command = [sys.executable, "-Wignore", "-c", code]
    output = subprocess.check_output(command, cwd=FROZEN_DIRECTORY / commit, text=True)
    assert output.splitlines() == [str(load_frozen(commit)["r2"][2]["pvalues"])] * 2


def test_frozen_objects_keep_their_results(frozen):
    for name, (instance, y, expected) in frozen.items():
        assert_no_private_module(instance)
        for version in (instance, pickle.loads(pickle.dumps(instance))):
            actual = read_results(version, y)
            assert actual.keys() == expected.keys()
            for key in actual.keys() - {"regret_bound"}:  # which is stored only once it is read
                np.testing.assert_allclose(
                    actual[key], expected[key], 1e-9, err_msg=f"{name} {key}"
                )


def test_frozen_objects_have_every_current_attribute(frozen, current):
    expected = collect_schema([instance for _, instance, _ in current], {})
    actual = collect_schema([instance for instance, _, _ in frozen.values()], {})
    optional = {"_regret", "_estimated_risk", "confidence_sets_"}
    for tag, keys in actual.items():
        assert set(keys) - optional == set(expected[tag]) - optional, tag


def test_unread_bounds_are_computed_from_the_stored_moments(frozen):
    losses = pickled_cases.LOSSES
    for name, expected in [
        ("groups", cvc(losses, groups=GROUPS, sample_weight=Y, alpha=0.2, block_size=1)),
        ("blocks", cvc(-losses, block_size=4, greater_is_better=True)),
        ("wide", cvc(pickled_cases.WIDE, block_size=1)),
    ]:
        # A frozen set lacks the range of its losses, without which no bound is infinite.
        is_finite = np.isfinite(expected.regret_bound)
        actual = frozen[name][0].regret_bound
        np.testing.assert_allclose(actual[is_finite], expected.regret_bound[is_finite], 1e-4)


def test_first_release_keeps_its_correction_for_cross_fitting():
    frozen = load_frozen("077accd")
    tables = frozen["set"][0].compare(0), cvc(pickled_cases.LOSSES, block_size=1).compare(0)
    cross_fitted, independent = ((table.high - table.low).loc[[1, 2, 3]] for table in tables)
    np.testing.assert_allclose(cross_fitted, 2**0.5 * independent, 1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("commit", COMMITS)
def test_bounds_that_had_been_read_are_kept(commit):
    bounds = joblib.load(FROZEN_DIRECTORY / commit / "search.joblib").confidence_set_.regret_bound
    assert bounds.tolist() == load_frozen(commit)["r2"][2]["regret_bound"]


def test_frozen_sets_have_every_method(frozen):
    for result in select_instances(frozen, ConfidenceSet):
        assert "confidence" in repr(result) and "<table" in result._repr_html_()
        assert set(result.at(0.5)) <= set(result) and result.simplest(lambda name: 0) == result.best
        assert result.rank_intervals().low.min() == 1
        assert "better" not in set(result.compare(result.best).verdict)
    for name in ("set", "blocks", "wide"):
        plt.close(frozen[name][0].plot().figure)
        plt.close(frozen[name][0].plot_ranks().figure)
    assert "interval" in repr(frozen["winner"][0])


def test_frozen_matrices_have_every_method(frozen, tmp_path):
    for matrix in select_instances(frozen, LossMatrix):
        matrix.save(tmp_path / "losses")
        for form in (LossMatrix.load(tmp_path / "losses"), matrix.to_frame()):
            np.testing.assert_array_equal(cvc(form).pvalues, cvc(matrix).pvalues)
        assert winner_risk(matrix).name == cvc(matrix).best
    assert frozen["repeated"][0].cross_fitted
    assert frozen["forward"][0].losses_.cross_fitted is False


def test_frozen_matrix_joins_new_candidates():
    matrix = load_frozen("077accd")["matrix"][0]
    splits = [
        tuple(np.flatnonzero(m) for m in (matrix.folds != v, matrix.folds == v)) for v in range(5)
    ]
    new = cross_val_losses({"again": Ridge(0.1)}, X, Y, cv=splits, groups=GROUPS)
    result = cvc(matrix.join(new))
    assert result.risk[0] == pytest.approx(result.risk[-1]) and list(result.failures) == ["broken"]


def test_frozen_searches_have_every_method(frozen):
    for search in select_instances(frozen, CVCSearchCV):
        assert clone(search).get_params().keys() == search.get_params().keys() and repr(search)
        if hasattr(search, "losses_"):
            assert "confidence" in repr(search.summary())
    model = PoissonRegressor().fit(X, Y)
    assert frozen["d2"][0].scorer_(model, X, Y) == pytest.approx(model.score(X, Y))
    search = copy.deepcopy(frozen["r2"][0])
    plt.close(search.plot().figure)
    np.testing.assert_allclose(search.predict(X), Ridge(**search.best_params_).fit(X, Y).predict(X))
    assert search.fit(X[:30], Y[:30]).confidence_set_.n_rows == 30


def test_frozen_subclass_can_be_fitted_again(frozen_c0ab704):
    search = frozen_c0ab704["subclass"]
    assert clone(search).fit(X, Y).best_params_ == search.best_params_ and search.summary()


def test_frozen_race_keeps_its_eliminations(frozen_c0ab704):
    search = frozen_c0ab704["race"]
    assert (
        search.confidence_set_.dropped == search.losses_.race.dropped == frozen_c0ab704["dropped"]
    )
    assert "confidence" in repr(frozen_c0ab704["summary"])
    plt.close(search.plot().figure)


def test_frozen_frames_keep_their_metadata(frozen_c0ab704):
    assert type(frozen_c0ab704["frame"]) is pd.DataFrame
    for frame, matrix in [("frame", "matrix"), ("race frame", "race")]:
        matrix = getattr(frozen_c0ab704[matrix], "losses_", frozen_c0ab704[matrix])
        assert cvc(frozen_c0ab704[frame]).to_frame().equals(cvc(matrix).to_frame())
    edited = cvc(frozen_c0ab704["edited frame"])
    assert (edited.names, edited.n_rows, edited.n_units) == (["WEAK", "STRONG"], 30, 15)


@pytest.mark.parametrize(
    ("filename", "case"),
    [
        ("matrix", "matrix"),
        ("race", "race"),
        ("jackknife", "jackknife"),
        ("rmse", "neg_root_mean_squared_error"),
    ],
)
def test_frozen_file_equals_the_pickled_matrix(filename, case, frozen_c0ab704):
    actual = LossMatrix.load(FROZEN_DIRECTORY / "c0ab704" / f"{filename}.npz")
    expected = getattr(frozen_c0ab704[case], "losses_", frozen_c0ab704[case])
    np.testing.assert_equal(get_state(actual), get_state(expected))


def test_new_pickles_round_trip_without_private_names(current):
    for _, instance, y in current:
        assert_no_private_module(instance)
        np.testing.assert_equal(
            read_results(pickle.loads(pickle.dumps(instance)), y), read_results(instance, y)
        )


def test_stored_keys_match_the_state_version(current):
    """A difference needs a new STATE_VERSION, a migration and a new schema file."""
    schema_file = FROZEN_DIRECTORY / f"schema_{STATE_VERSION}.json"
    instances = [instance for _, instance, _ in current]
    actual = collect_schema(instances, {})
    actual["confidence_set"] = sorted({*actual["confidence_set"], "_regret"})
    assert actual == json.loads(schema_file.read_text("utf-8"))


def test_pickle_of_a_newer_version_is_refused(monkeypatch):
    monkeypatch.setattr(cvc_nb.pickles, "STATE_VERSION", STATE_VERSION + 1)
    stored = pickle.dumps(cvc(pickled_cases.LOSSES))
    with pytest.raises(ValueError, match=f"state version {STATE_VERSION + 1}.*Upgrade cvc_nb"):
        pickle.loads(stored)


def test_search_with_a_reference_cycle_round_trips():
    search = pickled_cases.make_ridge_search().fit(X, Y)
    search.notes = {"search": search}
    restored = pickle.loads(pickle.dumps(search))
    assert restored.notes["search"] is restored
