"""Dependency triples from spaCy."""

from collections.abc import Sequence

from accom_bayes.features.parsing import Parser


class Syntax(Parser):
    """The set of (dependency, head's part of speech, dependent's part of speech) in each turn.

    Parameters
    ----------
    pipeline : the name of a spaCy pipeline that has a parser, or its folder.
    tokeniser : "default" leaves out fenced code, URLs and white space. "paper" parses the text as
        it is.
    """

    kind, measure = "set", "syntax"

    def __call__(self, texts: Sequence[str]) -> list[set[str]]:
        triples: list[set[str]] = [set() for _ in texts]
        for parsed, row in self.parse(texts):
            triples[row].update(
                f"{token.dep_} {token.head.pos_} {token.pos_}"
                for token in parsed
                if self.tokeniser == "paper" or not token.is_space
            )
        return triples
