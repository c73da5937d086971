"""`estimate_sample_size` and `leaderboard`."""

import warnings

import numpy as np
import pytest
from scipy import stats

from benchmarks.sample_size import run_study
from cvc_nb import LossMatrix, cvc
from cvc_nb._core.records import Metric


@pytest.fixture
def losses():
    noise = np.random.default_rng(0).normal(size=(400, 4))
    return noise - noise.mean(axis=0) + [5, 5.02, 6, 6.02]


@pytest.mark.slow
@pytest.mark.parametrize("case", ["normal, 10 candidates", "groups, 5 candidates, margin"])
def test_the_requested_power_is_reached(case):
    rng = np.random.default_rng(0)
    reached = [run_study(rng, case, 0.8)["power reached"] for _ in range(300)]
    assert abs(np.mean(reached) - 0.8) < 0.1


def test_an_observed_difference_that_could_be_zero_has_no_upper_limit(losses):
    result = cvc(losses)
    with pytest.warns(UserWarning, match="no upper limit"):
        row_count = result.estimate_sample_size(1, 0)
    with warnings.catch_warnings(action="error"):
        assert result.estimate_sample_size(1, 0, difference=-0.02) == pytest.approx(
            row_count, abs=1
        )
        assert result.estimate_sample_size(2, 0) < 400 < row_count


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"power": 80}, "power"),
        ({"margin": -1}, "margin"),
        ({"difference": np.nan}, "difference"),
        ({"difference": 0}, "No sample size"),
        ({"candidate": 0}, "must differ"),
        ({"candidate": "unknown"}, "candidate='unknown'"),
    ],
)
def test_bad_input_names_the_cause(losses, options, cause):
    with pytest.raises(ValueError, match=cause):
        cvc(losses).estimate_sample_size(**{"baseline": 0, "candidate": 1} | options)


def test_a_leaderboard_has_scores_errors_and_tiers(losses):
    values, names = np.c_[np.full(400, np.inf), losses], ["failed", "a|b", "007", "c_d", "e"]
    result = cvc(LossMatrix(values, names, metric=Metric("RMSE", is_sqrt=True)))
    table, scores = result.leaderboard(), np.sqrt(losses.mean(axis=0))
    assert list(table.index) == [*names[1:], "failed"]
    assert table["tier"].fillna(0).tolist() == [1, 1, 2, 2, 0]
    np.testing.assert_allclose(table["RMSE"][:4], scores)
    np.testing.assert_allclose(table["standard error"][:4], stats.sem(losses) / 2 / scores)
    assert r"c\_d" in table.to_latex(escape=True)
    assert list(result.leaderboard(markdown=True).index[:3]) == [r"a\|b", "&#48;07", r"c\_d"]


def test_standard_errors_count_groups_and_folds_change_nothing(losses):
    expected = cvc(losses).leaderboard()["standard error"]
    grouped = cvc(losses.repeat(3, axis=0), groups=np.arange(1200) // 3)
    np.testing.assert_allclose(grouped.leaderboard()["standard error"], expected)
    folded = cvc(losses, np.arange(400) % 5).leaderboard()["standard error"]
    np.testing.assert_allclose(folded, expected, rtol=0.02)
