"""Long tables with training seeds: the matrix keeps the runs, and every answer uses them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cvc_nb import LossMatrix, cvc

COLUMNS = {"row": "item", "candidate": "model", "value": "loss"}


def make_log(rng, run_counts=(3, 3, 1), risks=(0, 0.1, 3), item_count=60):
    return pd.concat(
        pd.DataFrame({"item": range(item_count), "model": f"m{m}", "seed": seed}).assign(
            loss=risk + rng.normal(size=item_count) + 0.5 * rng.normal() * (run_count > 1)
        )
        for m, (run_count, risk) in enumerate(zip(run_counts, risks, strict=True))
        for seed in range(run_count)
    )


def read_log(log, **options):
    return LossMatrix.from_long(log, **COLUMNS, replicate="seed", **options)


@pytest.fixture
def log():
    return make_log(np.random.default_rng(0))


def test_without_item_noise_the_test_is_a_t_test_on_the_runs():
    means = [1.0, 1.9, 1.4, 0.7]
    lines = [(i, "a", seed, mean) for i in range(5000) for seed, mean in enumerate(means)]
    lines += [(i, "b", 0, 0.3) for i in range(5000)]
    result = cvc(read_log(pd.DataFrame(lines, columns=["item", "model", "seed", "loss"])))
    expected = stats.ttest_1samp(means, 0.3, alternative="greater").pvalue
    assert result.pvalues[0] == pytest.approx(expected, rel=0.01)
    interval = result.compare("b").loc["a", ["low", "high"]].tolist()
    assert interval == pytest.approx(
        stats.ttest_1samp(np.array(means) - 0.3, 0).confidence_interval()
    )


def test_runs_survive_edits_and_storage(log, tmp_path):
    losses = read_log(log)
    expected = cvc(losses)
    losses.save(tmp_path / "losses.npz")
    for copy in [
        LossMatrix.load(tmp_path / "losses.npz"),
        pickle.loads(pickle.dumps(losses)),
        losses.select(range(20)).append(losses.select(range(20, 60))),
        losses.select(candidates=["m0"]).join(losses.select(range(59, -1, -1), ["m1", "m2"])),
    ]:
        np.testing.assert_allclose(cvc(copy).gap_se, expected.gap_se)
    assert pickle.loads(pickle.dumps(expected)).compare("m0").equals(expected.compare("m0"))
    subset = cvc(read_log(log[log["item"] < 20])).gap_se
    np.testing.assert_allclose(cvc(losses.select(range(20))).gap_se, subset)
    np.testing.assert_allclose(cvc(losses, sample_weight=np.arange(60) < 20).gap_se, subset)


def test_edits_that_would_lose_the_runs_are_refused(log):
    with pytest.raises(ValueError, match="only the means over its runs"):
        cvc(read_log(log).to_frame())
    with pytest.raises(ValueError, match="same replicate labels"):
        read_log(log[log["item"] < 20]).append(read_log(log.query("item >= 20 and seed < 2")))


def test_a_run_needs_every_item(log):
    incomplete = log.query("not (model == 'm1' and seed == 2 and item < 5)")
    with pytest.raises(ValueError, match=r"55 of 60 items.*2 of 3 candidates"):
        read_log(incomplete)
    assert list(read_log(incomplete, missing="drop_candidates").runs) == ["m0", "m2"]
    assert read_log(incomplete, missing="drop").runs["m0"][0].shape == (55,)
    assert (read_log(incomplete, fill_value=9).runs["m1"][2][:5] == 9).all()


def test_the_summary_says_which_runs_it_is_about(log):
    averaged = LossMatrix.from_long(log, **COLUMNS)
    for losses in (averaged, averaged.to_frame()):
        assert "those runs alone" in str(cvc(losses).summary())
    assert "variance between runs is included" in str(cvc(read_log(log)).summary())
    assert "runs" not in str(cvc(LossMatrix.from_long(log[log.seed == 0], **COLUMNS)).summary())


@pytest.mark.slow
@pytest.mark.parametrize("run_counts", [(3, 3, 3), (1, 3, 5)])
def test_coverage_and_power(run_counts):
    rng, counts = np.random.default_rng(1), np.zeros(5)
    for _ in range(300):
        result = cvc(read_log(make_log(rng, (*run_counts, 3), (0, 0, 0, 8), 200)))
        intervals, ranks = result.compare("m0").loc[["m1", "m2"]], result.rank_intervals()
        counts += [
            "m0" in result,
            ((intervals.low <= 0) & (intervals.high >= 0)).all(),
            (ranks.loc[["m0", "m1", "m2"], "low"] == 1).all(),
            result.regret_bound[3] >= 8,
            "m3" not in result,
        ]
    assert (counts / 300 > 0.95 - 3 * np.sqrt(0.05 * 0.95 / 300)).all()
