"""A client and scikit-learn estimators for the rbm service."""

from rbm_client.anomalies import Anomalies
from rbm_client.client import Client
from rbm_client.connection import RbmError
from rbm_client.estimator import RBM, download_bernoulli_rbm, upload_estimator
from rbm_client.evaluation import Evaluation
from rbm_client.notices import DiagnosisWarning, IgnoredColumnWarning, RbmWarning
from rbm_client.report import Report
from rbm_client.table_estimators import (
    RBMClassifier,
    RBMImputer,
    RBMOutlierDetector,
    RBMTransformer,
)

__all__ = [
    "RBM",
    "Anomalies",
    "Client",
    "DiagnosisWarning",
    "Evaluation",
    "IgnoredColumnWarning",
    "RBMClassifier",
    "RBMImputer",
    "RBMOutlierDetector",
    "RBMTransformer",
    "RbmError",
    "RbmWarning",
    "Report",
    "download_bernoulli_rbm",
    "upload_estimator",
]
