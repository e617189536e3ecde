"""The meaning of each turn, as a sentence embedding."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.features.embedding_model import MODEL, POOLINGS, load_model
from accom_bayes.features.languages import ENGLISH
from accom_bayes.features.lexicon import A_FOLDER
from accom_bayes.features.tokens import prose, respelt
from accom_bayes.output import PathLike

_CHUNK = 128  # tokens: the length that small sentence models are trained on
_TOKENS_AT_ONCE = 2048


class Meaning:
    """Each turn's embedding, pooled as the model says. A long turn is read whole, in chunks.

    `model` is a name on the Hugging Face hub, or a folder, with `tokenizer.json` and `model.onnx`.
    """

    kind, measure, private = "vector", "meaning", True

    def __init__(self, model: PathLike = MODEL) -> None:
        self.model = str(model)

    def covers(self, usual: str) -> set[str] | None:
        return {ENGLISH} if self.model == MODEL else None

    @property
    def about(self) -> dict[str, Any]:
        name = A_FOLDER if Path(self.model).is_dir() else self.model
        model = load_model(self.model)
        what = POOLINGS.get(model.pooling, "embedding")
        return {
            "extractor": "meaning",
            "description": f"its {what} from {name} (hash {model.weights_hash}), in chunks of up "
            f"to {_CHUNK} tokens",
            "tokeniser": "default",
        }

    @property
    def version(self) -> str:
        """All that the embeddings depend on, for the cache's key."""
        model = load_model(self.model)
        return f"{model.weights_hash} {model.tokenizer_hash} {model.pooling}"

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(text, dimension): the mean of its chunks' embeddings, weighted by their tokens."""
        model = load_model(self.model)
        plain = respelt(prose(pl.Series(values=texts, dtype=pl.String))).to_list()
        by_size: dict[int, list[tuple[int, np.ndarray]]] = {}
        as_text = {"add_special_tokens": False, "encode_special_tokens": True}
        for row, encoded in enumerate(model.tokenizer.encode_batch(plain, **as_text)):
            ids = np.array(encoded.ids, np.int64)
            for chunk in np.array_split(ids, -(-len(ids) // _CHUNK) or 1):
                by_size.setdefault(len(chunk), []).append((row, chunk))
        width = model.embed(np.zeros((1, 1), np.int64)).shape[1]
        total, size = np.zeros((len(plain), width)), np.zeros(len(plain))
        by_size.pop(0, None)  # a turn without words stays at zero
        for length, chunks in by_size.items():  # chunks of one length need no padding
            step = max(_TOKENS_AT_ONCE // length, 1)
            for start in range(0, len(chunks), step):
                rows, batch = zip(*chunks[start : start + step], strict=True)
                np.add.at(total, list(rows), length * model.embed(np.stack(batch)))
                np.add.at(size, list(rows), length)
        return total / np.maximum(size, 1)[:, None]
