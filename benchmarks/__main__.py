"""Measure the figures again: `python -m benchmarks [TABLE ...]`. Run it on an idle machine."""

import json
import os
import platform
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import pandas as pd

import cvc_nb
from benchmarks import (
    adaptive,
    any_score,
    backtests,
    class_shift,
    comparison,
    coverage,
    intervals,
    lasso,
    long_tables,
    ordering,
    racing_coverage,
    racing_speed,
    real_fits,
    resources,
    safeguards,
    sample_size,
    search_speed,
    sequential,
    set_speed,
    simplest,
    workers,
)

RESULTS_DIRECTORY = Path(__file__).parent / "results"
TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "set_speed": set_speed.run,
    "search_speed": search_speed.run,
    "racing_speed": racing_speed.run,
    "score_speed": any_score.measure_speed,
    "logistic": search_speed.measure_logistic_warm_starts,
    "lasso": lasso.run,
    "workers": workers.run,
    "calls": resources.measure_calls,
    "large": resources.measure_large_inputs,
    "real_fits": real_fits.run,
    "dependent": coverage.measure_dependent_coverage,
    "coverage": coverage.measure_coverage,
    "power": coverage.measure_power,
    "bounds": coverage.measure_bounds,
    "safeguards": safeguards.run,
    "comparison": comparison.run,
    "backtests": backtests.measure_backtest_coverage,
    "scores_fixed": any_score.measure_fixed_rules,
    "scores_fitted": any_score.measure_fitted_models,
    "racing_coverage": racing_coverage.run,
    "adaptive": adaptive.measure_adaptive_coverage,
    "ordering": ordering.run,
    "racing_sites": racing_coverage.run_sites,
    "class_shift": class_shift.run,
    "simplest": simplest.run,
    "few_positives": intervals.measure_few_positives,
    "heavy_tails": intervals.measure_heavy_tails,
    "outliers": intervals.measure_outliers,
    "simplest_coverage": intervals.measure_simplest_coverage,
    "sample_size": sample_size.measure_power,
    "replicates": long_tables.measure_replicate_coverage,
    "long_table_speed": long_tables.measure_pivot_speed,
    "sequential_coverage": sequential.run_coverage,
    "sequential_drift": sequential.run_drift,
    "sequential_leaderboards": sequential.run_leaderboards,
    "sequential_speed": sequential.run_speed,
}
LIBRARIES = ("numpy", "scipy", "scikit-learn", "arch", "bankai-fast-mcs", "mlxtend", "lightgbm")


def store_table(name: str, table: pd.DataFrame) -> None:
    """Write `table` to `name`.csv, and record this machine for that table alone."""
    table.to_csv(RESULTS_DIRECTORY / f"{name}.csv", index=False, float_format="%.4g")
    machine = [
        f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}",
        f"Python {platform.python_version()}",
        f"cvc_nb {cvc_nb.__version__}",
        *(f"{library} {version(library)}" for library in LIBRARIES),
    ]
    file = RESULTS_DIRECTORY / "machines.json"
    machines = json.loads(file.read_text()) | {name: ", ".join(machine)}
    file.write_text(json.dumps(machines, indent=2, sort_keys=True) + "\n")


def main(names: list[str]) -> None:
    """Measure, store and print the tables in `names`, or all of them if it is empty."""
    if unknown := set(names) - set(TABLES):
        sys.exit(f"No table is called {unknown.pop()}. There are: {', '.join(TABLES)}.")
    for name in names or TABLES:
        store_table(name, table := TABLES[name]())
        print(f"\n{name}\n{table.to_string(index=False, float_format='{:.3g}'.format)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
