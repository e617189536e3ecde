"""One reader a format, and the choice among them."""

from accom_bayes.corpus.formats.folders import plan
from accom_bayes.corpus.formats.readers import NAMES, whole_table

__all__ = ["NAMES", "plan", "whole_table"]
