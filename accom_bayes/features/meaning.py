"""Sentence embeddings from an ONNX model, which needs no PyTorch."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.errors import InputError, NotInstalled
from accom_bayes.features.languages import ENGLISH
from accom_bayes.features.lexicon import A_FOLDER
from accom_bayes.features.tokens import prose, respelt
from accom_bayes.output import PathLike

log = logging.getLogger(__name__)

MODEL = "Xenova/all-MiniLM-L6-v2"
_CHUNK = 128  # tokens: the length that small sentence models are trained on
_TOKENS_AT_ONCE = 2048
# Not the quantised model, whose values for one text depend on the others in its batch.
_FILES = ("tokenizer.json", "onnx/model.onnx")
# Where sentence-transformers says what is done with the tokens' embeddings. Many models have none.
_POOLING, _MODULES = "1_Pooling/config.json", "modules.json"
_POOLINGS = {
    "mean": "mean token embedding",
    "cls": "first token's embedding",
    "lasttoken": "last token's embedding",
}
_OWN_POOLING = "own"  # the ONNX graph already gives one vector a text
# Before sentence-transformers 5.4, each pooling had a boolean key, `pooling_mode_` and this.
_OLD_NAMES = {"mean_tokens": "mean", "cls_token": "cls"}
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")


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
        model = _loaded(self.model)
        what = _POOLINGS.get(model.pooling, "embedding")
        return {
            "extractor": "meaning",
            "description": f"its {what} from {name} (hash {model.weights_hash}), in chunks of up "
            f"to {_CHUNK} tokens",
            "tokeniser": "default",
        }

    @property
    def version(self) -> str:
        """All that the embeddings depend on, for the cache's key."""
        model = _loaded(self.model)
        return f"{model.weights_hash} {model.tokenizer_hash} {model.pooling}"

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        model = _loaded(self.model)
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


@dataclass(frozen=True)
class _Model:
    tokenizer: Any
    session: Any
    pooling: str
    weights_hash: str
    tokenizer_hash: str

    @cached_property
    def marks(self) -> tuple[list[int], list[int]]:
        """The tokens that open any text, and those that close it. A model may lack either."""
        marked = list(self.tokenizer.encode("a").ids)
        bare = list(self.tokenizer.encode("a", add_special_tokens=False).ids)
        start = marked.index(bare[0])
        return marked[:start], marked[start + len(bare) :]

    def embed(self, ids: np.ndarray) -> np.ndarray:
        before, after = (np.tile(np.array(m, np.int64), (len(ids), 1)) for m in self.marks)
        ids = np.hstack([before, ids, after])
        positions = np.tile(np.arange(ids.shape[1], dtype=np.int64), (len(ids), 1))
        given = dict(zip(_INPUTS, (ids, np.ones_like(ids), 0 * ids, positions), strict=True))
        wanted = {each.name: given[each.name] for each in self.session.get_inputs()}
        found = self.session.run(None, wanted)[0]
        if found.ndim == 2:
            return found
        if self.pooling == "cls":
            return found[:, 0]
        if self.pooling == "lasttoken":
            return found[:, -1]
        return found.mean(axis=1)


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
    if unknown := [each.name for each in session.get_inputs() if each.name not in _INPUTS]:
        raise InputError(
            f"{model} takes the input `{unknown[0]}`, which we cannot give. Export it to ONNX for "
            "the task feature-extraction, or name another model with --embedding."
        )
    pools_itself = len(session.get_outputs()[0].shape) == 2
    pooling = _OWN_POOLING if pools_itself else _pooling(folder, model)
    # A large model keeps its weights beside the graph, as in `model.onnx_data`.
    weights_hash = _hash(sorted(weights.parent.glob(f"{weights.name}*")))
    return _Model(tokenizer, session, pooling, weights_hash, _hash([folder / _FILES[0]]))


def _hash(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()[:12]


def _pooling(folder: Path, model: str) -> str:
    """The one that the model's files name, or the mean if they name none."""
    try:
        modes = _modes(_settings(folder / _POOLING, {}))
        steps = [module["type"].rpartition(".")[2] for module in _settings(folder / _MODULES, [])]
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise InputError(
            f"{model} needs a sound {_POOLING} and {_MODULES}, if it has them ({error})."
        ) from None
    advice = "Name another model with --embedding."
    if len(modes) > 1 or modes[0] not in _POOLINGS:
        raise InputError(
            f"{model} has the pooling `{' + '.join(modes)}`, and only these are implemented: "
            f"{', '.join(_POOLINGS)}. {advice}"
        )
    if further := [step for step in steps if step not in ("Transformer", "Pooling", "Normalize")]:
        raise InputError(
            f"{model} has a `{further[0]}` step besides its pooling, which is not implemented. "
            f"{advice}"
        )
    return modes[0]


def _settings(path: Path, absent: Any) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else absent


def _modes(config: dict[str, Any]) -> list[str]:
    if named := config.get("pooling_mode"):
        return [str(mode) for mode in named] if isinstance(named, list) else [str(named)]
    prefix = "pooling_mode_"
    keys = [key.removeprefix(prefix) for key, on in config.items() if on and key.startswith(prefix)]
    return [_OLD_NAMES.get(key, key) for key in keys] or ["mean"]


def _downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        found = [try_to_load_from_cache(name, file) for file in _FILES]
        if not all(isinstance(path, str) for path in found):
            log.info("Downloading %s from the Hugging Face hub, once. No text is sent.", name)
            found = [hf_hub_download(name, file) for file in _FILES]
    except Exception:  # the hub's errors have no one base
        raise NotInstalled(
            f"{name} is no folder, and its ONNX model could not be downloaded. Check the name, or "
            f"install it with: hf download {name} {' '.join(_FILES)}"
        ) from None
    folder = Path(str(found[0])).parent
    if name == MODEL:  # known to take the mean
        return folder
    for file in (_POOLING, _MODULES):
        try:
            # The hub's cache also remembers that a file does not exist.
            if try_to_load_from_cache(name, file, revision=folder.name) is None:
                hf_hub_download(name, file, revision=folder.name)
        except RemoteEntryNotFoundError:
            continue
        except Exception:
            raise NotInstalled(
                f"The hub could not be asked for {name}'s {file}, on which its pooling depends. "
                f"Connect once, or use the files as they are with --embedding {folder}"
            ) from None
    return folder
