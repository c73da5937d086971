"""Row metadata reaches nested searches, and is refused if its index does not match."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cvc_nb import CVCSearchCV, cross_val_losses

RNG = np.random.default_rng(0)
GROUPS = RNG.integers(40, size=300)
X = RNG.normal(size=(40, 3))[GROUPS] + RNG.normal(0, 0.02, size=(300, 3))
Y = RNG.normal(size=40)[GROUPS]  # 1-NN is perfect within a group, and useless outside it
KNN, GRID = KNeighborsRegressor(), {"n_neighbors": [1, 50]}
SEARCH = CVCSearchCV(KNN, GRID, cv=3)
GRID_SEARCH = GridSearchCV(KNN, GRID, cv=GroupKFold(3))
NESTED = {
    "search": SEARCH,
    "grid search": GRID_SEARCH,
    "pipeline": make_pipeline(FunctionTransformer(), make_pipeline(SEARCH)),
    "target regressor": TransformedTargetRegressor(make_pipeline(GRID_SEARCH)),
    "search in a search": CVCSearchCV(SEARCH, {"alpha": [0.05]}, cv=3),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", NESTED)
def test_a_nested_search_receives_groups(name, routing):
    candidates = {"nested": NESTED[name], "expected": KNeighborsRegressor(50), "other": RidgeCV()}
    with config_context(enable_metadata_routing=routing):
        losses = cross_val_losses(candidates, X, Y, groups=pd.Series(GROUPS), cv=3)
    assert not losses.errors
    np.testing.assert_allclose(losses.values[:, 0], losses.values[:, 1])


def test_groups_reach_only_the_pipeline_steps_that_split():
    model = Pipeline([("select", "passthrough"), ("model", SEARCH)])
    grid = {"select": ["passthrough", RFECV(Ridge(), cv=GroupKFold(2))]}
    search = CVCSearchCV(model, grid, cv=3, error_score="raise").fit(X, Y, groups=GROUPS)
    assert search.best_estimator_[-1].confidence_set_.n_units == len(set(GROUPS))


def test_a_nested_search_receives_time():
    time = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(RNG.permutation(300), "D"))
    inner = CVCSearchCV(Ridge(), {"alpha": [1, 2]}, cv=TimeSeriesSplit(3))
    outer = CVCSearchCV(make_pipeline(inner), {}, cv=TimeSeriesSplit(2), error_score="raise")
    tested_rows = outer.fit(X, Y, time=time).best_estimator_[-1].losses_.rows
    assert set(tested_rows) == set(np.argsort(time.to_numpy())[75:])


def test_groups_in_params_reach_only_the_candidates_that_accept_them():
    candidates = {**NESTED, "expected": KNeighborsRegressor(50)}
    splits = list(GroupKFold(3).split(X, Y, GROUPS))
    losses = cross_val_losses(candidates, X, Y, cv=splits, params={"groups": GROUPS})
    assert not losses.errors and np.allclose(losses.values, losses.values[:, -1:])
    with pytest.raises(ValueError, match="Pass groups= instead"):
        cross_val_losses({"plain": KNN}, X, Y, params={"groups": GROUPS})


def test_a_search_that_groups_cannot_reach_is_reported():
    with pytest.warns(UserWarning, match="groups cannot reach the search inside VotingRegressor"):
        cross_val_losses({"vote": VotingRegressor([("a", SEARCH)])}, X, Y, groups=GROUPS, cv=3)


@pytest.mark.parametrize("name", ["groups", "time", "sample_weight"])
@pytest.mark.parametrize("data", [(pd.DataFrame(X), Y), (X, pd.Series(Y))])
def test_metadata_with_another_index_is_refused(name, data):
    metadata = {name: pd.Series(GROUPS + 1)[::-1]}
    with pytest.raises(ValueError, match=f"index of {name} differs"):
        cross_val_losses({"ridge": Ridge()}, *data, **metadata)
    with pytest.raises(ValueError, match=f"index of {name} differs"):
        CVCSearchCV(Ridge(), {}).fit(*data, **metadata)


def test_callbacks_are_refused_with_a_reason():
    assert not hasattr(SEARCH, "set_callbacks")
    with pytest.raises(AttributeError, match="does not support set_callbacks"):
        SEARCH.set_callbacks()


def test_array_api_input_is_refused(monkeypatch):
    class DeviceArray:
        def __dlpack__(self): ...

    # scikit-learn accepts this setting only if SCIPY_ARRAY_API was set before SciPy was imported.
    monkeypatch.setattr(
        "cvc_nb._fitting.experiment.get_config", lambda: {"array_api_dispatch": True}
    )
    with pytest.raises(TypeError, match="array API input"):
        cross_val_losses({"ridge": Ridge()}, DeviceArray(), Y)
