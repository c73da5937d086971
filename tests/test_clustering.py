"""`kmeans_loss`: its value, the inputs it takes and the ones it refuses."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvc_nb import CVCSearchCV, cross_val_losses, vfold_cvc
from cvc_nb._scoring.clustering import kmeans_loss, kmeans_row_losses

X, LABELS = make_blobs(300, centers=[[0, 0], [8, 0], [4, 7]], random_state=0)
TRAIN, TEST = X[:200], X[200:]
GRID = {"n_clusters": [1, 2, 3, 4, 6]}
both_kinds = pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])


def make_kmeans(k=3, kind=KMeans):
    return kind(k, n_init=3, random_state=0)


def compute_losses(train, test, model=None):
    return kmeans_row_losses((make_kmeans() if model is None else model).fit(train), test)


@both_kinds
def test_is_minus_the_log_density_of_the_implied_mixture(kind):
    model = make_kmeans(4, kind).fit(TRAIN)
    nearest = model.predict(TRAIN)
    variance = np.mean((TRAIN - model.cluster_centers_[nearest]) ** 2)
    density = sum(
        np.mean(nearest == c) * stats.multivariate_normal(centre, variance).pdf(TEST)
        for c, centre in enumerate(model.cluster_centers_)
    )
    np.testing.assert_allclose(kmeans_row_losses(model, TEST), -np.log(density))


def test_row_loss_is_independent_of_other_test_rows():
    np.testing.assert_allclose(compute_losses(TRAIN, TEST[:1]), compute_losses(TRAIN, TEST)[:1])


@both_kinds
def test_search_finds_three_blobs(kind):
    search = CVCSearchCV(make_kmeans(kind=kind), GRID, scoring=kmeans_loss, complexity="n_clusters")
    assert search.fit(X).best_params_ == {"n_clusters": 3}
    assert search.score(X) == pytest.approx(-kmeans_row_losses(search.best_estimator_, X).mean())
    assert pickle.loads(pickle.dumps(search)).score(X) == search.score(X)


def test_risk_rises_with_many_clusters():
    result = vfold_cvc({k: make_kmeans(k) for k in (1, 3, 30)}, X, scoring=kmeans_loss)
    assert result.included == [3]


def test_workers_and_labels_change_nothing():
    candidates = {k: make_kmeans(k) for k in (2, 3)}
    plain = cross_val_losses(candidates, X, scoring=kmeans_loss)
    other = cross_val_losses(candidates, X, LABELS, scoring=kmeans_loss, n_jobs=2)
    np.testing.assert_allclose(other.values, plain.values)


@pytest.mark.parametrize(
    "convert",
    [
        lambda A: pd.DataFrame(A, columns=["a", "b"]),
        lambda A: pl.DataFrame(A, schema=["a", "b"]),
        lambda A: A.astype(np.float32),
        lambda A: A + 1e7,
        np.ndarray.tolist,
        sparse.csr_matrix,
    ],
    ids=["pandas", "polars", "float32", "far from zero", "list", "sparse"],
)
@pytest.mark.filterwarnings("error")
def test_forms_of_input(convert):
    actual = compute_losses(convert(TRAIN), convert(TEST))
    np.testing.assert_allclose(actual, compute_losses(TRAIN, TEST), rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_units_add_a_constant(scale):
    actual = compute_losses(scale * TRAIN, scale * TEST)
    np.testing.assert_allclose(actual - 2 * np.log(scale), compute_losses(TRAIN, TEST))


@pytest.mark.parametrize(
    "pipeline",
    [
        make_pipeline(StandardScaler(), make_kmeans()),
        make_pipeline(StandardScaler(), make_kmeans()).set_output(transform="pandas"),
        make_pipeline("passthrough", StandardScaler(), None, make_kmeans()),
        make_pipeline(StandardScaler(), make_pipeline(make_kmeans())),
    ],
    ids=["plain", "frames", "skipped steps", "nested"],
)
def test_pipelines(pipeline):
    scale = StandardScaler().fit(TRAIN).transform
    np.testing.assert_allclose(
        compute_losses(TRAIN, TEST, pipeline), compute_losses(scale(TRAIN), scale(TEST))
    )


def test_search_over_a_pipeline_on_a_frame():
    search = CVCSearchCV(
        make_pipeline(StandardScaler(), make_kmeans()),
        {"kmeans__n_clusters": GRID["n_clusters"]},
        scoring=kmeans_loss,
        complexity="kmeans__n_clusters",
    )
    assert search.fit(pd.DataFrame(X, columns=["a", "b"])).best_estimator_[-1].n_clusters == 3


@both_kinds
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "points",
    [[[0, 0]], [[0.1, 0.7]], [[0, 0], [0, 1], [5, 5]], [[0.1, 0.7], [0.3, 1.9], [5.3, 5.1]]],
)
@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_exact_fits(points, dtype, kind):
    repeated = np.tile(np.array(points, dtype), (40, 1))
    result = vfold_cvc(
        {k: make_kmeans(k, kind) for k in range(1, 6)}, repeated, scoring=kmeans_loss
    )
    assert np.isfinite(result.risk).all()
    assert min(result) == len(points)


def test_one_cluster_for_each_training_row_is_ruled_out():
    result = vfold_cvc({k: make_kmeans(k) for k in (3, 40)}, X[:50], scoring=kmeans_loss)
    assert np.isfinite(result.risk).all()
    assert result.included == [3]


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match=r"kmeans_loss needs KMeans.*not GaussianMixture"):
        vfold_cvc({"mixture": GaussianMixture()}, X, scoring=kmeans_loss)
    with pytest.raises(ValueError, match="scoring=kmeans_loss"):
        vfold_cvc({3: make_kmeans()}, X)
    with pytest.raises(TypeError, match="not StandardScaler"):
        compute_losses(TRAIN, TEST, make_pipeline(make_kmeans(), StandardScaler()))
    with pytest.raises(NotFittedError):
        kmeans_row_losses(make_kmeans(), X)
    with pytest.raises(ValueError, match="compute_labels=True"):
        compute_losses(TRAIN, TEST, MiniBatchKMeans(3, compute_labels=False))
    with pytest.raises(ValueError, match="1 features"):
        compute_losses(TRAIN, TEST[:, :1])
    with pytest.raises(ValueError, match="NaN"):
        compute_losses(TRAIN, TEST * np.nan)
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        compute_losses(frame, frame[["b", "a"]])


def test_weights_are_refused():
    search = CVCSearchCV(KMeans(), {"n_clusters": [1, 2]}, scoring=kmeans_loss)
    with pytest.raises(ValueError, match="allows_weights=False"):
        search.fit(np.random.default_rng(0).normal(size=(20, 2)), sample_weight=np.full(20, 9))
