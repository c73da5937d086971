"""A race eliminates clearly worse candidates, and no others."""

from collections import Counter
from functools import wraps

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.tree import DecisionTreeRegressor

from benchmarks.racing_coverage import Subset
from cvc_nb import CVCSearchCV, vfold_cvc
from cvc_nb._fitting.experiment import make_experiment
from cvc_nb._fitting.fitter import Fitter
from cvc_nb._search import cross_validation
from cvc_nb._search.exchangeability import compute_exchangeability_pvalue

X, Y = make_friedman1(1500, 5, noise=1, random_state=0)
TREE = DecisionTreeRegressor(random_state=0)
GRID = {"max_depth": [1, 2, 3, 5, 7, 9], "min_samples_leaf": [5, 200]}
ROWS, NOISE = np.arange(1000)[:, None], np.random.default_rng(0).normal(size=(12, 1000))


def test_a_race_keeps_the_winner_and_reports_eliminations(monkeypatch):
    full = ms.GridSearchCV(TREE, GRID).fit(X, Y)
    sizes, fit = Counter(), type(TREE).fit
    counting_fit = wraps(fit)(lambda s, X, y: sizes.update([len(X)]) or fit(s, X, y))
    monkeypatch.setattr(type(TREE), "fit", counting_fit)
    search = CVCSearchCV(TREE, GRID, race=True, error_score=99).fit(X, Y)
    table, result = search.cv_results_, search.confidence_set_
    done = table["n_splits_fitted"] == 5
    assert sizes == {1200: table["n_splits_fitted"].sum(), 1500: 1}
    assert sizes[1200] < 35 and search.best_params_ == full.best_params_
    expected = np.where(done, full.cv_results_["mean_test_score"], np.nan)
    np.testing.assert_allclose(table["mean_test_score"], expected)
    assert table["rank_test_score"][done].max() < table["rank_test_score"][~done].min()
    assert not result.failures and not table["in_set"][~done].any()
    assert [drop.by for drop in result.dropped.values()] == table["dropped_by"][~done].tolist()
    n_eliminated = np.sum(table["n_splits_fitted"] == 1)
    assert f"{n_eliminated} candidates after 1 split" in repr(search.summary())
    for names in [(), ("max_depth",)]:
        labels = [text.get_text() for text in search.plot(*names).get_legend().get_texts()]
        assert "dropped after 1 split" in labels


