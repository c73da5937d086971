"""Small data sets, and the comparison with GridSearchCV that most search tests make."""

import numpy as np
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV, KFold

from cvc_nb import CVCSearchCV

CV = KFold(3, shuffle=True, random_state=0)
X, Y = make_regression(91, 6, n_informative=3, noise=20, bias=30, random_state=0)
XC, YC = make_classification(91, 6, n_informative=4, random_state=0)
Y3 = (YC + XC[:, 0]).argsort().argsort() * 3 // 91  # three classes of equal size
WEIGHT = np.random.default_rng(0).uniform(0.2, 3, 91)
GROUPS = np.random.default_rng(0).integers(20, size=91)


def assert_drop_in(estimator, grid, X, y, fit_params=None, rtol=1e-9, **options):
    """Assert that `CVCSearchCV` and `GridSearchCV` agree to `rtol`, and return both fitted."""
    options = {"cv": CV, "error_score": "raise", **options}
    cvc_search, grid_search = (
        search_class(estimator, grid, **options).fit(X, y, **(fit_params or {}))
        for search_class in (CVCSearchCV, GridSearchCV)
    )
    assert list(cvc_search.cv_results_) == [*grid_search.cv_results_, "risk", "pvalue", "in_set"]
    for key, expected in grid_search.cv_results_.items():
        actual = cvc_search.cv_results_[key]
        if key.startswith("param_"):
            assert actual.dtype == expected.dtype and actual.tolist() == expected.tolist()
        elif ("_test_" in key or "_train_" in key) and not key.startswith("rank"):
            np.testing.assert_allclose(actual, expected, rtol=rtol, atol=rtol, err_msg=key)
    np.testing.assert_allclose(
        cvc_search.best_score_, grid_search.best_score_, rtol=rtol, atol=rtol
    )
    main = grid_search.refit if grid_search.multimetric_ else "score"
    scores, rank = np.sort(grid_search.cv_results_[f"mean_test_{main}"]), f"rank_test_{main}"
    if (np.diff(scores) > 10 * rtol * (1 + abs(scores[1:]))).all():
        assert cvc_search.best_params_ == grid_search.best_params_
        assert (cvc_search.cv_results_[rank] == grid_search.cv_results_[rank]).all()
    return cvc_search, grid_search
