"""Model specs, the two engines, and what a posterior can be asked."""

from accom_bayes.bayes.fit import Fit, load
from accom_bayes.bayes.model import Model

__all__ = ["Fit", "Model", "load"]
