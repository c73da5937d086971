"""What the set covers when an optimiser chose the candidates on the rows that test them."""

from typing import Any

import numpy as np
import pandas as pd

from cvc_nb import cvc


def _run_study(sampler: Any, n_parameters: int, n_trials: int, seed: int) -> tuple[bool, int]:
    """Tune `n_parameters` slopes on 200 rows, with `n_trials` trials of `sampler` and `seed`.

    Returns whether the set contains the best trial, and the set's size.

    The true slopes are 0, so a trial's true risk is 1 plus its squared slopes. Ten trials, fixed
    in advance, come first. The best of them is close to the truth, as a good default would be.
    """
    import optuna

    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, n_parameters)), rng.normal(size=200)
    slopes = list(rng.uniform(-0.1, 0.1, (10, n_parameters)) * np.linspace(0, 1, 10)[:, None])

    def compute_objective(trial: Any) -> float:
        slopes.append(
            np.array([trial.suggest_float(f"b{j}", -0.1, 0.1) for j in range(n_parameters)])
        )
        return float(np.mean((y - X @ slopes[-1]) ** 2))

    optuna.create_study(sampler=sampler(seed=seed)).optimize(compute_objective, n_trials)
    trial_slopes = np.array(slopes)
    result = cvc((y[:, None] - X @ trial_slopes.T) ** 2)
    return bool(result.mask[(trial_slopes**2).sum(axis=1).argmin()]), len(result)


def measure_adaptive_coverage(runs: int = 60) -> pd.DataFrame:
    """Return coverage of the best trial over `runs` studies, by sampler and dimension."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    samplers = {"random": optuna.samplers.RandomSampler, "TPE": optuna.samplers.TPESampler}
    rows = []
    for n_parameters in (3, 20):
        for name, sampler in samplers.items():
            means = np.mean(
                [_run_study(sampler, n_parameters, 100, seed) for seed in range(runs)], axis=0
            )
            case = {"sampler": name, "settings": n_parameters, "trials": 100, "runs": runs}
            rows.append(case | {"coverage": means[0], "set size": means[1]})
    return pd.DataFrame(rows)
