"""After an edit of `to_frame()`, the metadata is intact or an error names what was lost."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cvc_nb import LossMatrix, cvc
from cvc_nb._core.records import HalfSampleRefit, Metric, RaceRecord
from cvc_nb._core.tables import read_loss_table
from cvc_nb._core.times import encode_times

N = 120
ROWS = np.arange(N)
RNG = np.random.default_rng(0)
GROUPS = RNG.integers(30, size=N)
WEEKS = [*range(14, 41), *range(1, 14)]
BASE = LossMatrix(np.c_[1 + ROWS / 1000, RNG.random(N) + 0.6], ["a", "b"], metric=Metric("MAE"))
METADATA = {
    "groups": {"groups": [f"p{g}" for g in GROUPS], "folds": GROUPS % 4},
    "weights": {"sample_weight": 1.0 + ROWS % 3, "strata": ROWS // 60},
    "dates": {"time": np.datetime64("2020-01-01") + ROWS // 2, "rows": ROWS[::-1]},
    "categories": {"time": pd.Categorical(np.repeat(WEEKS, 3), WEEKS, ordered=True)},
    "blocks": {"block_size": 4, "folds": ROWS // 40, "cross_fitted": False},
    "bins": {"bins": GROUPS, "rows": np.array([f"item {i}" for i in ROWS])},
}


def round_trip_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv()), **options)


def make_extra_column(frame):
    return pd.DataFrame({f"c{frame.shape[1]}": np.full(len(frame), 2.5)})


EDITS = [
    lambda f: f[f["b"] > f["b"].quantile(0.1)],
    lambda f: f.sort_values("b"),
    lambda f: f.round({"b": 2}),
    lambda f: f.assign(b=f["b"] * 2),
    lambda f: f.reset_index(drop=f.index.names == [None]),
    lambda f: f.reset_index(drop=True),
    lambda f: pd.concat([f.iloc[50:], f.iloc[:50]]),
    lambda f: pd.concat([f[["b"]], f.drop(columns="b")], axis=1),
    lambda f: pd.concat([make_extra_column(f).set_axis(f.index), f], axis=1),
    lambda f: round_trip_csv(f, index_col=0),
]


@pytest.mark.parametrize("kind", METADATA)
def test_edit_sequences_keep_metadata_or_raise(kind):
    matrix, rng, read_count = replace(BASE, **METADATA[kind]), np.random.default_rng(1), 0
    for _ in range(60):
        frame = matrix.to_frame()
        for i in rng.integers(len(EDITS), size=3):
            frame = EDITS[i](frame)
        if not frame.attrs and "row" not in str([*frame.index.names, *frame]):
            continue  # the documented limit: neither levels nor attrs remain
        try:
            actual = read_loss_table(frame)
        except ValueError as error:
            assert any(f"lost its {name}" in str(error) for name in METADATA[kind])
            continue
        read_count += 1
        rows = np.round((actual.values[:, actual.names.index("a")] - 1) * 1000).astype(int)
        assert (np.diff(rows) > 0).all() and actual.block_size == matrix.block_size
        expected = matrix.select(rows)
        for name in set(METADATA[kind]) & {"groups", "folds", "sample_weight", "strata", "bins"}:
            assert list(getattr(actual, name)) == list(getattr(expected, name))
        if matrix.time is not None:
            np.testing.assert_equal(*(encode_times(m.time, len(rows)) for m in (actual, expected)))
    assert read_count > 30


@pytest.mark.parametrize("kind", METADATA)
def test_shuffled_frame_and_csv_give_the_matrix_result(kind):
    matrix = replace(BASE, **METADATA[kind])
    frame, expected = matrix.to_frame().sample(frac=1, random_state=0), cvc(matrix)
    assert type(frame) is pd.DataFrame
    np.testing.assert_allclose(cvc(frame).gap_se, expected.gap_se)
    for table in (dict(frame), round_trip_csv(frame)):
        assert (cvc(table).gap_se >= expected.gap_se - 1e-12).all()


@pytest.mark.parametrize(("axis", "step"), [(0, 1), (0, -1), (1, 1)])  # pandas rejects (1, -1)
def test_concat_with_another_index_raises(axis, step):
    frames = [pd.DataFrame(BASE.values + 1), replace(BASE, groups=GROUPS).to_frame()]
    with pytest.raises(ValueError, match="groups"):
        cvc(pd.concat(frames[::step], axis=axis))


def test_concat_that_truncates_levels_raises():
    first = replace(BASE, folds=ROWS % 4)
    second = replace(first, groups=ROWS % 8, rows=ROWS + N)
    with pytest.raises(ValueError, match="different index levels"):
        cvc(pd.concat([first.to_frame(), second.to_frame()]))


def test_repeated_rows_and_different_folds_raise():
    first, second = (replace(BASE, folds=ROWS % k).to_frame() for k in (4, 5))
    for frame in (pd.concat([first, first]), first + second):
        with pytest.raises(ValueError, match="repeats row labels"):
            cvc(frame)


def test_csv_without_declared_levels_raises():
    frame = pd.DataFrame(BASE.values, columns=BASE.names).rename_axis("row [groups+time]")
    for options in ({}, {"index_col": 0}):
        table = round_trip_csv(frame, **options)
        with pytest.raises(ValueError, match="Pass groups= and time= again"):
            cvc(table)
        assert cvc(table, groups=ROWS // 4, time=ROWS // 4).n_units <= 30


def test_probe_and_metric_apply_only_to_unchanged_values():
    frame = replace(
        BASE, folds=ROWS % 4, probe=HalfSampleRefit(ROWS[:9], np.ones((9, 2)))
    ).to_frame()
    change = read_loss_table(frame.assign(a=frame["a"] * 2)).probe.change
    assert np.isnan(change[:, 0]).all() and (change[:, 1] == 1).all()
    for edited in (frame * 2, frame.iloc[1:], frame.iloc[::-1].reset_index(drop=True)):
        actual = read_loss_table(edited)
        assert actual.cross_fitted and actual.probe is None and actual.metric is None


def test_passed_labels_follow_a_sorted_frame():
    frame = replace(BASE, names=["time", "b"], folds=ROWS % 4).to_frame().sort_values("b")
    rows = frame.index.get_level_values(0)
    assert list(read_loss_table(frame, groups=pd.Series(rows // 2, rows)).groups) == list(ROWS // 2)
    assert list(read_loss_table(frame, block_size=5).rows) == list(rows)


def test_the_level_that_a_race_spent_survives_csv():
    matrix = replace(BASE, folds=ROWS % 4, race=RaceRecord(0.01, {}))
    table = pd.read_csv(io.StringIO(matrix.to_frame().to_csv()))
    np.testing.assert_allclose(cvc(table).pvalues, cvc(matrix).pvalues)
