"""Features of each turn: function words, words, syntax, meaning, formatting or your own."""

from accom_bayes.features.extraction import extract
from accom_bayes.features.formatting import Formatting
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.lexicon import Lexicon, load_lexicon
from accom_bayes.features.meaning import Meaning
from accom_bayes.features.protocol import Extractor, Features
from accom_bayes.features.syntax import Syntax
from accom_bayes.features.topic import topics

__all__ = [
    "Extractor",
    "Features",
    "Formatting",
    "FunctionWords",
    "Lexicon",
    "Meaning",
    "Syntax",
    "extract",
    "load_lexicon",
    "topics",
]
