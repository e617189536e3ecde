"""A user's function of two lists of texts, asked about each distinct pair of texts once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from accom_bayes.corpus import Corpus
from accom_bayes.corpus.store import digests
from accom_bayes.errors import InputError
from accom_bayes.features.protocol import TEXTS
from accom_bayes.features.reader import Reader

BATCH = 1000  # pairs in one call
_TEXTS_AT_ONCE = 20_000


@dataclass(frozen=True)
class TextPairs:
    """An extractor whose one feature is a number for each distinct text."""

    function: Callable[[list[str], list[str]], Any]
    name: str
    kind: ClassVar[str] = TEXTS

    @property
    def about(self) -> dict[str, str]:
        return {"extractor": "text_pairs", "function": self.name}

    def read(self, reader: Reader, usable: np.ndarray) -> dict[str, Any]:
        """Texts are numbered in the order of their hashes, which owes nothing to the file's."""
        corpus, rows = reader.corpus, np.arange(len(usable))
        parts = np.array_split(rows, len(rows) // _TEXTS_AT_ONCE + 1)
        hashes = np.concatenate([digests(corpus.texts(part)) for part in parts])
        _, first_turn, number = np.unique(hashes, return_index=True, return_inverse=True)
        return {"values": number[:, None], "compare": _Remembered(self, corpus, first_turn)}

    def __call__(self, replies: list[str], others: list[str]) -> np.ndarray:
        """The function's (pair,) result, checked."""
        who = f"Your measure `{self.name}`"
        try:
            result = self.function(replies, others)
        except Exception as error:
            failure = InputError(
                f"{who} raised {type(error).__name__} when given two lists of {len(replies):,} "
                "texts. It must return a number for each pair."
            )
            failure.add_note(str(error))  # not in the message, which a report may save
            raise failure from error
        try:
            values = np.asarray(result if hasattr(result, "shape") else list(result), dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{who} must return a list with a number for each pair.") from None
        if values.shape != (len(replies),):
            raise InputError(
                f"{who} gave shape {values.shape} for {len(replies):,} pairs of texts. It must "
                "return one number for each pair."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{who} gave a missing or infinite value. Give a number instead.")
        return values


class _Remembered:
    """Similarities of texts, by their numbers. `turn` is the (text,) row of a turn that has it."""

    def __init__(self, pairs: TextPairs, corpus: Corpus, turn: np.ndarray) -> None:
        self._pairs, self._corpus, self._turn = pairs, corpus, turn
        self._known: dict[int, float] = {}

    def __call__(self, replies: np.ndarray, others: np.ndarray) -> np.ndarray:
        keys = (replies * len(self._turn) + others).tolist()
        new = [key for key in dict.fromkeys(keys) if key not in self._known]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            left, right = (
                self._corpus.texts(self._turn[numbers]).to_list()
                for numbers in np.divmod(batch, len(self._turn))
            )
            self._known.update(zip(batch, self._pairs(left, right).tolist(), strict=True))
        return np.array([self._known[key] for key in keys])
