"""Every form of a table gives the clean table's result, or an error that names the cause."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cvc_nb import LossMatrix, cvc
from cvc_nb._core.tables import read_loss_table

RNG = np.random.default_rng(0)
L = (RNG.random((60, 3)) < [0.2, 0.3, 0.7]).astype(float)
FRAME = pd.DataFrame(L, columns=["a", "b", "c"])
FOLDS = RNG.integers(4, size=60)
GROUPS = FOLDS * 10 + RNG.integers(6, size=60)


def assert_same(result, expected):
    np.testing.assert_allclose(result.risk, expected.risk)
    np.testing.assert_allclose(result.pvalues, expected.pvalues, atol=0.002)


@pytest.mark.parametrize(
    "table",
    [
        L.tolist(),
        np.asfortranarray(L),
        np.ma.masked_array(L),
        L.astype(object),
        *(L.astype(t) for t in (bool, "uint8", "uint64", "float16", "float32", ">f8")),
        *(FRAME.astype(t) for t in ("boolean", "UInt8", "Float32", "category", object)),
        FRAME.to_records(index=False),
        FRAME.to_dict("list"),
        FRAME.to_dict("series"),
        FRAME.to_dict("records"),
        FRAME.set_axis(RNG.permutation(60)),
        FRAME.set_axis(pd.MultiIndex.from_product([["m"], [1, 2, 3]]), axis=1),
        *(pl.DataFrame(L).cast(t) for t in (pl.Float32, pl.Boolean, pl.UInt8, pl.Decimal(5, 2))),
    ],
    ids=lambda table: type(table).__name__,
)
def test_forms(table):
    result = cvc(table)
    assert_same(result, cvc(L))
    assert len(result.to_frame()) == 3 and "confidence" in repr(result)


def test_unsigned_scores_are_negated_safely():
    assert_same(cvc(L.astype("uint8"), greater_is_better=True), cvc(-L))


@pytest.mark.parametrize("method", ["corrected", "gaussian"])
@pytest.mark.parametrize(
    "relabel",
    [
        lambda v: [f"k{99 - i}" for i in v],
        lambda v: [(i, "x") for i in v],
        lambda v: [str(i) if i % 2 else int(i) for i in v],
        lambda v: pd.Categorical(-v),
        lambda v: pd.Series(pd.to_datetime(v, unit="D"), index=np.arange(60) * 7 % 60),
        lambda v: pl.Series(v).cast(pl.String),
        lambda v: pd.DataFrame({"label": v}),
    ],
)
def test_labels_of_any_type(relabel, method):
    expected = cvc(L, FOLDS, groups=GROUPS, method=method)
    assert_same(cvc(L, relabel(FOLDS), groups=relabel(GROUPS), method=method), expected)


def test_empty_rows_are_skipped_with_their_labels():
    def padded(values):
        return np.insert(values.astype(float), [0, 7, 60], np.nan, axis=0)

    expected = cvc(L, FOLDS, groups=GROUPS, sample_weight=1 + FOLDS)
    table = padded(L)
    for form in (table, pd.DataFrame(table).astype("Int8"), pl.DataFrame(table).fill_nan(None)):
        result = cvc(form, padded(FOLDS), groups=padded(GROUPS), sample_weight=padded(1 + FOLDS))
        assert_same(result, expected)
        assert result.n_rows == 60


def test_input_is_neither_changed_nor_kept():
    table = L.copy()
    table.flags.writeable = False
    result = cvc(table, FOLDS, sample_weight=1 + FOLDS, greater_is_better=True, method="gaussian")
    table.flags.writeable = True
    table[:] = 0
    fresh = cvc(L, FOLDS, sample_weight=1 + FOLDS, greater_is_better=True, method="gaussian")
    assert result.to_frame().equals(fresh.to_frame())


def test_weights():
    weight = np.where(FOLDS == 0, 0, 2.5)
    assert_same(cvc(L, sample_weight=weight), cvc(L[weight > 0]))
    np.testing.assert_allclose(cvc(L, sample_weight=FOLDS).risk, np.average(L, 0, FOLDS))
    np.testing.assert_allclose(cvc(L, groups=GROUPS).risk, L.mean(axis=0))


def test_infinite_candidate_is_out_and_changes_nothing_else():
    result = cvc(FRAME.assign(d=np.append(np.inf, np.zeros(59))), groups=GROUPS)
    assert result.failures == {"d": "infinite loss"} and "d is out: infinite loss" in repr(result)
    assert result.pvalues.tolist() == [*cvc(L, groups=GROUPS).pvalues, 0]
    assert result.regret_bound[3] == np.inf


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (FRAME.assign(b=FRAME.b.mask(FRAME.index == 5)), {}, "'b' has a missing cell in row 5"),
        (FRAME.assign(b=None), {}, "'b' has a missing cell"),
        (np.ma.masked_array(L, np.eye(60, 3)), {}, "0 has a missing cell in row 0"),
        (pl.DataFrame({"a": [True, None, False], "b": [1, 2, 3]}), {}, "'a' has a missing cell"),
        (FRAME.assign(note="ok"), {}, "'note' holds text"),
        (FRAME.assign(b=FRAME.b.astype(str)), {}, "'b' holds text"),
        ([["a", "b"], [1, 2], [3, 4], [5, 6]], {}, "0 holds text"),
        (FRAME.assign(day=pd.Timestamp("2020-01-01")), {}, "'day' holds datetime"),
        (FRAME.set_axis(["a", "b", "a"], axis=1), {}, "called 'a'"),
        ({"a": [1, 2, 3], "b": [1, 2]}, {}, "'b' has 2 rows"),
        ({"a": 0.3, "b": 0.4}, {}, "'a' needs one loss per row"),
        ({"a": FRAME.a, "b": FRAME.b[::-1]}, {}, "different indexes"),
        ([[1, 2], [3], [4, 5]], {}, "different lengths"),
        (FRAME.reset_index(), {}, "'index' looks like an index"),
        (FRAME.assign(Fold=FOLDS % 2), {}, "'Fold' looks like an index"),
        (FRAME[::-1], {"groups": pd.Series(GROUPS)}, "index of groups differs"),
        (FRAME, {"sample_weight": pd.Series(1 + FOLDS)[::-1]}, "index of sample_weight differs"),
        (dict(FRAME[::-1]), {"time": pd.Series(GROUPS)}, "index of time differs"),
        (FRAME[::-1], {"strata": pd.DataFrame({"task": FOLDS})}, "index of strata differs"),
        (L, {"folds": pd.Series(FOLDS), "groups": pd.Series(GROUPS)[::-1]}, "index of groups"),
        (FRAME.assign(X=np.arange(60) * 7 % 60), {}, "'X' looks like an index"),
        (FRAME.assign(fold=FOLDS % 2 + 1), {}, "'fold' looks like an index"),
        (FRAME.assign(FoldID=FOLDS), {}, "'FoldID' looks like an index"),
        (FRAME.assign(kfold=FOLDS), {}, "'kfold' looks like an index"),
        ([FRAME.a, FRAME.b, FRAME.c], {}, "rows or columns"),
        (np.zeros((4, 3, 2)), {}, "shape"),
        (L[:1], {}, "Too few rows"),
        (L[:0], {}, "Too few rows"),
        (L * np.nan, {}, "Too few rows"),
        ({}, {}, "no candidates"),
        (L + np.inf, {}, "Every candidate has an infinite loss"),
        (FRAME.assign(b=-np.inf), {}, "'b' holds -inf"),
        (L, {"folds": FOLDS[1:]}, "folds needs one value"),
        (L, {"folds": 5}, "folds needs one value"),
        (L, {"groups": GROUPS[1:]}, "groups needs one value"),
        (L, {"folds": FOLDS, "groups": np.arange(60) // 2}, "more than one fold"),
        (L, {"sample_weight": -FOLDS}, "sample_weight"),
        (L, {"block_size": 40}, "Too few blocks"),
        (L, {"block_size": 100}, "Too few blocks"),
        (L, {"block_size": "weekly"}, "block_size"),
        (L, {"alpha": 5}, "alpha"),
        (L, {"alpha": np.nan}, "alpha"),
        (L, {"method": "exact"}, "method"),
        (L, {"n_resamples": 2**26 // 3 + 1}, "Too large: n_resamples"),
        (L, {"n_resamples": 10**400}, "Too large: n_resamples"),
        (L, {"n_resamples": np.int64(2**62)}, "Too large: n_resamples"),
        (L, {"n_resamples": 0}, "n_resamples"),
        (L, {"n_resamples": None}, "n_resamples"),
        (L, {"random_state": "seed"}, "random_state"),
    ],
)
def test_errors_name_the_cause(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        cvc(table, **options)


def test_a_file_name_is_not_a_table():
    with pytest.raises(TypeError, match="read_csv"):
        cvc("losses.csv")


SAVED = FRAME + RNG.random((60, 3)).round(3)
PLAIN = SAVED.to_csv(index=False, lineterminator="\n")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (SAVED.to_csv(index=False, sep=";", decimal=","), {"sep": ";", "decimal": ","}, "sep=';'"),
        (SAVED.to_csv(index=False, sep="\t"), {"sep": "\t"}, "sep="),
        (SAVED.to_csv(index=False, decimal=","), {"decimal": ","}, "decimal=','"),
        ("Results,,\n" + PLAIN, {"skiprows": 1}, "skiprows"),
        ("Results\n" + PLAIN, {"skiprows": 1}, "skiprows"),
        ("Results,,\n,,\n" + PLAIN, {"skiprows": 2}, "skiprows"),
        (SAVED.to_csv(), {"index_col": 0}, "index_col=0"),
        (SAVED.rename_axis("Row").to_csv(), {"index_col": 0}, "index_col=0"),
        (PLAIN.replace("\n", "\n,,\n\n", 9), {}, None),
        (PLAIN.replace("\n", ",\n"), {}, None),
    ],
)
def test_saved_files(text, options, cause):
    assert_same(cvc(pd.read_csv(io.StringIO(text), **options)), cvc(SAVED))
    if cause:
        with pytest.raises(ValueError, match=cause):
            cvc(pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (SAVED.to_csv(header=False), {"header": None}, "0 looks like an index"),
        ("Results\n" + SAVED.to_csv(index=False, header=False), {}, "title"),
        (PLAIN.replace(".", ","), {}, "decimal commas"),
        (SAVED.to_csv(sep=";"), {"index_col": 0}, "sep="),
        (SAVED.to_csv(sep="\t"), {"index_col": 0}, "sep="),
        (SAVED.to_csv(sep=";", decimal=","), {}, "sep="),
        (PLAIN, {"index_col": 0}, "leave out index_col"),
    ],
)
def test_misread_files(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        cvc(pd.read_csv(io.StringIO(text), **options))


def test_honest_tables_are_not_taken_for_bookkeeping():
    counts = np.random.default_rng(1).poisson(2, size=(60, 3))
    for table in [
        pd.concat([FRAME[:30], FRAME[30:]], keys=[0, 1]),
        FRAME.set_axis(np.linspace(0, 1, 60)),
        SAVED.set_axis(pd.Index(2020 - np.arange(60) / 12, name="time")),
        SAVED.set_axis(pd.Index(2020 - GROUPS / 12, name="time")),
        SAVED.set_axis(pd.Index(GROUPS, name="patient")),
        COUNTS,
        SAVED.assign(count=np.arange(60) % 5),
        pd.concat([SAVED[:30], SAVED[30:]], keys=[0, 1]).sample(frac=1, random_state=0),
        pd.concat([FRAME[:30], FRAME[30:]], keys=[0, 1], names=["a", "i"])[["b", "c"]][::-1],
        FRAME.rename(columns={"a": "by group", "b": "manifold"}),
        FRAME.assign(constant=np.arange(60) % 2),
        pd.DataFrame(counts).assign(constant=np.arange(60) % 3),
    ]:
        assert_same(cvc(table), cvc(table.to_numpy()))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize(
    ("option", "label"),
    [
        ("sample_weight", np.linspace(0.1, 0.2, 60)),
        ("sample_weight", np.full(60, 0.25)),
        ("folds", FOLDS % 2),
        ("groups", GROUPS),
        ("groups", [f"p{i}" for i in GROUPS]),
        ("groups", np.datetime64("2020-01-01", "ms") + GROUPS * 86_400_000),
    ],
)
def test_a_column_passed_as_a_label_is_no_candidate(form, option, label):
    table = form({"x": label, **SAVED.to_dict("list")})
    for passed in (label, table["x"]):
        result = cvc(table, **{option: passed})
        assert result.names == ["a", "b", "c"]
        assert_same(result, cvc(SAVED, **{option: label}))


def test_labels_in_an_array_or_an_index():
    weight = np.linspace(0.1, 0.2, 60)
    assert cvc(np.c_[weight, L], sample_weight=weight.astype("float32")).names == [1, 2, 3]
    indexed = SAVED.set_axis(pd.Index(FOLDS % 2, name="half"))
    assert_same(cvc(indexed, folds=indexed.index), cvc(SAVED, FOLDS % 2))


def test_a_flawless_model_is_not_a_single_fold():
    table = FRAME.assign(d=0)
    assert cvc(table, folds=np.zeros(60)).best == "d"
    assert cvc(table, folds=table["d"]).names == ["a", "b", "c"]


COUNTS = pd.DataFrame(np.random.default_rng(1).poisson(2, (60, 3)), columns=["lasso_cv", "id", "c"])


@pytest.mark.parametrize(
    "table", [FRAME, FRAME > 0, FRAME.assign(a=0), FRAME.sort_values("a"), COUNTS]
)
def test_a_model_in_the_index(table):
    read = pd.read_csv(io.StringIO(table.to_csv(index=False)), index_col=0)
    with pytest.raises(ValueError, match=r"index looks like losses.*reset_index\(drop=True\)"):
        cvc(read)
    assert cvc(read.reset_index(drop=True)).names == list(table)[1:]


@pytest.mark.parametrize("table", [SAVED, FRAME, COUNTS, -SAVED])
@pytest.mark.parametrize(
    "add",
    [
        lambda t: pd.concat([t, t.agg(["sum", "mean"])]),
        lambda t: pd.concat([t, t.agg(["count", "mean", "std", "sum", "max"]).round(3)]),
        lambda t: pd.concat([t.agg(["mean", "sum"]), t]),
        lambda t: pd.concat([t, t.agg(["sum"]), t[:2] * np.nan]),
        lambda t: pd.concat([t[:25], t.agg(["sum"]), t[25:]]),
        lambda t: pd.concat([t, t.agg(["sum", "mean"])]).sample(frac=1, random_state=0),
        lambda t: pd.concat([t, t.groupby(FOLDS).sum(), t.agg(["sum"])]),
    ],
)
def test_summary_rows_anywhere(table, add):
    with pytest.raises(ValueError, match="is a total"):
        cvc(add(table).reset_index(drop=True))


def test_the_way_through_keeps_the_names():
    table = FRAME.assign(d=np.arange(60))
    with pytest.raises(
        ValueError, match=r"LossMatrix\(table.to_numpy\(\), list\(table.columns\)\)"
    ):
        cvc(table)
    assert cvc(LossMatrix(table.to_numpy(), list(table.columns))).names == list("abcd")


@pytest.mark.parametrize("n", [13, 40, 300])
def test_random_honest_tables_are_accepted(n):
    rng = np.random.default_rng(n)
    for _ in range(20):
        noise = rng.normal(size=(n, 1)) + 0.05 * rng.normal(size=(n, 3))
        for values in (noise**2, np.exp(noise), noise > 1.5, rng.poisson(2, (n, 3)), noise + 1e9):
            table = pd.DataFrame(values, columns=["manifold", "lasso_cv", "group_lasso"])
            assert read_loss_table(table.set_axis(rng.permutation(n))).names == list(table)


def test_names_stay_text():
    names = ["<script>alert(1)</script>", r"$\nonsense{$", "_cost $1 or $2"]
    result = cvc(FRAME.set_axis(names, axis=1))
    assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()
    ax = result.plot()
    ax.figure.canvas.draw()
    assert {label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()} == set(names)


@pytest.mark.parametrize("shape", [(10, 70_000), (10**9, 200)])
def test_input_past_a_limit_is_refused_before_it_is_read(shape):
    with pytest.raises(ValueError, match="Too large"):
        cvc(np.broadcast_to(0.0, shape))


def test_a_memory_map_is_not_loaded(tmp_path):
    values = np.lib.format.open_memmap(tmp_path / "L.npy", "w+", np.float32, (400_000, 50))
    values[:] = RNG.random(values.shape, np.float32)
    values[5], values[9, 3] = np.nan, np.inf
    tracemalloc.start()
    result = cvc(values, folds=np.arange(len(values)) % 5, method="gaussian")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_rows == 399_999 and list(result.failures) == [3]
    assert peak < values.nbytes / 2
