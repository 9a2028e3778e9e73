"""The result of Client.evaluate()."""

from dataclasses import dataclass

import numpy as np

from rbm_client.display import Summary, show_as


@dataclass(frozen=True)
class Evaluation:
    """Likelihoods are mean nats a row. `low` and `high` span the uncertainty of log Z.

    What the kind of model does not have is NaN. With `bound`, the true likelihood is higher.
    """

    version: int
    log_likelihood: float
    low: float
    high: float
    pseudo_log_likelihood: float
    reconstruction_error: float
    method: str
    reliable: bool
    binarized: bool
    bound: bool

    def _summarize(self) -> Summary:
        facts = []
        if not np.isnan(self.log_likelihood):
            least = "at least " if self.bound else ""
            facts.append(("log-likelihood", f"{least}{self.log_likelihood:.3f} nats a row"))
            doubt = "" if self.reliable else "; UNRELIABLE: its two directions disagree"
            estimate = f"AIS, within {self.low:.3f} to {self.high:.3f}{doubt}"
            facts.append(("method", "exact" if self.method == "exact" else estimate))
        if not np.isnan(self.pseudo_log_likelihood):
            facts.append(("pseudo-likelihood", f"{self.pseudo_log_likelihood:.3f}"))
        facts.append(("reconstruction error", f"{self.reconstruction_error:.4g} a cell, squared"))
        if self.binarized:
            facts.append(("binarization", "probabilities were drawn as bits once"))
        return Summary(f"Evaluation of version {self.version}", facts)


show_as(Evaluation, Evaluation._summarize)
