"""Model specs, the two engines, and what a posterior can be asked."""

from accom_bayes.bayes.fit import Fit
from accom_bayes.bayes.model import Model
from accom_bayes.bayes.storage import load

__all__ = ["Fit", "Model", "load"]
