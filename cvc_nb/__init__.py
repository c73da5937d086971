"""Cross-validation with confidence: which models could be the best?"""

__version__ = "0.2.0"

from . import pickles
from ._core.matrix import LossMatrix
from ._inference.inference import cvc
from ._inference.optimism import WinnerRisk, winner_risk
from ._inference.result import ConfidenceSet

# Importing these registers their fast paths.
from ._paths import (  # noqa: F401
    booster_paths,
    ensemble_paths,
    kernel_paths,
    lasso_paths,
    linear_paths,
    neighbor_paths,
)
from ._paths.paths import FastPath, register_fast_path
from ._paths.subsets import SubsetRegression, all_subsets
from ._scoring.clustering import kmeans_loss
from ._scoring.own_loss import RowLoss
from ._scoring.predictions import prediction_losses
from ._search.losses import cross_val_losses
from ._search.search import CVCSearchCV
from ._sequential.evaluation import evaluate_sequentially
from ._sequential.monitoring import sequential_cvc
from ._sequential.result import SequentialConfidenceSet
from .parity import ParityClassifier
from .simulation import simulate, summarize
from .split_sample import split_cvc
from .vfold import vfold_cvc

__all__ = [
    "CVCSearchCV",
    "ConfidenceSet",
    "FastPath",
    "LossMatrix",
    "ParityClassifier",
    "RowLoss",
    "SequentialConfidenceSet",
    "SubsetRegression",
    "WinnerRisk",
    "all_subsets",
    "cross_val_losses",
    "cvc",
    "evaluate_sequentially",
    "kmeans_loss",
    "prediction_losses",
    "register_fast_path",
    "sequential_cvc",
    "simulate",
    "split_cvc",
    "summarize",
    "vfold_cvc",
    "winner_risk",
]

pickles.register_reducers()