@pytest.mark.parametrize(
    ("cv", "labels"),
    [
        (ms.TimeSeriesSplit(5), {"time": np.arange(1500) // 3}),
        (ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), {}),
        (5, {"groups": np.arange(1500) % 200, "sample_weight": 1 + np.arange(1500) % 3}),
    ],
)
def test_the_same_race_for_any_splits_and_workers(cv, labels):
    with joblib.parallel_config(backend="threading"):
        serial, parallel = (
            CVCSearchCV(TREE, GRID, cv=cv, race=True, n_jobs=n).fit(X, Y, **labels) for n in (1, 7)
        )
    assert serial.confidence_set_.dropped == parallel.confidence_set_.dropped != {}
    assert serial.confidence_set_.to_frame().equals(parallel.confidence_set_.to_frame())


class FailingRegressor(DummyRegressor):
    """A constant far from the data fails on every split but the one that a race runs first."""

    def fit(self, X, y):
        FITS.append(self.constant)
        if self.constant == 99 and 500 in X:
            raise ValueError("only split 2 will do")
        return super().fit(X, y)


FITS = []


def test_speculative_fits_do_not_change_the_result(monkeypatch):
    batches, run = [], Fitter._run_batch
    monkeypatch.setattr(Fitter, "_run_batch", lambda *a: batches.append(a) or run(*a))
    model, grid = FailingRegressor(strategy="constant"), {"constant": [0, 0.01, 0.02, 0.03, 5, 99]}
    searches = []
    for n_jobs in (1, 40):
        FITS.clear()
        search = CVCSearchCV(model, grid, race=True, n_jobs=n_jobs, error_score="raise")
        with joblib.parallel_config(backend="threading"):
            searches.append((search.fit(ROWS, NOISE[0]), FITS.count(99)))
    (serial, n_serial), (parallel, n_parallel) = searches
    assert (n_serial, n_parallel, len(batches)) == (1, 6, 1)
    assert serial.confidence_set_.to_frame().equals(parallel.confidence_set_.to_frame())
    np.testing.assert_equal(serial.losses_.probe.change, parallel.losses_.probe.change)
    for key in ("n_splits_fitted", "dropped_by", "split0_test_score"):
        np.testing.assert_equal(serial.cv_results_[key], parallel.cv_results_[key])


@pytest.mark.parametrize(
    ("cv", "groups"), [(5, None), (5, np.arange(1500) % 5), ([(range(9), range(9, 99))], None)]
)
def test_ties_few_groups_and_one_split_eliminate_nothing(cv, groups):
    models = {i: DummyRegressor() for i in range(6)}
    assert len(vfold_cvc(models, X, Y, cv=cv, groups=groups, race=True)) == 6


class ScriptedRegressor(RegressorMixin, BaseEstimator):
    """Its loss in each fifth of the rows is noise plus a given number. None makes it fail."""

    def __init__(self, risks=(0,) * 5, seed=0):
        self.risks, self.seed = risks, seed

    def fit(self, X, y):
        return self

    def predict(self, X):
        return NOISE[self.seed, X[:, 0]] + self.risks[X[0, 0] // 200]


def run_scripted_race(*risks):
    models = {i: ScriptedRegressor(risk, i) for i, risk in enumerate(risks)}
    return vfold_cvc(models, ROWS, np.zeros(1000), scoring=lambda y, p: p, race=True, block_size=1)


def test_eliminations_by_a_rival_that_fails_later_are_undone():
    with pytest.warns(FitFailedWarning):
        result = run_scripted_race(*[[0, 0, 0, 0, None]] * 3, *[[r] * 5 for r in (2, 3, 4, 5, 6)])
    assert result.included == [3] and list(result.failures) == [0, 1, 2]
    assert {drop.by for drop in result.dropped.values()} == {3}


def test_a_candidate_with_one_poor_first_fold_is_restored():
    drifting = [[2, 1, 0, 1, 2], [1, 2, 0, 2, 1], [3, 0, 0, 3, 0], [0, 3, 0, 0, 3]]
    result = run_scripted_race(*drifting, [0, 0, 1, 0, 0], [90] * 5)
    assert result.included == [4] and list(result.dropped) == [5]


def test_a_candidate_is_restored_if_the_survivors_drift_together():
    result = run_scripted_race(*[[3, 1, 0, 1, 3]] * 4, [1] * 5, [90] * 5)
    assert result.included == [4] and list(result.dropped) == [5]


def test_with_several_scores_a_candidate_must_lose_under_each():
    scoring = {"low": lambda y, p: p, "high": lambda y, p: -p}
    grid = [{"risks": [[r] * 5], "seed": [r]} for r in range(10)]
    search = CVCSearchCV(ScriptedRegressor(), grid, scoring=scoring, refit="low", race=True)
    sets = search.fit(ROWS, np.zeros(1000)).confidence_sets_
    assert sets["low"].mask.argmax() == 0 and sets["high"].mask.argmax() == 9
    assert search.cv_results_["n_splits_fitted"].tolist() == [5] * 2 + [1] * 6 + [5] * 2


def test_a_copy_of_the_leader_does_not_count_as_the_runner_up():
    models = {i: ScriptedRegressor([r] * 5, r) for i, r in enumerate([0, 0, 0, 2, 4])}
    result = vfold_cvc(models, ROWS, np.zeros(1000), scoring=lambda y, p: p, race=True)
    assert result.included == [0, 1, 2] and list(result.dropped) == [4]


def test_a_race_leaves_out_the_probe_only_where_the_set_is_the_same(monkeypatch):
    def search(seed):
        data = make_friedman1(300, 5, noise=1, random_state=seed)
        return CVCSearchCV(TREE, {"max_depth": range(1, 7)}, race=True).fit(*data)

    usual = list(map(search, range(12)))
    monkeypatch.setattr(cross_validation, "_is_probe_needed", lambda *_: True)
    assert {raced.losses_.probe is None for raced in usual} == {True, False}
    for raced, probed in zip(usual, map(search, range(12)), strict=True):
        assert raced.confidence_set_.included == probed.confidence_set_.included
        measured = np.isfinite(probed.losses_.probe.change).all(axis=0)
        assert measured.tolist() == (probed.cv_results_["n_splits_fitted"] == 5).tolist()


def make_sites(fault, seed=0, site=2):
    """Return 1,500 rows in five sites, with `fault` applied to feature 0 at `site`."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(1500, 4))
    target = features @ [0.8, 0.4, 0.3, 0.1] + 0.7 * rng.normal(size=1500)
    rows = np.arange(1500) // 300 == site
    features[rows, 0] = fault(features[rows, 0])
    return features, target


@pytest.mark.parametrize("site", range(5))
@pytest.mark.parametrize("fault", [np.flip, np.zeros_like, lambda x: x + 1])
def test_race_keeps_the_best_candidate_when_one_site_has_a_faulty_feature(fault, site):
    subsets = [(0, 1, 2, 3), (0, 1, 2), (0, 1), (1, 2, 3), (1, 2), (1,), (2,)]
    models = {subset: Subset(subset) for subset in subsets}
    full, raced = (vfold_cvc(models, *make_sites(fault, site=site), race=r) for r in (False, True))
    assert 0 in full.best and full.best in raced


def compute_pvalue(features, target, estimator=TREE):
    experiment = make_experiment([estimator], features, target, cv=5)
    return compute_exchangeability_pvalue(experiment, range(5))


def convert_to_words(features):
    return [" ".join(f"x{j}={round(value)}" for j, value in enumerate(row)) for row in features]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.ndarray.tolist,
        sparse.csr_matrix,
        convert_to_words,
        lambda a: a.reshape(-1, 2, 2),
        lambda a: np.where(a > 2, np.nan, a),
        lambda a: np.column_stack([np.arange(len(a)), np.ones(len(a)), a]),
        lambda a: np.column_stack([np.random.default_rng(1).normal(size=(len(a), 300)), a]),
        lambda a: pd.DataFrame(a.round()).astype({0: "category", 1: "Int64", 2: str}),
        lambda a: [row[: 3 + (row[3] > 0)] for row in a],
    ],
)
def test_exchangeability_test_reads_every_container(convert):
    features, target = make_sites(np.flip)
    order = np.random.default_rng(0).permutation(len(target))
    for estimator, y in [(TREE, target), (DummyClassifier(), np.where(target > 0, "a", "b"))]:
        assert compute_pvalue(convert(features), y, estimator) < 0.01
        assert compute_pvalue(convert(features[order]), y[order], estimator) > 0.01


@pytest.mark.parametrize("is_skewed", [False, True])
def test_exchangeability_test_holds_its_level_on_shuffled_rows(is_skewed):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(200):
        features = rng.normal(size=(400, 3))
        target = features[:, 0] * features[:, 1] + rng.normal(size=400)
        pvalues.append(compute_pvalue(features, np.exp(target) if is_skewed else target))
    assert np.sum(np.array(pvalues) < 0.01) <= 6  # 2 + 3 standard deviations


def test_folds_that_differ_delay_eliminations_to_the_last_look():
    features, target = make_sites(np.zeros_like)
    models = {c: DummyRegressor(strategy="constant", constant=c) for c in (0, 0.1, 9, 10)}
    result = vfold_cvc(models, features, target, race=True)
    assert {name: drop.splits for name, drop in result.dropped.items()} == {9: 3, 10: 3}


@pytest.mark.parametrize("effect", [lambda x: np.sin(4 * x[0]), lambda x: x[0] * x[1]])
def test_exchangeability_test_detects_a_faulty_feature_with_a_nonlinear_effect(effect):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 6))
    target = effect(features.T) + features[:, 2] + 0.5 * rng.normal(size=2000)
    features[800:1200, 0] = rng.normal(size=400)
    assert compute_pvalue(features, target) < 0.01
