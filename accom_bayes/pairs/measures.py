"""Similarity between the features of two turns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from accom_bayes.errors import InputError
from accom_bayes.features import Features

# Style matching is defined on percentages, with this added to keep 0/0 away.
_LSM_GUARD = 0.0001 / 100
_CHUNK = 200_000
LENGTH = "length"


@dataclass(frozen=True)
class Measure:
    """`compare` takes two arrays of turns by features and returns one number a row."""

    name: str
    values: Any
    compare: Callable[[Any, Any], np.ndarray]

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Similarity of the turns in rows `left` to those in rows `right`, which broadcast."""
        left, right = np.broadcast_arrays(left, right)
        a, b = left.ravel(), right.ravel()
        out = np.empty(a.size)
        for start in range(0, a.size, _CHUNK):
            part = slice(start, start + _CHUNK)
            out[part] = self.compare(self.values[a[part]], self.values[b[part]])
        return out.reshape(left.shape)

    def crossed(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For (block, n) rows, the (block, n, n) similarities of each left to each right."""
        if self.compare is _dot:
            return self.values[left] @ self.values[right].transpose(0, 2, 1)
        return self(left[:, :, None], right[:, None, :])


def unit_vectors(features: Features) -> np.ndarray:
    """Rates scaled to length 1. A turn with no function word stays zero: its cosine is 0."""
    values = features.rates
    norm = np.sqrt(np.einsum("ij,ij->i", values, values))
    return values / np.where(norm > 0, norm, 1)[:, None]


def measures(names: str | Sequence[str] | None, features: Features) -> list[Measure]:
    """The measures that `names` asks for. `categories` stands for every category."""
    asked = [names] if isinstance(names, str) else list(names or [])
    if features.kind == "set" and asked != [LENGTH]:
        if set(asked) - {"syntax", "jaccard"}:
            raise InputError("Sets of patterns are compared by `syntax` or `jaccard` alone.")
        return [Measure(asked[0] if asked else "jaccard", features.values, _jaccard)]
    expanded = [
        n for a in asked or ["cosine"] for n in (features.names if a == "categories" else [a])
    ]
    return [_dense(name, features) for name in dict.fromkeys(expanded)]


def _dense(name: str, features: Features) -> Measure:
    if name in features.names:
        alone = replace(features, values=features.values[:, [features.names.index(name)]])
        return Measure(name, alone.rates[:, 0], lambda a, b: 1 - np.abs(a - b))
    if name == "cosine":
        return Measure(name, unit_vectors(features), _dot)
    if name == "lsm":
        return Measure(name, features.rates, _style_matching)
    if name == LENGTH:
        return Measure(name, features.tokens[:, None].astype(float), _style_matching)
    raise InputError(
        f"Unknown measure {name!r}. Use cosine, lsm, syntax, length, categories, or one of: "
        f"{', '.join(features.names)}."
    )


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def _style_matching(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (1 - np.abs(a - b) / (np.abs(a) + np.abs(b) + _LSM_GUARD)).mean(axis=1)


def _jaccard(a: Any, b: Any) -> np.ndarray:
    shared = np.diff(a.multiply(b).tocsr().indptr)
    return shared / np.maximum(np.diff(a.indptr) + np.diff(b.indptr) - shared, 1)
