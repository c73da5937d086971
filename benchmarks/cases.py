"""Simulated loss tables in which candidate 0 is tied for best. Each is the arguments of `cvc`."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from cvc_nb._core.checks import Array

Case: TypeAlias = Callable[[Generator], dict[str, Any]]

# Losses with mean 1, apart from the 0-1 losses.
NOISE: dict[str, Callable[[Generator, tuple[int, int]], Array]] = {
    "normal": lambda rng, shape: rng.normal(1, 1, shape),
    "exponential": lambda rng, shape: rng.exponential(1, shape),
    "chi-square": lambda rng, shape: rng.chisquare(1, shape),
    "0-1": lambda rng, shape: (rng.random(shape) < 0.2).astype(float),
    "log-normal": lambda rng, shape: rng.lognormal(-0.5, 1, shape),
}


def simulate_tied(
    rng: Generator, noise: str, n: int, size: int = 20, worse_by: float = 0
) -> dict[str, Any]:
    """Return `n` x `size` losses from `noise`, with `worse_by` added to candidate 0."""
    losses = NOISE[noise](rng, (n, size))
    losses[:, 0] += worse_by
    return {"losses": losses}


def simulate_low_variance(
    rng: Generator, noise: str, n: int, sd: float = 0.05, size: int = 20, worse_by: float = 0
) -> dict[str, Any]:
    """Like `simulate_tied`, but candidate 0 is normal with standard deviation `sd`."""
    losses = NOISE[noise](rng, (n, size))
    losses[:, 0] = rng.normal((0.2 if noise == "0-1" else 1) + worse_by, sd, n)
    return {"losses": losses}


def simulate_groups(rng: Generator, sizes: str, noise: str = "normal") -> dict[str, Any]:
    """Return losses from `noise` in 25 groups of these `sizes`, correlated at 0.7 within each."""
    counts = {
        "equal": np.full(25, 8),
        "log-normal": np.ceil(rng.lognormal(1.5, 1, 25)).astype(int),
        "five large": np.repeat([50, 2], [5, 20]),
    }[sizes]
    groups = np.repeat(np.arange(25), counts)
    group_effect, row_effect = (
        NOISE[noise](rng, (25, 10))[groups],
        NOISE[noise](rng, (len(groups), 10)),
    )
    return {"losses": 0.7**0.5 * group_effect + 0.3**0.5 * row_effect, "groups": groups}


def simulate_small_folds(rng: Generator, rows_per_fold: int) -> dict[str, Any]:
    """Return an unstable learner's losses: each `rows_per_fold` rows share a fold effect."""
    folds = np.arange(100) // rows_per_fold
    losses = rng.normal(size=(100, 10)) + rng.normal(size=(folds[-1] + 1, 10))[folds] / 3
    return {"losses": losses, "folds": folds}


def simulate_parity(rng: Generator, rows_per_fold: int) -> dict[str, Any]:
    """Return 0-1 losses of the parity learner and both constant rules on 200 fair coins.

    Each fold has `rows_per_fold` rows.
    """
    y, folds = rng.integers(2, size=200), np.arange(200) // rows_per_fold
    predicted = (y.sum() - np.bincount(folds, y)[folds]) % 2
    return {"losses": np.column_stack([predicted != y, y != 0, y != 1]), "folds": folds}


def _simulate_series(rng: Generator, coefficient: float, shape: tuple[int, int]) -> Array:
    """Return AR(1) columns with this `coefficient` and `shape`, after a burn-in."""
    noise = rng.normal(size=(shape[0] + 200, shape[1]))
    return lfilter([1], [1, -coefficient], noise, axis=0)[200:]


def simulate_autoregressive(
    rng: Generator, coefficient: float, n: int = 600, size: int = 10, power: int = 1
) -> dict[str, Any]:
    """Return `n` x `size` AR(1) losses at `coefficient`, raised to `power`."""
    return {"losses": _simulate_series(rng, coefficient, (n, size)) ** power}


def simulate_overlapping(rng: Generator, steps: int) -> dict[str, Any]:
    """Squared errors of forecasts that look `steps` ahead, made at every row."""
    errors = lfilter(np.ones(steps), [1], rng.normal(size=(600 + steps, 10)), axis=0)[steps:]
    return {"losses": errors**2 / steps}


