"""Which of two equivalent forms a turn chooses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from accom_bayes.corpus.files import on_disk
from accom_bayes.errors import InputError
from accom_bayes.features import shards
from accom_bayes.features.lexicon import Lexicon
from accom_bayes.features.matcher import matcher_for
from accom_bayes.features.protocol import Arrays
from accom_bayes.features.reader import Reader, uncopied
from accom_bayes.output import PathLike

_BUILT_IN = Path(__file__).with_name("lexicons") / "forms.txt"


class Forms:
    """From a file of lines such as `kid, kids | child, children`. `#` starts a comment."""

    def __init__(self, path: PathLike | None = None) -> None:
        file = on_disk(Path(_BUILT_IN if path is None else path).expanduser())
        terms: dict[str, list[str]] = {}
        self.names: list[str] = []
        for number, line in enumerate(replace(file, conversations=False).lines(), 1):
            if not (line := line.partition("#")[0].strip().lower()):
                continue
            sides = [[t.strip() for t in side.split(",") if t.strip()] for side in line.split("|")]
            if len(sides) != 2 or not all(sides):
                raise InputError(f"{file.name}, line {number}: write two forms, as in: kid | child")
            for side in sides:
                if twice := set(side).intersection(t for each in terms.values() for t in each):
                    raise InputError(f"{file.name}, line {number}: {min(twice)!r} is listed twice.")
                terms[str(len(terms))] = side
            self.names.append(" / ".join(side[0] for side in sides))
        self.lexicon = Lexicon(terms, Path(file.name).stem)

    def choices(self, reader: Reader) -> np.ndarray:
        """(turn, first or last, set) choice in a turn: 1, 2, or 0 for none. Copied runs are out."""
        job = shards.Job("Finding forms", self._choices, None, "threads", shards.SHARD_BYTES, True)
        return shards.joined(reader.run(job))["choices"]

    def _choices(self, texts: pl.Series, partner: np.ndarray) -> Arrays:
        words, kept = uncopied(texts, partner, "default")
        matcher = matcher_for(self.lexicon, "default")
        vocabulary = matcher.vocabulary(words)
        terms = matcher.match(words, vocabulary.codes(words) * kept, vocabulary)
        at = np.flatnonzero(terms >= 0)
        which, form = np.divmod(matcher.categories.argmax(axis=1)[terms[at]], 2)
        found = np.zeros((len(texts), 2, len(self.names)), np.int8)
        key = words.text[at] * len(self.names) + which
        for end, order in enumerate((np.arange(len(at)), np.arange(len(at))[::-1])):
            one = order[np.unique(key[order], return_index=True)[1]]
            found[words.text[at[one]], end, which[one]] = form[one] + 1
        return {"choices": found}
