"""What is known about a loss matrix survives frames, joins, files and long tables."""

import dataclasses
import datetime as dt
import io
import json
import pickle
import uuid
import zipfile
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cvc_nb import LossMatrix, cvc
from cvc_nb._core.records import ROW_FIELDS, Elimination, HalfSampleRefit, Metric, RaceRecord
from cvc_nb._core.tables import read_loss_table

N = 120
GROUPS = np.arange(N) // 3
FACTS = {
    "folds": GROUPS % 4,
    "groups": GROUPS,
    "sample_weight": 1.0 + np.arange(N) % 3,
    "rows": np.arange(N) + 30,
    "cross_fitted": True,
    "metric": Metric("RMSE", is_sqrt=True),
    "digests": {"targets": "1", "splits": "2"},
}


def raced(prefix, level):
    """Four candidates: two finished, one failed and one was dropped."""
    rng = np.random.default_rng(ord(prefix))
    names = [f"{prefix}{j}" for j in range(4)]
    return LossMatrix(
        rng.exponential(size=(N, 4)) * [1, 1.1, np.inf, np.inf],
        names,
        errors={names[2]: f"{prefix} broke"},
        probe=HalfSampleRefit(
            np.arange(0, N, 4), rng.normal(size=(N // 4, 4)) * [1, 1, np.nan, np.nan]
        ),
        race=RaceRecord(level, {names[3]: Elimination(1, names[0], level / 2)}),
        **FACTS,
    )


A, B = raced("a", 0.01), raced("b", 0.005)


def assert_equal(first, second):
    for field in dataclasses.fields(LossMatrix):
        a, b = getattr(first, field.name), getattr(second, field.name)
        if field.name in ROW_FIELDS and a is not None:
            assert list(a) == list(b), field.name
        else:
            np.testing.assert_equal(a, b, err_msg=field.name)


# Joining.


def test_join_keeps_every_field():
    both = A.join(B)
    assert both.names == A.names + B.names and both.errors == {"a2": "a broke", "b2": "b broke"}
    assert both.race == RaceRecord(0.01, {**A.race.dropped, **B.race.dropped})
    np.testing.assert_equal(both.values, np.c_[A.values, B.values])
    np.testing.assert_equal(both.probe.change, np.c_[A.probe.change, B.probe.change])
    assert_equal(A.join(), A)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rows": np.arange(N)}, "different rows"),
        ({"values": B.values[1:], "rows": None}, "different rows"),
        ({"groups": None}, "groups"),
        ({"groups": np.arange(N)}, "groups"),
        ({"sample_weight": np.ones(N)}, "sample_weight"),
        ({"time": np.arange(N)}, "time"),
        ({"block_size": 2}, "block_size"),
        ({"folds": GROUPS % 5}, "splits"),
        ({"cross_fitted": False}, "splits"),
        ({"digests": {"splits": "3"}}, "splits"),
        ({"digests": {"targets": "3"}}, "targets"),
        ({"metric": Metric("MSE")}, "metrics"),
        ({"names": A.names}, "Duplicate name"),
    ],
)
def test_join_refuses(change, cause):
    with pytest.raises(ValueError, match=cause):
        A.join(replace(B, **change))


def test_an_unknown_metric_hides_no_difference():
    unknown = LossMatrix(A.values[:, :1], ["x"], **FACTS | {"metric": None})
    assert unknown.join(A).metric == A.metric
    with pytest.raises(ValueError, match="metrics"):
        unknown.join(A, replace(B, metric=Metric("MSE")))


# Selecting and appending.


def test_select_keeps_row_metadata_and_probe():
    mask = A.values[:, 0] > 0.5
    selected = A.select(mask)
    np.testing.assert_equal(selected.groups, GROUPS[mask])
    np.testing.assert_equal(selected.probe.change, A.probe.change[mask[A.probe.rows]])
    assert_equal(A.select(np.flatnonzero(mask).tolist()), selected)
    assert_equal(A.select(), A)


def test_race_does_not_apply_to_other_rows_or_rivals():
    halves = A.select(range(60)), A.select(range(60, N))
    for matrix in (A.select(candidates=["a1", "a3"]), halves[0], halves[0].append(halves[1])):
        assert matrix.race.level >= 0.01 and not matrix.race.dropped
        assert "racing" in matrix.errors["a3"]


