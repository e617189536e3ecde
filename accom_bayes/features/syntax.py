"""Dependency triples from spaCy."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import polars as pl

from accom_bayes.errors import InputError
from accom_bayes.features.tokens import check_tokeniser, prose
from accom_bayes.output import PathLike

_REVISION = 1
_PIECE = 10_000  # characters parsed at once: the parser's memory grows with them
_UNUSED = ["ner", "lemmatizer", "textcat"]


class Syntax:
    """The set of (dependency, head's part of speech, dependent's part of speech) in each turn.

    Parameters
    ----------
    pipeline : the name of a spaCy pipeline that has a parser, or its folder.
    tokeniser : "default" leaves out fenced code, URLs and white space. "paper" parses the text as
        it is.
    """

    kind, measure = "set", "syntax"

    def __init__(self, pipeline: PathLike = "en_core_web_sm", tokeniser: str = "default") -> None:
        self.pipeline = str(pipeline)
        self.tokeniser = check_tokeniser(tokeniser)

    @property
    def english(self) -> bool:
        return _loaded(self.pipeline).lang == "en"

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
        return f"{_REVISION} {self.about} {_weights(self.pipeline)}"

    def __call__(self, texts: Sequence[str]) -> list[set[str]]:
        raw = self.tokeniser == "paper"
        if not raw:
            texts = prose(pl.Series(values=texts, dtype=pl.String)).to_list()
        pieces = ((piece, row) for row, text in enumerate(texts) for piece in _pieces(text))
        found: list[set[str]] = [set() for _ in texts]
        for parsed, row in _loaded(self.pipeline).pipe(pieces, as_tuples=True, batch_size=32):
            found[row].update(
                f"{token.dep_} {token.head.pos_} {token.pos_}"
                for token in parsed
                if raw or not token.is_space
            )
        return found

    def __repr__(self) -> str:
        return f"Syntax({self.pipeline!r}, tokeniser={self.tokeniser!r})"


def _pieces(text: str) -> Iterator[str]:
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
def _weights(pipeline: str) -> str:
    """A retrained pipeline often keeps its name and version."""
    files = sorted(_loaded(pipeline).path.rglob("model"))
    return hashlib.sha256(
        b"".join(path.read_bytes() for path in files if path.is_file())
    ).hexdigest()[:16]


@cache
def _loaded(pipeline: str) -> Any:
    import spacy

    try:
        nlp = spacy.load(pipeline, exclude=_UNUSED)
    except OSError:
        raise InputError(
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