def simulate_duplicates(rng: Generator, times: int, noise: str) -> dict[str, Any]:
    """Return 600 rows of losses from `noise`, in which each row occurs `times` times."""
    return {"losses": np.repeat(NOISE[noise](rng, (600 // times, 10)), times, axis=0)}


def simulate_drift(rng: Generator) -> dict[str, Any]:
    """A slow drift, a tenth of the size of the noise."""
    drift = _simulate_series(rng, 0.99, (10_000, 5)) * np.sqrt(1 - 0.99**2)
    return {"losses": rng.normal(size=drift.shape) + 0.1 * drift}


def simulate_backtest(rng: Generator, label: str, shop_effect: float = 0) -> dict[str, Any]:
    """Return a panel whose dates are passed as `label`, with shop effects of sd `shop_effect`.

    20 shops on 150 days, in random order. The days' effects are AR(1) at 0.6.
    """
    shop, day = np.divmod(rng.permutation(3000), 150)
    losses = _simulate_series(rng, 0.6, (150, 10))[day] + rng.normal(size=(3000, 10))
    losses += shop_effect * rng.normal(size=(20, 10))[shop]
    labels = {label: np.datetime64("2020-01-01") + day} | ({"groups": shop} if shop_effect else {})
    return {"losses": losses, **labels}


# Cases in which the default test promises its level.
NULL_CASES: dict[str, Case] = {
    **{
        f"{noise}, n={n}": partial(simulate_tied, noise=noise, n=n)
        for noise in ("normal", "exponential", "chi-square", "0-1")
        for n in (40, 200)
    },
    **{
        f"steady against {noise}, n={n}": partial(simulate_low_variance, noise=noise, n=n)
        for noise in ("exponential", "chi-square", "0-1")
        for n in (40, 200)
    },
    "steady against one chi-square rival, n=40": partial(
        simulate_low_variance, noise="chi-square", n=40, size=2
    ),
    "fairly steady against chi-square, n=40": partial(
        simulate_low_variance, noise="chi-square", n=40, sd=0.5
    ),
    "0-1, two candidates, n=40": partial(simulate_tied, noise="0-1", n=40, size=2),
    **{
        f"25 groups, {sizes} sizes": partial(simulate_groups, sizes=sizes)
        for sizes in ("equal", "log-normal")
    },
    "25 groups, five of them large": partial(simulate_groups, sizes="five large"),
    "25 unequal groups, chi-square": partial(
        simulate_groups, sizes="log-normal", noise="chi-square"
    ),
    "leave-one-out, n=100": partial(simulate_small_folds, rows_per_fold=1),
    "folds of two rows, n=100": partial(simulate_small_folds, rows_per_fold=2),
    "parity learner, folds of two rows": partial(simulate_parity, rows_per_fold=2),
}

# Rows that depend on their neighbours. No block size is given, and n is 600 unless stated.
DEPENDENT_CASES: dict[str, Case] = {
    **{
        f"AR(1) at {c}": partial(simulate_autoregressive, coefficient=c)
        for c in (0.1, 0.2, 0.5, 0.8)
    },
    "AR(1) at 0.8, two candidates": partial(simulate_autoregressive, coefficient=0.8, size=2),
    "AR(1) at 0.3, two candidates, n=100": partial(
        simulate_autoregressive, coefficient=0.3, n=100, size=2
    ),
    "AR(1) at 0.8, n=100": partial(simulate_autoregressive, coefficient=0.8, n=100),
    "AR(1) at 0.8, n=5,000": partial(simulate_autoregressive, coefficient=0.8, n=5000),
    "squares of AR(1) at 0.8": partial(simulate_autoregressive, coefficient=0.8, power=2),
    **{f"overlapping {h}-step errors": partial(simulate_overlapping, steps=h) for h in (3, 12)},
    "each row twice": partial(simulate_duplicates, times=2, noise="exponential"),
    "each row ten times, 0-1 loss": partial(simulate_duplicates, times=10, noise="0-1"),
    "a faint slow drift, n=10,000": simulate_drift,
    "a shuffled backtest, with time": partial(simulate_backtest, label="time"),
    "a shuffled backtest, dates as groups": partial(simulate_backtest, label="groups"),
    "a shuffled backtest, with time and groups": partial(
        simulate_backtest, label="time", shop_effect=0.5
    ),
    "AR(1) at 0.95": partial(simulate_autoregressive, coefficient=0.95),
}

# Cases beyond that promise.
HARD_CASES: dict[str, Case] = {
    "normal, n=10": partial(simulate_tied, noise="normal", n=10),
    "steady against chi-square, n=15": partial(simulate_low_variance, noise="chi-square", n=15),
    "steady against log-normal, n=40": partial(simulate_low_variance, noise="log-normal", n=40),
    "steady against log-normal, n=200": partial(simulate_low_variance, noise="log-normal", n=200),
    "parity learner, leave-one-out": partial(simulate_parity, rows_per_fold=1),
    "AR(1) at 0.99, n=600": partial(simulate_autoregressive, coefficient=0.99),
}

# Candidate 0 is worse than the others, and should be left out.
POWER_CASES: dict[str, Case] = {
    **{
        f"normal, n={n}, worse by {gap}": partial(simulate_tied, noise="normal", n=n, worse_by=gap)
        for n, gap in [(200, 0.1), (200, 0.15), (200, 0.2), (200, 0.3), (40, 0.4)]
    },
    "steady against chi-square, n=200, worse by 0.15": partial(
        simulate_low_variance, noise="chi-square", n=200, worse_by=0.15
    ),
}