@pytest.mark.parametrize(
    "options", [{"rows": [1, 1]}, {"rows": [N]}, {"rows": [True]}, {"candidates": ["x"]}]
)
def test_select_rejects_invalid_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        A.select(**options)


def test_append_restores_the_parts_of_one_matrix():
    full = replace(A, bins=np.arange(N) % 7, probe=None, race=None)
    assert_equal(full.select(range(50)).append(full.select(range(50, N), A.names[::-1])), full)


def test_append_renumbers_separate_experiments():
    first = replace(A, bins=GROUPS)
    second = replace(first, digests={"targets": "other"}, groups=GROUPS + 100)
    both = first.append(second)
    counts = [len(set(getattr(both, name))) for name in ("rows", "folds", "bins", "groups")]
    assert counts == [2 * N, 8, 80, 80] and both.probe is None
    shared_groups = first.append(replace(second, groups=GROUPS))
    assert shared_groups.cross_fitted and cvc(shared_groups).n_units <= 40


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, "rows in common"),
        ({"digests": {"targets": "1", "splits": "other"}}, "rows in common"),
        ({"names": B.names}, "candidates"),
        ({"groups": None}, "groups"),
        ({"metric": Metric("MSE")}, "metrics"),
    ],
)
def test_append_rejects_incompatible_matrices(change, cause):
    with pytest.raises(ValueError, match=cause):
        A.append(replace(A, **change))


def test_unedited_frame_keeps_every_field_but_digests():
    for frame in (A.to_frame(), A.to_frame().sort_values("a0").reset_index()):
        assert_equal(read_loss_table(pickle.loads(pickle.dumps(frame))), replace(A, digests={}))


# Files.

PARIS = pd.Timestamp("2024-10-27 00:30:00.000000001", tz="UTC").tz_convert("Europe/Paris")
ODD = [
    *(None, True, 10**30, 0.1, np.inf, 2j, "é\0\n", b"\xff", (1, ("a", None)), frozenset([1])),
    *(np.float32(0.1), np.int8(3), np.datetime64("2020-01"), Decimal("0.30"), Fraction(1, 3)),
    *(dt.date(2020, 1, 2), dt.time(3, 4), dt.timedelta(1, 2, 3), pd.Timedelta(5), PARIS),
    *(dt.datetime(2020, 1, 3), dt.datetime(2020, 1, 4, tzinfo=ZoneInfo("Asia/Tokyo"))),
    *(pd.Period("2020Q2"), pd.Interval(0, 1.5), uuid.UUID(int=5), Path("a/b")),
]


def saved(matrix, folder):
    matrix.save(folder / "losses")
    return LossMatrix.load(str(folder / "losses"))


def test_every_field_is_saved(tmp_path):
    full = replace(
        A, time=np.datetime64("2020-01-01") + GROUPS, block_size="auto", strata=GROUPS, bins=GROUPS
    )
    full = dataclasses.replace(full, runs={full.names[0]: {0: full.values[:, 0]}})
    assert all(getattr(full, field.name) is not None for field in dataclasses.fields(full))
    assert_equal(saved(full, tmp_path), full)
    assert [path.name for path in tmp_path.iterdir()] == ["losses"]


def test_names_and_labels_of_any_ordinary_type(tmp_path):
    matrix = LossMatrix(np.eye(len(ODD) - 1, len(ODD)), ODD, groups=ODD[1:])
    again = saved(replace(matrix, errors=dict.fromkeys(ODD, "x")), tmp_path)
    assert again.names == list(again.errors) == ODD and list(again.groups) == ODD[1:]
    assert list(map(type, again.names)) == list(map(type, ODD))
    assert str(again.names[ODD.index(PARIS, 19)].tz) == "Europe/Paris"


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(pd.date_range("2024-03-30", periods=N, freq="h", tz="Europe/Paris")),
        pd.period_range("2020-01", periods=N, freq="M"),
        pd.Categorical([f"p{i}" for i in GROUPS]),
        pl.Series(GROUPS).cast(pl.String),
        pd.array(GROUPS, "Int64"),
    ],
)
def test_labels_in_any_container(tmp_path, labels):
    matrix = replace(A, groups=labels)
    again = saved(matrix, tmp_path)
    assert list(again.groups) == list(labels)
    assert again.join(replace(B, groups=labels)).shape == (N, 8)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(*args, **options):
        raise OSError("No space left on device")

    A.save(tmp_path / "losses")
    with pytest.raises(TypeError, match="Cannot save the name"):
        replace(B, names=[object(), 1, 2, 3]).save(tmp_path / "losses")
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        B.save(tmp_path / "losses")
    assert_equal(LossMatrix.load(tmp_path / "losses"), A)
    assert len(list(tmp_path.iterdir())) == 1


