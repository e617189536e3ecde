"""From files to a validated table of turns."""

from accom_bayes.corpus.corpus import Corpus
from accom_bayes.corpus.reading import read

__all__ = ["Corpus", "read"]
