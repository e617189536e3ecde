"""A spaCy pipeline, applied to turns of any length."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.errors import InputError, NotInstalled
from accom_bayes.features.cache import hash_of_files
from accom_bayes.features.languages import COVERED
from accom_bayes.features.lexicon import personal_words
from accom_bayes.features.protocol import Arrays
from accom_bayes.features.tokens import check_tokeniser, prose, respelt
from accom_bayes.output import PathLike

PIPELINE = "en_core_web_sm"
_REVISION = 1
_PIECE = 10_000  # characters parsed at once: the parser's memory grows with them
_UNUSED = ["ner", "textcat"]
_LABELS = ("word", "lemma", "tag", "pos", "dep", "head_word", "head_pos")
_FLAGS = ("spoken", "stop", "personal")


class Parser:
    """A spaCy pipeline, by its name or folder.

    The tokeniser "default" leaves out fenced code and URLs. "paper" parses the text as it is.
    """

    def __init__(self, pipeline: PathLike = PIPELINE, tokeniser: str = "default") -> None:
        self.pipeline = str(pipeline)
        self.tokeniser = check_tokeniser(tokeniser)

    def covers(self, usual: str) -> set[str] | None:
        code = _loaded(self.pipeline).lang
        return None if code == "xx" else {code}

    @property
    def about(self) -> dict[str, Any]:
        import spacy

        meta = _loaded(self.pipeline).meta
        return {
            "extractor": "syntax",
            "pipeline": f"{meta['lang']}_{meta['name']} {meta['version']}",
            "spacy": spacy.__version__,
            "tokeniser": self.tokeniser,
        }

    @property
    def version(self) -> str:
        return f"{_REVISION} {self.about} {_weights_hash(self.pipeline)}"

    def parse(self, texts: Sequence[str] | pl.Series) -> Iterator[tuple[Any, int]]:
        """Each piece of each text, in order, with the text's number."""
        if self.tokeniser != "paper":
            texts = prose(pl.Series(values=texts, dtype=pl.String))
        parts = ((piece, row) for row, text in enumerate(texts) for piece in pieces(text))
        return _loaded(self.pipeline).pipe(parts, as_tuples=True, batch_size=32)

    def tokens(self, texts: pl.Series) -> Arrays:
        """(text,) `sizes`, and a (token,) array for each of `_LABELS` and `_FLAGS`.

        Labels are spaCy's hashes. `spoken` marks tokens with a letter or digit, `stop` spaCy's stop
        words, and `personal` the words for "I" and "you".
        """
        hashed, code = _loaded(self.pipeline).vocab.strings.add, _loaded(self.pipeline).lang
        personal = set(personal_words(code) if code in COVERED else ())
        labels, flags, sizes = [], [], np.zeros(len(texts), int)
        for parsed, row in self.parse(respelt(texts)):
            for word in (token for token in parsed if not token.is_space):
                lemma = hashed(word.lemma_.lower()) if word.lemma else word.lower
                labels.append(
                    (
                        word.lower,
                        lemma,
                        word.tag or word.pos,
                        word.pos,
                        word.dep,
                        word.head.lower,
                        word.head.pos,
                    )
                )
                spoken = any(map(str.isalnum, word.text))
                flags.append((spoken, word.is_stop, word.lower_ in personal))
                sizes[row] += 1
        label_arrays = dict(
            zip(_LABELS, np.array(labels, np.uint64).reshape(-1, len(_LABELS)).T, strict=True)
        )
        flag_arrays = dict(
            zip(_FLAGS, np.array(flags, bool).reshape(-1, len(_FLAGS)).T, strict=True)
        )
        return {"sizes": sizes, **label_arrays, **flag_arrays}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.pipeline!r}, tokeniser={self.tokeniser!r})"


def pieces(text: str) -> Iterator[str]:
    """A long text in parts, cut between paragraphs or sentences where it has any."""
    # spaCy's tokeniser takes quadratic time on an unbroken run, such as pasted base64.
    text = re.sub(r"(?<!\S)(\S{200})\S+", r"\1", text)
    start = 0
    while len(text) - start > _PIECE:
        ends = (text.rfind(mark, start + _PIECE // 2, start + _PIECE) for mark in ("\n", ". ", " "))
        end = next((end + 1 for end in ends if end > 0), start + _PIECE)
        yield text[start:end]
        start = end
    yield text[start:]


@cache
def _weights_hash(pipeline: str) -> str:
    """For the cache's key, since a retrained pipeline often keeps its name and version."""
    files = sorted(_loaded(pipeline).path.rglob("model"))
    return hash_of_files(path for path in files if path.is_file())[:16]


@cache
def _loaded(pipeline: str) -> Any:
    import spacy

    try:
        nlp = spacy.load(pipeline, exclude=_UNUSED)
    except OSError:
        raise NotInstalled(
            f"The spaCy pipeline {pipeline} is not installed. Install it with: "
            f"python -m spacy download {pipeline}"
        ) from None
    if not any("token.dep" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names):
        raise InputError(f"The spaCy pipeline {pipeline} has no parser. Name one that has.")
    if not nlp("This is it.").has_annotation("POS", require_complete=True):
        raise InputError(
            f"The spaCy pipeline {pipeline} gives no parts of speech, which syntactic triples "
            "need. Name one with a tagger and an attribute ruler, or with a morphologizer."
        )
    return nlp