def test_damaged_foreign_and_newer_files(tmp_path):
    A.save(path := tmp_path / "losses")
    whole, other = path.read_bytes(), io.BytesIO()
    np.savez(other, values=A.values)
    changed = whole[:4000] + bytes([whole[4000] ^ 1]) + whole[4001:]
    for content in (b"", whole[:2000], whole[:-1], changed, pickle.dumps(A), other.getvalue()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cut short or damaged"):
            LossMatrix.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", json.dumps({"format": "cvc_nb.LossMatrix", "version": 99}))
    with pytest.raises(ValueError, match="newer"):
        LossMatrix.load(path)
    with pytest.raises(FileNotFoundError):
        LossMatrix.load(tmp_path / "absent")


# Long tables.

WIDE = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["x", "y", "z"])
LONG = WIDE.rename_axis("item").reset_index().melt("item", var_name="model", value_name="loss")
LONG = LONG.assign(series=LONG.item // 10, day=pd.to_datetime(LONG.item % 10, unit="D"))
KEYS = {"row": "item", "candidate": "model", "value": "loss"}


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.to_dict("list"),
        LONG.to_dict("records"),
        pl.DataFrame(LONG.to_dict("list")),
        LONG.set_index(["item", "model"]),
        LONG.astype({"model": "category", "loss": "Float64"}),
        LONG.reindex(range(-2, 95)),
        pd.concat([LONG.assign(loss=LONG.loss + shift) for shift in (-1, 1, np.nan)]),
        pd.concat([LONG, LONG[:7]]),
    ],
)
def test_long_tables(table):
    matrix = LossMatrix.from_long(table, **KEYS, groups="series", time="day")
    np.testing.assert_allclose(matrix.values, WIDE)
    assert matrix.names == ["x", "y", "z"] and list(matrix.groups) == list(np.arange(30) // 10)
    assert list(pd.to_datetime(matrix.time).day) == list(np.arange(30) % 10 + 1)


def test_items_with_several_keys_join_in_any_order(tmp_path):
    keys = KEYS | {"row": ["series", "day"], "time": "day"}
    first = saved(LossMatrix.from_long(LONG[:60], **keys), tmp_path)
    both = first.join(LossMatrix.from_long(LONG[60:][::-1], **keys))
    np.testing.assert_allclose(both.values, WIDE)
    assert both.rows[11] == (1, pd.Timestamp("1970-01-02"))
    assert_equal(read_loss_table(both.to_frame().sort_values("x")), both)


def test_missing_cells():
    gappy = LONG.drop([33, 34]).assign(loss=lambda t: t.loss.mask(t.index == 70))
    with pytest.raises(ValueError, match=r"3 of 90 cells.*'y' has no value for item 3\."):
        LossMatrix.from_long(gappy, **KEYS)
    kept = LossMatrix.from_long(gappy, **KEYS, missing="drop")
    np.testing.assert_allclose(kept.values, WIDE.drop([3, 4, 10]))


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (LONG, {"value": "score"}, "no column 'score'"),
        (LONG, {"value": "model"}, "holds text"),
        (LONG, {"missing": "fill"}, "missing must be"),
        (LONG, {"row": "series", "time": "day"}, "more than one value of 'day'"),
        (LONG.assign(item=range(90)), {"missing": "drop"}, "No item is complete"),
        (LONG.assign(item=LONG.item.mask(LONG.index == 4)), {}, "'item' is missing in row 4"),
        (LONG[:0], {}, "no values"),
    ],
)
def test_long_errors(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        LossMatrix.from_long(table, **KEYS | options)


def test_cvc_points_to_from_long():
    table = LONG[["item", "model", "loss"]]
    for form, labels in [
        (LONG, {}),
        (table, {"groups": table.item}),
        (table, {"groups": table.item, "folds": table.model}),
        (table.assign(model=np.arange(90) // 30), {}),
        (table.set_index(["item", "model"]), {}),
    ]:
        with pytest.raises(ValueError, match="from_long"):
            cvc(form, **labels)
