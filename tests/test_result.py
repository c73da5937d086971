"""What a result says: its units, its direction, baselines, ranks and rivals."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from cvc_nb import CVCSearchCV, LossMatrix, cvc
from cvc_nb._core.records import Elimination, Metric, RaceRecord


def make_exact_losses(gaps, n=400, sd=1.0):
    noise = np.random.default_rng(0).normal(0, sd, (n, len(gaps)))
    return LossMatrix(
        noise - noise.mean(axis=0) + gaps, [f"m{i}" for i in range(len(gaps))], block_size=1
    )


def test_verdicts():
    result = cvc(make_exact_losses([5, 4, 5, 5.4, 7]))
    assert result.compare("m0", 0.5)["verdict"].to_dict() == {
        "m1": "better", "m0": "no worse", "m2": "no worse", "m3": "worse", "m4": "worse",
    }  # fmt: skip
    assert result.compare("m0").loc["m2", "verdict"] == "undecided"
    for arguments, cause in [(["nobody"], "baseline"), (["m0", -1], "margin")]:
        with pytest.raises(ValueError, match=cause):
            result.compare(*arguments)


@pytest.mark.parametrize("size", [4, 600])
def test_ranks_count_copies_and_failures(size):
    table = make_exact_losses(10 * np.arange(size), n=50).values
    ranks = cvc(np.column_stack([table, table[:, 1], np.full(50, np.inf)]), block_size=1)
    ranks = ranks.rank_intervals().sort_index().to_numpy().tolist()
    assert ranks[:3] == [[1, 1], [2, 3], [4, 4]] and ranks[-2:] == [[2, 3], [size + 2] * 2]


def test_agreeing_on_every_test_row_is_not_proof_of_equality():
    wrong = np.random.default_rng(0).random(100) < 0.1
    result = cvc({"old": wrong, "new": wrong})
    comparison = result.compare("old", margin=0.01)
    assert (
        comparison["verdict"].tolist() == ["no worse", "undecided"]
        and comparison["high"].iloc[0] == 0
    )
    assert (result.regret_bound > 0.02).all() and cvc({"old": wrong}).regret_bound == 0


def test_a_report_uses_the_metric():
    table = replace(
        make_exact_losses([25e6, 25.1e6, 36e6], sd=2e6), metric=Metric("RMSE", is_sqrt=True)
    )
    result = cvc(table)
    assert "lowest RMSE" in repr(result) and "e+0" not in repr(result)
    assert result.summary().table.loc["m2", ["RMSE", "gap"]].tolist() == pytest.approx([6000, 1000])
    assert result.risk[0] == pytest.approx(25e6) and "RMSE above" in result.plot().get_xlabel()
    assert result.compare("m0").loc["m2", "RMSE difference"] == pytest.approx(1000)


def test_a_score_keeps_its_direction():
    result = cvc(make_exact_losses([0.79, 0.5], sd=0.3), greater_is_better=True)
    assert "highest" in repr(result) and "-0.79" not in repr(result) and result.risk[0] < 0
    explained = (
        cvc(replace(make_exact_losses([2, 3]), metric=Metric("R2", 1, -0.1)))
        .compare("m1")
        .loc["m0"]
    )
    assert 0 < explained["R2 low"] < explained["R2 difference"] < explained["R2 high"]


def test_a_plot_names_every_member_and_keeps_them_apart():
    result = cvc(make_exact_losses([*np.linspace(0, 0.2, 59), 1e4]))
    ax = result.plot()
    assert {label.get_text() for label in ax.get_yticklabels()} >= set(result.included)
    ax.figure.canvas.draw()
    left, right = ax.transLimits.transform(ax.transScale.transform([[0, 0], [0.2, 0]]))[:, 0]
    assert right - left > 0.04
    assert len(result.plot_ranks().get_yticklabels()) == 60


def test_a_dropped_candidate_is_not_a_failed_one():
    table = make_exact_losses([0, 0.1, 3, 4])
    table.values[:, 2:] = np.inf
    plain = cvc(table)
    race = RaceRecord(0.01, {"m2": Elimination(1, "m1", 0.005)})
    result = cvc(replace(table, race=race, errors={"m3": "ValueError: no"}))
    assert list(result.failures) == ["m3"] and result.beaten_by[2:] == ["m1", None]
    np.testing.assert_allclose(result.pvalues, [*plain.pvalues[:2] + 0.01, 0.005, 0])
    assert result.rank_intervals().to_numpy().tolist() == [[1, 3], [1, 3], [2, 3], [4, 4]]
    assert "after 1 split" in repr(result) and "best of 3 candidates that ran" in repr(result)
    assert result.compare("m0").loc["m2", "verdict"] == "eliminated"
    result.plot().figure.canvas.draw()
    with pytest.raises(ValueError, match="Racing spent"):
        result.at(0.01)


def test_bounds_on_a_long_path_are_safe_and_far_tighter_than_bonferroni():
    rng, angles = np.random.default_rng(0), np.linspace(0, 2, 1000)
    noise = rng.normal(size=(5000, 2))
    path = (noise - noise.mean(axis=0)) @ np.array([np.cos(angles), np.sin(angles)])
    few, many = (cvc(L, method="gaussian", n_resamples=20_000) for L in (path[:, ::37], path))
    assert few.regret_bound[0] < many.regret_bound[0] < 1.2 * few.regret_bound[0]
    bonferroni = stats.norm.isf(0.05 / 999) * stats.sem(path[:, 0] - path[:, -1])
    assert many.regret_bound[0] < 0.7 * bonferroni


@pytest.mark.parametrize("metric", [Metric("RMSE", is_sqrt=True), Metric("R2", 1, -0.1)])
def test_score_margin_is_in_the_units_of_the_score(metric):
    result = cvc(replace(make_exact_losses([25, 26]), metric=metric))
    limit = (
        result.compare("m0").loc["m1", [f"{metric.name} low", f"{metric.name} high"]].abs().max()
    )
    for factor, expected in [(1.01, "no worse"), (0.99, "worse")]:
        assert result.compare("m0", score_margin=factor * limit).loc["m1", "verdict"] == expected
    with pytest.raises(ValueError, match="not both"):
        result.compare("m0", 1, score_margin=1)
    with pytest.raises(ValueError, match="score_margin must"):
        result.compare("m0", score_margin=-1)


def test_a_comparison_states_its_direction():
    table = cvc(replace(make_exact_losses([2, 3]), metric=Metric("AUC", 1, -1))).compare("m1")
    assert table.loc["m0", "AUC difference"] == -table.loc["m0", "difference"] > 0
    assert "higher AUC is better" in repr(table)
    assert "For AUC difference, positive is better" in table.attrs["direction"]


@pytest.mark.parametrize("case", ["bins", "time", "race"])
def test_a_summary_reports_only_what_was_passed_and_the_score_direction(case):
    X, y = make_classification(300, flip_y=0.2, random_state=0)
    options = {
        "bins": {"scoring": lambda model, X, y: model.score(X, y) ** 2},
        "race": {"race": True},
    }
    search = CVCSearchCV(
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [1, 2, 4], "min_samples_leaf": [1, 140]},
        progress=False,
        **{"scoring": "roc_auc"} | options.get(case, {}),
    ).fit(X, y, **{"time": np.arange(300) // 2} if case == "time" else {})
    for text in map(repr, (search.summary(), search.confidence_set_)):
        assert "highest" in text and "lowest risk" not in text and "groups" not in text
