"""Time and peak memory of every public call, and of the largest supported inputs."""

import io
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn import datasets, model_selection
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import cvc_nb
from benchmarks.measure import Call, measure_peak_megabytes, measure_seconds
from benchmarks.set_speed import run_arch_mcs
from cvc_nb import CVCSearchCV, cvc

CV = model_selection.KFold(5, shuffle=True, random_state=0)


def _render_plot(plot: Call) -> None:
    """Call `plot`, render its figure as PNG, and close it."""
    figure = plot().figure
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def _generate_table_calls(n_rows: int, size: int) -> Iterator[tuple[str, Call, str, Call | None]]:
    """Yield name, call, peer name and peer for the calls on `n_rows` x `size` losses."""
    rng = np.random.default_rng(n_rows + size)
    shared = rng.standard_t(5, size=(n_rows, 1))
    losses = (shared + rng.normal(size=(n_rows, size)) * rng.uniform(0.4, 0.6, size)) ** 2
    frame, result = pd.DataFrame(losses).add_prefix("model "), cvc(losses)
    arch = partial(run_arch_mcs, losses)
    yield "cvc", partial(cvc, losses), "arch MCS", arch
    yield "cvc, data frame", partial(cvc, frame), "arch MCS", partial(run_arch_mcs, frame)
    yield (
        "cvc, groups",
        partial(cvc, losses, groups=rng.integers(n_rows // 5, size=n_rows)),
        "",
        None,
    )
    yield "cvc, blocks", partial(cvc, losses, block_size="auto"), "", None
    yield "cvc, softmin", partial(cvc, losses, method="softmin"), "", None
    yield "winner_risk", partial(cvc_nb.winner_risk, losses), "", None
    # `at` makes a new set, whose bounds are not yet computed.
    yield "regret_bound", lambda: result.at(0.05).regret_bound, "", None
    yield "to_frame, with bounds", lambda: result.at(0.05).to_frame(), "", None
    yield "HTML summary, with bounds", lambda: result.at(0.05)._repr_html_(), "", None
    yield "compare", partial(result.compare, 0), "", None
    yield "rank_intervals", result.rank_intervals, "", None
    yield "simplest", partial(result.simplest, range(size)), "", None
    yield "plot", partial(_render_plot, result.plot), "", None
    yield "pickle", partial(pickle.dumps, result), "", None


def _generate_fitting_calls(n_rows: int) -> Iterator[tuple[str, Call, str, Call | None]]:
    """Yield name, call, peer name and peer for the calls that fit models to `n_rows` rows."""
    X, y = datasets.make_friedman1(n_rows, 10, noise=1, random_state=n_rows)
    models = {
        "linear": LinearRegression(),
        "knn": KNeighborsRegressor(),
        "tree": DecisionTreeRegressor(max_depth=4),
    }

    def make_peer_call(cv: Any) -> Call:
        return lambda: [model_selection.cross_val_score(m, X, y, cv=cv) for m in models.values()]

    holdout = model_selection.ShuffleSplit(1, test_size=0.5)
    function: Any
    for function, cv in [
        (cvc_nb.cross_val_losses, CV),
        (cvc_nb.vfold_cvc, CV),
        (cvc_nb.split_cvc, holdout),
    ]:
        yield (
            function.__name__,
            partial(function, models, X, y, progress=False),
            "cross_val_score",
            make_peer_call(cv),
        )

    def make_search_calls(model: Any, grid: Any, y: Any, **options: Any) -> tuple[Call, str, Call]:
        cvc_search = CVCSearchCV(model, grid, cv=CV, progress=False, **options)
        peer_search = model_selection.GridSearchCV(
            model, grid, cv=CV, scoring=options.get("scoring") if y is not None else None
        )
        return partial(cvc_search.fit, X, y), "GridSearchCV", partial(peer_search.fit, X, y)

    alphas, subsets = {"alpha": np.geomspace(0.01, 1e4, 30)}, {"subset": cvc_nb.all_subsets(6)}
    yield "search, ridge", *make_search_calls(Ridge(), alphas, y)
    yield "search, ridge, n_nonzero", *make_search_calls(Ridge(), alphas, y, complexity="n_nonzero")
    yield "search, 64 subsets", *make_search_calls(cvc_nb.SubsetRegression(), subsets, y)
    yield (
        "search, AUC",
        *make_search_calls(
            LogisticRegression(), {"C": np.logspace(-3, 2, 6)}, y > 18, scoring="roc_auc"
        ),
    )
    yield (
        "search, k-means",
        *make_search_calls(
            KMeans(random_state=0), {"n_clusters": [1, 2, 4]}, None, scoring=cvc_nb.kmeans_loss
        ),
    )
    grid = {"max_depth": [2, 4, 6], "min_samples_leaf": [1, 10, 50]}
    search = CVCSearchCV(DecisionTreeRegressor(), grid, complexity="max_depth", progress=False).fit(
        X, y
    )
    yield "search summary", lambda: search.summary()._repr_html_(), "", None
    yield "search plot, curve", partial(_render_plot, partial(search.plot, "max_depth")), "", None
    yield "search plot, map", partial(_render_plot, search.plot), "", None


def _measure_call(
    name: str, size: str, call: Call, peer_name: str = "", peer: Call | None = None
) -> dict[str, Any]:
    """Return time and memory of `call` and `peer`, labelled `name`, `size` and `peer_name`."""
    times = measure_seconds(*([call, peer] if peer else [call]), rounds=2)
    row = {
        "call": name,
        "input": size,
        "time (s)": times[0],
        "memory (MB)": measure_peak_megabytes(call),
    }
    return row | (
        {
            "peer": peer_name,
            "peer time (s)": times[1],
            "peer memory (MB)": measure_peak_megabytes(peer),
        }
        if peer
        else {}
    )


def _measure_import() -> dict[str, Any]:
    """Return the time and memory of the package's import, beside scikit-learn's."""

    def measure_import_megabytes(module: str) -> float:
        code = f"import {module}, psutil; print(psutil.Process().memory_info().rss / 1e6)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    package, peer = "cvc_nb", "sklearn.model_selection"
    times = measure_seconds(
        partial(measure_import_megabytes, package), partial(measure_import_megabytes, peer)
    )
    values = [
        "import",
        "",
        times[0],
        measure_import_megabytes(package),
        peer,
        times[1],
        measure_import_megabytes(peer),
    ]
    keys = ["call", "input", "time (s)", "memory (MB)", "peer", "peer time (s)", "peer memory (MB)"]
    return dict(zip(keys, values, strict=True))


def measure_calls() -> pd.DataFrame:
    """Each call at the usual size, and at ten times the rows or the candidates."""
    plt.switch_backend("agg")
    rows = [
        _measure_call(name, f"{n_rows:,} x {size}", call, peer_name, peer)
        for n_rows, size in [(1000, 30), (10_000, 30), (1000, 300)]
        for name, call, peer_name, peer in _generate_table_calls(n_rows, size)
    ]
    rows += [
        _measure_call(name, f"{n:,} rows", call, peer_name, peer)
        for n in (1000, 10_000)
        for name, call, peer_name, peer in _generate_fitting_calls(n)
    ]
    order = list(dict.fromkeys(row["call"] for row in rows))
    return pd.DataFrame(
        [*sorted(rows, key=lambda row: order.index(row["call"])), _measure_import()]
    )


def measure_large_inputs() -> pd.DataFrame:
    """A memory-mapped file at three lengths, and thousands of candidates."""
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as directory:
        mapped = np.lib.format.open_memmap(
            Path(directory, "losses.npy"), "w+", float, (2_000_000, 50)
        )
        for block in np.array_split(mapped, 20):
            block[:] = rng.exponential(size=block.shape) + rng.exponential(size=(len(block), 1))
        for n_rows in (20_000, 200_000, 2_000_000):
            rows.append(
                _measure_call(
                    "cvc, memory-mapped", f"{n_rows:,} x 50", partial(cvc, mapped[:n_rows])
                )
            )
        size, row_index = "2,000,000 x 50", np.arange(len(mapped))
        weighted_call = partial(
            cvc, mapped, row_index % 5, sample_weight=1 + row_index % 3, method="gaussian"
        )
        rows.append(_measure_call("the same, with folds and weights", size, weighted_call))
        rows.append(
            _measure_call(
                "the same, in 20,000 groups", size, partial(cvc, mapped, groups=row_index // 100)
            )
        )
        rows.append(
            _measure_call("winner_risk, memory-mapped", size, partial(cvc_nb.winner_risk, mapped))
        )
    tied = rng.normal(size=(500, 8192))
    rows.append(_measure_call("cvc, all tied", "500 x 8,192", partial(cvc, tied)))
    leaderboard = rng.random((10_000, 200)) < np.linspace(0.2, 0.4, 200) + rng.normal(
        0, 0.2, (10_000, 1)
    )
    ranks = cvc(leaderboard).rank_intervals
    rows.append(
        _measure_call("rank_intervals", "10,000 x 200", ranks, "cvc", partial(cvc, leaderboard))
    )
    path = CVCSearchCV(Ridge(), {"alpha": np.geomspace(1e-3, 100, 2000)}, progress=False)
    fit = partial(path.fit, *datasets.load_diabetes(return_X_y=True))
    result = fit().confidence_set_
    rows.append(
        _measure_call("print, ridge", "442 x 2,000", lambda: repr(result.at(0.05)), "search", fit)
    )
    X, y = datasets.make_regression(500, 15, n_informative=7, noise=30, random_state=0)
    search = CVCSearchCV(
        cvc_nb.SubsetRegression(), {"subset": cvc_nb.all_subsets(15)}, progress=False
    )
    rows.append(
        _measure_call(
            "search and summary, all subsets of 15",
            "500 x 32,768",
            lambda: search.fit(X, y).summary(),
        )
    )
    return pd.DataFrame(rows)
