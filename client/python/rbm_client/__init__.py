"""A client and a scikit-learn transformer for the rbm service."""

from rbm_client.client import Client
from rbm_client.connection import RbmError
from rbm_client.estimator import RBM, download_bernoulli_rbm, upload_estimator
from rbm_client.inference import Evaluation

__all__ = ["RBM", "Client", "Evaluation", "RbmError", "download_bernoulli_rbm", "upload_estimator"]
