"""Features of each turn: function words, words, syntax, meaning, formatting or your own.

An extractor says what to find in a text, and `extract` runs it on a corpus to give `Features`.

- Extractors: `function_words`, `bags`, `syntax`, `meaning`, `formatting`; a user's (`protocol`).
- For a user's own measures: `scores`, `text_pairs`.
- From text to words: `tokens`, `parsing`, and `copying` for runs of words that speakers share.
- Word lists: `lexicon`, `liwc`, `matcher`, `symbols`, and the built-in ones in `languages`.
- Languages: `language` recognises them, and `screen` keeps the turns that an extractor covers.
- Running the work: `extraction`, `reader`, `counting`, `callables`, `shards`, `cluster`, `cache`.
- For one analysis each: `own_words`, `content`, `forms`, `shared`, `topic`.
- For `accom inspect`: `inspection`, `recurring`, `typos`.
"""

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
