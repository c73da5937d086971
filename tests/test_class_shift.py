"""Splits that bias the majority class are refused where they would decide the result."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.class_shift import NearestMean
from cvc_nb import CVCSearchCV, cross_val_losses, vfold_cvc

X = np.random.default_rng(0).normal(size=(60, 3))
Y, GROUPS = np.arange(60) // 5 % 2, np.arange(60) // 5
WITH_DUMMY = {"dummy": DummyClassifier(), "model": NearestMean()}
BIASED_SPLITS = [
    ({"cv": ms.LeaveOneOut()}, "StratifiedKFold"),
    ({"cv": ms.KFold(12)}, "StratifiedKFold"),
    ({"cv": ms.LeaveOneGroupOut(), "groups": GROUPS}, "StratifiedGroupKFold"),
]


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize(("options", "splitter"), BIASED_SPLITS)
def test_dummy_is_refused_before_any_fit(monkeypatch, options, splitter, scoring):
    monkeypatch.setattr(LogisticRegression, "fit", lambda *args: pytest.fail("a model was fitted"))
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression": [LogisticRegression(), DummyClassifier()]}
    search = CVCSearchCV(pipeline, grid, cv=options["cv"], scoring=scoring)
    with pytest.raises(ValueError, match=f"majority class.*{splitter}"):
        search.fit(X, Y, groups=options.get("groups"))


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize(("options", "splitter"), BIASED_SPLITS)
def test_majority_like_model_is_refused_and_the_advice_works(options, splitter, race):
    candidates = {weight: NearestMean(weight) for weight in (0, 0.1, 1000)}
    with pytest.raises(ValueError, match=f"candidate 1000.*majority class.*{splitter}"):
        vfold_cvc(candidates, X, Y, race=race, **options)
    stratified = getattr(ms, splitter)(5)
    assert 1000 in vfold_cvc(candidates, X, Y, race=race, **{**options, "cv": stratified})


def test_sound_uses_are_accepted():
    informative, leave_one_out = X + 2 * Y[:, None], ms.LeaveOneOut()
    candidates = {weight: NearestMean(weight) for weight in (0, 1000)}
    assert vfold_cvc(candidates, informative, Y, cv=leave_one_out).included == [0]
    assert "dummy" in vfold_cvc(WITH_DUMMY, X, 1 * (np.arange(60) % 3 == 0), cv=leave_one_out)
    assert cross_val_losses({0: DummyClassifier()}, X, Y, cv=leave_one_out).values.all()
    for seed in range(10):
        cv = ms.KFold(10, shuffle=True, random_state=seed)
        assert vfold_cvc(WITH_DUMMY, informative, Y, cv=cv).included == ["model"]


def test_dummy_is_accepted_with_many_classes_and_a_real_signal():
    y = np.arange(200) % 20
    candidates = {"dummy": DummyClassifier(), "model": NearestCentroid()}
    features = y[:, None] + np.random.default_rng(0).normal(0, 0.3, (200, 2))
    cv = ms.KFold(10, shuffle=True, random_state=0)
    assert vfold_cvc(candidates, features, y, cv=cv).included == ["model"]
