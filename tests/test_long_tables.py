"""A long table gives one matrix whatever the order of its lines, and its file keeps everything."""

import datetime as dt
import os

import numpy as np
import pandas as pd
import pytest

from cvc_nb import LossMatrix, cvc

KEYS = {"candidate": "model", "value": "loss"}
ITEM_LABELS = {
    "integers": list(range(60)),
    "text": [f"q{i}" for i in range(60)],
    "dates": pd.date_range("2024-01-01", periods=60, tz="Europe/Paris"),
    "date objects": [dt.date(2024, 1, 1) + dt.timedelta(i) for i in range(60)],
    "categories": pd.Categorical(range(60, 0, -1), range(60, 0, -1), ordered=True),
    "mixed": [*range(30), *(f"q{i}" for i in range(30))],
}


def make_long_table(items):
    wide = pd.DataFrame(
        np.random.default_rng(0).random((60, 3)).cumsum(axis=0) % 3, columns=[*"abc"]
    )
    wide = wide.assign(item=items, task=np.arange(60) // 20)
    return wide, wide.melt(["item", "task"], var_name="model", value_name="loss")


@pytest.mark.parametrize("row", ["item", ["task", "item"]])
@pytest.mark.parametrize("items", ITEM_LABELS)
def test_line_order_does_not_change_the_matrix(items, row):
    wide, table = make_long_table(ITEM_LABELS[items])
    shuffled = table.sample(frac=1, random_state=0)
    matrix = LossMatrix.from_long(shuffled, row=row, strata="task", **KEYS)
    assert matrix.names == [*"abc"] and list(matrix.strata) == list(wide["task"])
    np.testing.assert_array_equal(matrix.values, wide[[*"abc"]])


def test_ordered_categorical_time_survives_from_long_and_save(tmp_path):
    weeks = [*range(30, 60), *range(30)]
    wide, table = make_long_table(pd.Categorical(weeks, weeks, ordered=True))
    matrix = LossMatrix.from_long(table[::-1], row="item", time="item", **KEYS)
    matrix.save(tmp_path / "losses.npz")
    expected = cvc(wide[[*"abc"]], time=np.arange(60), block_size=8).gap_se
    for losses in (matrix, LossMatrix.load(tmp_path / "losses.npz")):
        np.testing.assert_allclose(cvc(losses, block_size=8).gap_se, expected)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permission bits.")
def test_save_keeps_the_mode_of_the_file_that_it_replaces(tmp_path):
    (path := tmp_path / "losses.npz").touch(0o600)
    LossMatrix(np.eye(3), [*"abc"]).save(path)
    assert path.stat().st_mode & 0o777 == 0o600 and LossMatrix.load(path).names == [*"abc"]


TASKS = pd.DataFrame(
    [(i, model, i**power) for i in range(8) for model, power in [("a", 1), ("b", 2)]],
    columns=["item", "model", "loss"],
).assign(task=lambda t: t.item // 6, fold=lambda t: t.item % 2, weight=lambda t: t.item + 1)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_the_macro_average_is_the_mean_of_the_task_means(weight):
    options = {"strata": "task", "average": "macro", "sample_weight": weight, "folds": "fold"}
    losses = LossMatrix.from_long(TASKS, row="item", **KEYS, **options)
    table = TASKS.assign(w=TASKS.weight if weight else 1).eval("total = w * loss")
    sums = table.groupby(["model", "task"])[["total", "w"]].sum()
    np.testing.assert_allclose(cvc(losses).risk, (sums.total / sums.w).groupby("model").mean())
    assert losses.folds.tolist() == [0, 1] * 4


def test_each_policy_for_missing_cells():
    def read(**options):
        return LossMatrix.from_long(TASKS.drop(index=[1, 5]), row="item", **KEYS, **options)

    with pytest.raises(ValueError, match=r"6 of 8 items.*1 of 2 candidates.*fill_value"):
        read()
    assert read(missing="drop").rows.tolist() == [1, 3, 4, 5, 6, 7]
    assert read(missing="drop_candidates").values.tolist() == [[i] for i in range(8)]
    assert read(fill_value=-1).values[:4, 1].tolist() == [-1, 1, -1, 9]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"average": "macro"}, "needs strata"),
        ({"average": "weighted"}, "average must be"),
        ({"fill_value": "worst"}, "fill_value must be"),
        ({"fill_value": 0, "missing": "drop"}, "only one"),
        ({"sample_weight": "loss"}, "more than one value"),
        ({"replicate": "item"}, "check row= and replicate="),
        ({"strata": "task", "sample_weight": "task", "average": "macro"}, "0 in all of stratum"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        LossMatrix.from_long(TASKS, row="item", **KEYS, **options)


def test_nested_mappings_are_aligned_by_item():
    scores = {"a": {"x": 1, "y": 2, "z": 4}, "b": {"z": 5, "y": 3, "x": 2}}
    assert cvc(scores).included == ["a"]
    with pytest.raises(ValueError, match="'c' has 2 of the 3 items, and lacks 'y'"):
        cvc(scores | {"c": {"x": 0, "z": 0}})


def test_forecasts_are_not_taken_for_losses():
    frame = TASKS.set_axis(["unique_id", "ds", "y", "cutoff", "naive", "ets"], axis=1)
    for table, labels in [
        (frame, {}),
        (frame.set_index("unique_id"), {}),
        (frame.set_index(["unique_id", "ds", "cutoff"]), {}),
        (frame[["y", "naive", "ets"]], {"groups": frame.unique_id, "time": frame.ds}),
        (frame.to_dict("list"), {}),
    ]:
        with pytest.raises(ValueError, match="prediction_losses"):
            cvc(table, **labels)
