"""Sentence embeddings from an ONNX model, which needs no PyTorch."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.errors import InputError, NotInstalled
from accom_bayes.features.languages import ENGLISH
from accom_bayes.features.tokens import prose, respelt
from accom_bayes.output import PathLike

log = logging.getLogger(__name__)

MODEL = "Xenova/all-MiniLM-L6-v2"
_CHUNK = 128  # tokens: the length that small sentence models are trained on
_TOKENS_AT_ONCE = 2048
# Not the quantised model, whose values for one text depend on the others in its batch.
_FILES = ("tokenizer.json", "onnx/model.onnx")


class Meaning:
    """Each turn's mean token embedding. A long turn is read in chunks, and none of it is cut.

    `model` is a name on the Hugging Face hub, or a folder, with `tokenizer.json` and `model.onnx`.
    """

    kind, measure, private = "vector", "meaning", True

    def __init__(self, model: PathLike = MODEL) -> None:
        self.model = str(model)

    def covers(self, usual: str) -> set[str] | None:
        return {ENGLISH} if self.model == MODEL else None

    @property
    def about(self) -> dict[str, Any]:
        name = Path(self.model).name if Path(self.model).is_dir() else self.model
        return {
            "extractor": "meaning",
            "description": f"its mean token embedding from {name} (hash {self.version}), in chunks "
            f"of up to {_CHUNK} tokens",
            "tokeniser": "default",
        }

    @property
    def version(self) -> str:
        return _loaded(self.model).digest

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        model = _loaded(self.model)
        plain = respelt(prose(pl.Series(values=texts, dtype=pl.String))).to_list()
        by_size: dict[int, list[tuple[int, np.ndarray]]] = {}
        as_text = {"add_special_tokens": False, "encode_special_tokens": True}
        for row, encoded in enumerate(model.tokenizer.encode_batch(plain, **as_text)):
            ids = np.array(encoded.ids, np.int64)
            for chunk in np.array_split(ids, -(-len(ids) // _CHUNK) or 1):
                by_size.setdefault(len(chunk), []).append((row, chunk))
        width = model.embed(np.zeros((1, 0), np.int64)).shape[1]
        total, size = np.zeros((len(plain), width)), np.zeros(len(plain))
        by_size.pop(0, None)  # a turn without words stays at zero
        for length, chunks in by_size.items():  # chunks of one length need no padding
            step = max(_TOKENS_AT_ONCE // length, 1)
            for start in range(0, len(chunks), step):
                rows, batch = zip(*chunks[start : start + step], strict=True)
                np.add.at(total, list(rows), length * model.embed(np.stack(batch)))
                np.add.at(size, list(rows), length)
        return total / np.maximum(size, 1)[:, None]


@dataclass(frozen=True)
class _Model:
    tokenizer: Any
    session: Any
    first_token: bool  # whether it pools by its first token, and not by the mean
    digest: str

    def embed(self, ids: np.ndarray) -> np.ndarray:
        marks = self.tokenizer.encode("").ids  # those that open and close any text
        before, after = (
            np.tile(np.array(m, np.int64), (len(ids), 1)) for m in (marks[:-1], marks[-1:])
        )
        ids = np.hstack([before, ids, after])
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        wanted = {each.name: given[each.name] for each in self.session.get_inputs()}
        found = self.session.run(None, wanted)[0]
        if found.ndim == 2:
            return found
        return found[:, 0] if self.first_token else found.mean(axis=1)


@cache
def _loaded(model: str) -> _Model:
    try:
        import onnxruntime
        from tokenizers import Tokenizer
    except ImportError:
        raise NotInstalled(
            "The measure `meaning` needs more packages. In a checkout, install them with: "
            "pip install '.[meaning]'"
        ) from None
    onnxruntime.disable_telemetry_events()
    folder = Path(model).expanduser() if Path(model).expanduser().is_dir() else _downloaded(model)
    weights = folder / _FILES[1] if (folder / _FILES[1]).is_file() else folder / "model.onnx"
    try:
        editable = Tokenizer.from_file(str(folder / _FILES[0]))
        editable.truncation = editable.padding = None
        tokenizer = editable.compile()
        session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])
    except Exception as error:  # neither library's errors have a base of their own
        raise InputError(
            f"{model} needs a sound tokenizer.json and model.onnx, or onnx/model.onnx ({error})."
        ) from None
    pooling = folder / "1_Pooling/config.json"
    first = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
    with weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    return _Model(tokenizer, session, bool(first), digest)


def _downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        found = [try_to_load_from_cache(name, file) for file in _FILES]
        if not all(isinstance(path, str) for path in found):
            log.info("Downloading %s from the Hugging Face hub, once. No text is sent.", name)
            found = [hf_hub_download(name, file) for file in _FILES]
            with suppress(Exception):  # most models have none
                hf_hub_download(name, "1_Pooling/config.json")
    except Exception:  # the hub's errors have no one base
        raise NotInstalled(
            f"{name} is no folder, and its ONNX model could not be downloaded. Check the name, or "
            f"install it with: hf download {name} {' '.join(_FILES)}"
        ) from None
    return Path(str(found[0])).parent
