"""What choosing the simplest member of the set costs on real data, on outer holdouts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Lasso
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from statsmodels import datasets as statsmodels_datasets

from cvc_nb import CVCSearchCV

MAX_ROWS = 2000
DEPTHS = [1, 2, 3, 4, 5, 6, 8, 10, 12]
ALPHAS = np.geomspace(1, 1e-3, 30)
REGRET_FRACTIONS = (0.1, 0.25)  # max_regret, as a fraction of the lowest cross-validated risk


def _load_statsmodels(name: str, target: str) -> tuple[Any, Any]:
    """Return the features and the column `target` of the statsmodels data set `name`."""
    table = getattr(statsmodels_datasets, name).load_pandas().data.dropna()
    return table.drop(columns=target).to_numpy(float), table[target].to_numpy(float)


def generate_cases() -> Iterator[tuple[str, str, Any, dict[str, Any], Any, Any]]:
    """Yield the model's name, the data's name, the estimator, its grid (simplest first), X, y."""
    regression = {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "anes96": _load_statsmodels("anes96", "PID"),
        "fair": _load_statsmodels("fair", "rate_marriage"),
        "randhie": _load_statsmodels("randhie", "mdvis"),
    }
    for name, (X, y) in regression.items():
        yield "lasso", name, Lasso(), {"alpha": ALPHAS}, X, y
    regression["engel"] = _load_statsmodels("engel", "foodexp")
    grid: dict[str, Any] = {"max_depth": DEPTHS}
    for name, (X, y) in regression.items():
        yield "tree", name, DecisionTreeRegressor(random_state=0), grid, X, y
    for name in ("wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield "tree", name, DecisionTreeClassifier(random_state=0), grid, X, y


def _evaluate_rules(
    estimator: Any, grid: dict[str, Any], X: Any, y: Any, seed: int
) -> dict[str, tuple[float, int]]:
    """Search `grid` on three quarters of `X` and `y`, drawn with `seed`, and test on the rest.

    Returns, for each rule, the holdout risk of its choice and that choice's index in `grid`.
    """
    rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
    X, X_test, y, y_test = train_test_split(X[rows], y[rows], random_state=seed)
    scaler, is_regression = StandardScaler().fit(X), not is_classifier(estimator)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    if is_regression:
        y, y_test = y / y.std(), y_test / y.std()
    search = CVCSearchCV(
        estimator,
        grid,
        scoring="neg_mean_squared_error" if is_regression else "accuracy",
        complexity="-alpha" if "alpha" in grid else "max_depth",
        refit=False,
        progress=False,
    ).fit(X, y)
    result, choices = search.confidence_set_, dict(search.choices_)
    for fraction in REGRET_FRACTIONS:
        max_regret = fraction * result.risk.min()
        name = result.simplest(np.arange(len(result.names)), max_regret=max_regret)
        choices[f"max_regret {fraction:.0%}"] = result.names.index(name)
    risks = {}
    for index in set(choices.values()):
        model = clone(estimator).set_params(**search.cv_results_["params"][index]).fit(X, y)
        errors = model.predict(X_test) - y_test
        risks[index] = np.mean(errors**2 if is_regression else errors != 0)
    return {rule: (risks[index], index) for rule, index in choices.items()}


def run(runs: int = 40) -> pd.DataFrame:
    """Each rule's mean risk on `runs` holdouts, in percent above that of the lowest-risk rule.

    The risk is the squared error or the error rate. "grid index" is the mean index of the choice,
    from 0 for the simplest candidate. The holdouts of one data set overlap, so they are dependent.
    """
    rows = []
    for model, data, estimator, grid, X, y in generate_cases():
        results = [_evaluate_rules(estimator, grid, X, y, seed) for seed in range(runs)]
        means = {rule: np.mean([r[rule] for r in results], axis=0) for rule in results[0]}
        for rule, (risk, index) in means.items():
            excess = 100 * (risk / means["lowest risk"][0] - 1)
            rows.append((model, data, min(len(y), MAX_ROWS), runs, rule, excess, index))
    columns = ["model", "data", "rows", "runs", "rule", "excess risk (%)", "grid index"]
    return pd.DataFrame(rows, columns=columns)
