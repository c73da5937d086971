"""The three rules, and the summary that shows them."""

import numpy as np
import pytest
from helpers import CV, X, Y, assert_drop_in
from sklearn.datasets import load_diabetes, make_classification, make_friedman1
from sklearn.feature_selection import RFE
from sklearn.linear_model import Lasso, PoissonRegressor, Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from cvc_nb import CVCSearchCV, winner_risk

TREE = DecisionTreeRegressor(random_state=0)
GRID = {"max_depth": [None, 4, 1, 30, 3], "min_samples_leaf": [2, 5, 1]}


def get_members(search):
    table = search.cv_results_
    return [(table["params"][i], table["risk"][i]) for i in np.flatnonzero(table["in_set"])]


def get_depth(params):
    return params["max_depth"] or np.inf


@pytest.mark.parametrize(
    ("complexity", "key"),
    [
        ("max_depth", get_depth),
        ("-min_samples_leaf", lambda p: -p["min_samples_leaf"]),
        (["-min_samples_leaf", "max_depth"], lambda p: (-p["min_samples_leaf"], get_depth(p))),
        (lambda p: -get_depth(p), lambda p: -get_depth(p)),
    ],
)
def test_simplest_member_is_refitted(complexity, key):
    X, y = load_diabetes(return_X_y=True)
    search = CVCSearchCV(TREE, GRID, cv=CV, complexity=complexity).fit(X, y)
    assert 1 < len(get_members(search)) < 15
    expected, _ = min(get_members(search), key=lambda member: (key(member[0]), member[1]))
    assert search.best_params_ == expected
    assert search.best_estimator_.tree_.n_node_samples[0] == len(X)
    assert search.best_score_ == search.cv_results_["mean_test_score"][search.best_index_]


def test_n_nonzero_counts_coefficients_of_the_refit():
    model, grid = make_pipeline(StandardScaler(), Lasso()), {"lasso__alpha": [2, 0.01, 50, 4, 0.5]}
    search = CVCSearchCV(model, grid, cv=CV, complexity="n_nonzero").fit(X, Y)
    counts = [
        np.count_nonzero(model.set_params(**p).fit(X, Y)[-1].coef_) for p, _ in get_members(search)
    ]
    assert np.count_nonzero(search.best_estimator_[-1].coef_) == min(counts) < max(counts)


def test_one_standard_error_rule_and_summary():
    alphas = np.array([3, 0.01, 30, 1, 10, 5])
    search = CVCSearchCV(Ridge(), {"alpha": alphas}, complexity="-alpha").fit(X, Y)
    mean, std = search.cv_results_["mean_test_score"], search.cv_results_["std_test_score"]
    close = mean >= mean.max() - std[mean.argmax()] / np.sqrt(5 - 1)
    assert alphas[search.choices_["one standard error"]] == alphas[close].max()
    summary = search.summary()
    assert summary.table.columns.tolist() == ["highest R²", "one standard error", "CVC"]
    assert "Simpler means a larger alpha" in summary._repr_html_()


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize("seed", range(3))
def test_ties_are_broken_as_in_grid_search(scoring, seed):
    data, grid = make_classification(150, 5, random_state=seed), {"n_neighbors": range(1, 16)}
    cvc_search, grid_search = assert_drop_in(KNeighborsClassifier(), grid, *data, scoring=scoring)
    assert (
        cvc_search.cv_results_["mean_test_score"] == grid_search.cv_results_["mean_test_score"]
    ).all()
    assert cvc_search.best_params_ == grid_search.best_params_


def test_a_wrapper_keeps_the_score_of_its_estimator():
    assert_drop_in(RFE(PoissonRegressor()), {"n_features_to_select": [2, 4]}, X, np.exp(Y / 100))


def test_when_fold_scores_and_row_losses_disagree():
    data, grid = load_diabetes(return_X_y=True), {"alpha": np.logspace(-3, 2, 20)}
    mildly, grid_search = assert_drop_in(Ridge(), grid, *data, cv=KFold(50))
    assert mildly.best_index_ == grid_search.best_index_ != mildly.cv_results_["risk"].argmin()
    assert f"per row it is {mildly.confidence_set_.best}" in repr(mildly.summary())
    with pytest.warns(UserWarning, match="the test rules it out"):
        badly = CVCSearchCV(Ridge(), grid, cv=KFold(150)).fit(*data)
    assert badly.best_index_ == badly.cv_results_["risk"].argmin()


