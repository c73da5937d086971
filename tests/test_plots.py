"""Plot labels are distinct, and their rendered boxes do not overlap."""

from dataclasses import replace
from itertools import combinations, islice, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from cvc_nb import CVCSearchCV, LossMatrix, cvc
from cvc_nb._core.records import Elimination, Metric, RaceRecord
from cvc_nb._inference.plots import get_or_create_axes, set_log_scale

PREFIX = "regressor__random_forest__"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def make_grid_names(count):
    grid = islice(product(range(1, 30), ("sqrt", "log2", None, 0.5), (1, 2, 5, 10, 100)), count)
    template = "{0}max_depth={1}, {0}max_features={2}, {0}min_samples_leaf={3}"
    return [template.format(PREFIX, *values) for values in grid]


def make_result(names, is_raced=False, worst_risk=1.0):
    count = len(names)
    risk = np.append(np.linspace(0, 1, count)[:-1] ** 2, worst_risk)
    values, race = np.random.default_rng(0).normal(size=(200, count)) + risk, None
    if is_raced:
        values[:, count // 2 :] = np.inf
        race = RaceRecord(
            0.01, {name: Elimination(2, names[0], 0.005) for name in names[count // 2 : -1]}
        )
    return cvc(replace(LossMatrix(values, names), race=race), n_resamples=500)


def get_tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    labels = [label for tick in ticks for label in (tick.label1, tick.label2)]
    return [label for label in labels if label.get_visible() and label.get_text()]


def assert_readable(ax):
    """Assert that the texts of `ax` are inside the figure and do not overlap."""
    ax.figure.canvas.draw()
    texts = [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
    texts += ax.get_legend().get_texts() if ax.get_legend() else []
    for axis in (ax.xaxis, ax.yaxis):
        labels = [label.get_text() for label in get_tick_labels(axis)]
        assert len(set(labels)) == len(labels) > 0
    for axis in (ax.xaxis, ax.yaxis, *(child.yaxis for child in ax.child_axes)):
        texts += get_tick_labels(axis)
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    assert not [(a, b) for (a, box), (b, other) in combinations(boxes, 2) if box.overlaps(other)]
    page = ax.figure.bbox.padded(1)
    assert not [text for text, box in boxes if page.count_contains(box.corners()) < 4]


def get_row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("is_raced", [False, True])
@pytest.mark.parametrize("is_grid", [False, True])
@pytest.mark.parametrize("count", [5, 40, pytest.param(500, marks=pytest.mark.slow)])
def test_labels_are_distinct_and_do_not_overlap(count, is_grid, is_raced):
    names = (
        make_grid_names(count) if is_grid else [f"{'x' * 30}{i}{'y' * 30}" for i in range(count)]
    )
    result = make_result(names, is_raced)
    for ax in (result.plot(), result.plot_ranks(), result.plot_comparison(names[1], 0.1)):
        assert_readable(ax)
        assert len(get_row_labels(ax)) == (count if count <= 80 else 20)
        assert ax.get_window_extent().width > 4 * ax.figure.dpi


def test_grid_parameters_are_aligned_columns_without_their_prefix():
    result = make_result(make_grid_names(40))
    ax = result.plot()
    assert_readable(ax)
    assert "forest" not in ax.texts[0].get_text() and "max_depth" in ax.texts[0].get_text()
    expected = [
        [str(rank), *(item.split("=")[1] for item in name.split(", "))]
        for rank, name in enumerate(result.to_frame().index, start=1)
    ]
    assert [label.split() for label in get_row_labels(ax)] == expected
    edges = [text.get_window_extent().intervalx for text in [*ax.texts, *ax.get_yticklabels()]]
    assert np.ptp(edges, axis=0).max() < 3  # pixels


def test_notes_are_on_the_rows_of_the_dropped_candidates():
    names = [f"model {i}" for i in range(12)]
    result = make_result(names, is_raced=True)
    ax = result.plot()
    assert_readable(ax)
    notes = dict(zip(get_row_labels(ax), get_row_labels(ax.child_axes[0]), strict=True))
    dropped = [name for name in names if notes[name] == "dropped after 2 splits, by model 0"]
    assert dropped == list(result.dropped)


def test_small_or_resized_axes_omit_labels_that_would_overlap():
    result = make_result(make_grid_names(60), is_raced=True)
    ax = result.plot(get_or_create_axes(None, height=3, width=9))
    assert_readable(ax)
    assert 5 < len(get_row_labels(ax)) < 60
    ax.figure.set_figheight(14)
    assert_readable(ax)
    assert len(get_row_labels(ax)) == 60


@pytest.mark.parametrize(
    "labels",
    [["A", "B", "C"], str.upper, {"a": "A", "b": "B", "c": "C"}, pd.Series([*"CBA"], [*"cba"])],
)
def test_labels_follow_the_candidates_and_not_the_ranks(labels):
    result = cvc(pd.DataFrame(np.eye(30, 3) + np.array([3, 1, 2]), columns=[*"abc"]))
    for ax in (result.plot(labels=labels), result.plot_comparison("a", labels=labels)):
        assert get_row_labels(ax) == ["B", "C", "A"]


@pytest.mark.parametrize(
    "labels",
    [
        ["same"] * 3,
        ["a", "a", "a #1"],
        ["", " ", "two\nlines"],
        [r"$\bad{$", "$1 or $2", "_x"],
        [r"k=$\bad{$", "k=$", "k=$"],
        ["k=1, k=2", "k=(", "k="],
    ],
)
def test_awkward_labels_stay_distinct_text(labels):
    ax = make_result([*"abcd"], is_raced=True).plot(labels=[*labels, labels[0]])
    assert_readable(ax)
    assert len(set(get_row_labels(ax))) == 4


@pytest.mark.parametrize(
    "names", [["only"], [("a", 1), ("a", 2)], [1, 0.5, "1"], [None, "a"], [3, None], [2, 0, 1]]
)
def test_any_names_are_drawn_even_when_all_candidates_tie(names):
    result = cvc(LossMatrix(np.ones((30, len(names))), names))
    for ax in (result.plot(), result.plot_ranks(), result.plot_comparison(names[0])):
        assert_readable(ax)
        assert [label.split(" #")[0] for label in get_row_labels(ax)] == list(map(str, names))


def test_max_candidates_keeps_the_best_and_the_baseline():
    result = make_result([f"m{i}" for i in range(30)])
    ranked = list(result.to_frame().index)
    ax = result.plot(max_candidates=4)
    assert get_row_labels(ax) == ranked[:4]
    assert f"{len(result)} of 30 in the" in ax.get_title() and "4 of 30 cand" in ax.get_title()
    assert get_row_labels(result.plot_comparison("m29", max_candidates=2)) == [*ranked[:2], "m29"]
    assert len(get_row_labels(result.plot_ranks(max_candidates=99))) == 30


@pytest.mark.parametrize(
    "options",
    [{"max_candidates": value} for value in (0, 2.5, True)]
    + [{"labels": value} for value in ("abc", ["a"], {"z": "Z"}, {*"abc"})],
)
def test_invalid_options_are_named_and_open_no_figure(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        make_result([*"abc"]).plot(**options)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    "metric", [Metric("RMSE", is_sqrt=True), Metric("accuracy", 1, -1), Metric("R2", 1, -0.1)]
)
def test_comparison_is_drawn_in_the_units_of_the_score(metric):
    values = np.random.default_rng(0).random((500, 3)) * [0.4, 0.6, 0.8]
    result = cvc(replace(LossMatrix(values, [*"abc"]), metric=metric))
    ax = result.plot_comparison("b", score_margin=0.002)
    drawn = {line.get_label(): line.get_xdata()[0] for line in ax.lines}
    difference = result.score - result.score[1]
    assert [drawn[key] for key in ("better", "baseline", "worse")] == pytest.approx(difference)
    assert drawn["margin"] == pytest.approx(0.002 * np.sign(difference[2]))


@pytest.mark.parametrize("worst_risk", [30, 1e4, 1e12])
def test_gap_axis_is_readable_beside_a_very_large_loss(worst_risk):
    result = make_result([*"abcde"], worst_risk=worst_risk)
    for ax in (result.plot(), result.plot_comparison("b")):
        assert_readable(ax)
        assert ax.get_xscale() == "symlog" and len(get_tick_labels(ax.xaxis)) >= 3


@pytest.mark.parametrize("limits", [(1e-12, 1e12), (2, 40), (0, 5e-7), (-3e4, 1)])
def test_log_ticks_are_readable(limits):
    ax = get_or_create_axes(None, height=3, width=4)
    ax.plot(limits, limits)
    for name in "xy":
        set_log_scale(ax, name, 0 if limits[0] > 0 else limits[1] / 100)
    assert_readable(ax)
    assert len(get_tick_labels(ax.xaxis)) >= 2


def test_search_plots_are_readable():
    X, y = make_regression(120, 3, noise=5, random_state=0)
    model = Pipeline([("polynomial_features", PolynomialFeatures()), ("ridge", Ridge())])
    grid = {
        "polynomial_features__degree": [1, 2],
        "ridge__alpha": [0, 1e-5, 1.00001, 1.00002, 1e5],
        "ridge__solver": ["svd", "cholesky", "lsqr", "sparse_cg"],
    }
    search = CVCSearchCV(model, grid, race=True, random_state=0).fit(X, y)
    for params in [(), ("ridge__alpha",), ("ridge__solver",), ("ridge__alpha", "ridge__solver")]:
        assert_readable(search.plot(*params))
    header = search.confidence_set_.plot().texts[0].get_text()
    assert header.split() == ["#", "degree", "alpha", "solver"]