def test_parameter_values_stay_text():
    class TaggedRidge(Ridge):
        def __init__(self, tag=None, alpha=1):
            self.tag = tag
            super().__init__(alpha)

    grid = {"tag": ["<img src=x>$\\bad{$", "<img>"], "alpha": [1, 2]}
    search = CVCSearchCV(TaggedRidge(), grid).fit(X, Y)
    assert "<img" not in search.summary()._repr_html_()
    for names in [("tag",), ("alpha", "tag")]:
        search.plot(*names).figure.canvas.draw()


def test_the_summary_uses_score_units_and_reports_a_refit_outside_the_set():
    options = {"scoring": "neg_root_mean_squared_error", "refit": lambda table: 1}
    search = CVCSearchCV(Ridge(), {"alpha": [1, 900], "tol": [0.1]}, **options).fit(X, Y)
    summary = search.summary()
    assert "lowest RMSE" in summary.text and "not in the set" in summary.text
    assert summary.table.index[:2].tolist() == ["alpha", "RMSE"]
    expected = np.sqrt(search.cv_results_["risk"])
    np.testing.assert_allclose(summary.table.loc["RMSE"].astype(float), expected, rtol=1e-3)
    np.testing.assert_allclose(search.plot().lines[0].get_ydata(), expected)


@pytest.mark.parametrize("scoring", ["neg_root_mean_squared_error", "r2"])
def test_max_regret_limits_the_simplest_member(scoring):
    data, grid = load_diabetes(return_X_y=True), {"alpha": np.geomspace(0.01, 2, 15)}
    search = CVCSearchCV(Ridge(), grid, scoring=scoring, complexity="-alpha").fit(*data)
    result, simplest, best = (
        search.confidence_set_,
        search.best_index_,
        search.choices_["lowest risk"],
    )
    note = next(note for note in search.summary().notes if note.startswith("Expected loss"))
    expected = abs(result.score[simplest] - result.score[best])
    assert float(note.split(": ")[1].split()[0]) == pytest.approx(expected, rel=1e-2)

    bounds = result.score_regret_bound
    limit = 0.99 * bounds[simplest]
    search.set_params(max_regret=limit).fit(*data)
    assert search.best_index_ == np.flatnonzero(result.mask & (bounds <= limit)).max() < simplest
    search.set_params(max_regret=0).fit(*data)
    assert search.best_index_ == best and "No member" in repr(search.summary())


def test_a_callable_refit_selects_among_the_candidates_that_finished_a_race():
    data = make_friedman1(2000, random_state=0)
    search = CVCSearchCV(TREE, {"max_depth": [1, 2, 6, 8]}, race=True)
    with pytest.warns(UserWarning, match="the race eliminated"):
        search.set_params(refit=lambda table: np.argmax(table["mean_test_score"])).fit(*data)
    assert search.best_index_ == np.nanargmax(search.cv_results_["mean_test_score"])
    assert "eliminated 2 candidates after 1 split." in repr(search.summary())


def test_labels_and_max_candidates_select_the_plot_of_the_set():
    search = CVCSearchCV(Ridge(), {"alpha": [1, 30, 1000]}, cv=CV).fit(X, Y)
    ax = search.plot(labels=str.upper, max_candidates=2)
    text = " ".join(label.get_text() for label in [*ax.get_yticklabels(), *ax.texts])
    assert len(ax.get_yticks()) == 2 and "ALPHA" in text and "1000" not in text
    with pytest.raises(ValueError, match=r"labels and max_candidates .* \['alpha'\]"):
        search.plot("alpha", max_candidates=2)


@pytest.mark.parametrize("options", [{}, {"complexity": "-alpha"}, {"race": True, "alpha": 0.2}])
def test_the_summary_gives_the_corrected_score_of_the_refitted_candidate(options):
    search = CVCSearchCV(Ridge(), {"alpha": [0.1, 1, 3, 1000]}, cv=CV, **options).fit(X, Y)
    name = search.confidence_set_.names[search.best_index_]
    expected = winner_risk(search.losses_, candidate=name, alpha=search.alpha)
    assert repr(expected) in search.summary().notes and "R²" in repr(expected)
    assert ("complexity" in options) == (name != search.confidence_set_.best)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_the_summary_gives_no_corrected_score_for_a_failed_candidate():
    def compute_loss(y_true, y_pred):
        return np.where(np.ptp(y_pred) < 1, np.nan, np.abs(y_true - y_pred))

    search = CVCSearchCV(Ridge(), {"alpha": [1, 1e9]}, scoring=compute_loss, refit=lambda _: 1)
    assert "on new data" not in repr(search.fit(X, Y).summary())
