"""Loading and running an ONNX model of sentence embeddings, which needs no PyTorch."""

import json
import logging
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from accom_bayes.errors import InputError, NotInstalled
from accom_bayes.features.cache import hash_of_files

log = logging.getLogger(__name__)

MODEL = "Xenova/all-MiniLM-L6-v2"
# Not the quantised model, whose values for one text depend on the others in its batch.
_FILES = ("tokenizer.json", "onnx/model.onnx")
# Where sentence-transformers says what is done with the tokens' embeddings. Many models have none.
_POOLING, _MODULES = "1_Pooling/config.json", "modules.json"
POOLINGS = {
    "mean": "mean token embedding",
    "cls": "first token's embedding",
    "lasttoken": "last token's embedding",
}
_OWN_POOLING = "own"  # the ONNX graph already gives one vector a text
# Before sentence-transformers 5.4, each pooling had a boolean key, `pooling_mode_` and this.
_OLD_NAMES = {"mean_tokens": "mean", "cls_token": "cls"}
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")


@dataclass(frozen=True)
class EmbeddingModel:
    """A tokenizer and an ONNX session, with how tokens' embeddings are pooled into one."""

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
        """(text, dimension) embeddings, from (text, token) ids without the special tokens."""
        before, after = (np.tile(np.array(m, np.int64), (len(ids), 1)) for m in self.marks)
        ids = np.hstack([before, ids, after])
        positions = np.tile(np.arange(ids.shape[1], dtype=np.int64), (len(ids), 1))
        given = dict(zip(_INPUTS, (ids, np.ones_like(ids), 0 * ids, positions), strict=True))
        wanted = {each.name: given[each.name] for each in self.session.get_inputs()}
        embedded = self.session.run(None, wanted)[0]
        if embedded.ndim == 2:
            return embedded
        if self.pooling == "cls":
            return embedded[:, 0]
        if self.pooling == "lasttoken":
            return embedded[:, -1]
        return embedded.mean(axis=1)


@cache
def load_model(model: str) -> EmbeddingModel:
    """From a folder, or by its name on the Hugging Face hub."""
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
    weights_hash = hash_of_files(sorted(weights.parent.glob(f"{weights.name}*")))[:12]
    tokenizer_hash = hash_of_files([folder / _FILES[0]])[:12]
    return EmbeddingModel(tokenizer, session, pooling, weights_hash, tokenizer_hash)


def _pooling(folder: Path, model: str) -> str:
    """The pooling that the model's files name, or the mean if they name none."""
    try:
        modes = _modes(_settings(folder / _POOLING, {}))
        steps = [module["type"].rpartition(".")[2] for module in _settings(folder / _MODULES, [])]
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise InputError(
            f"{model} needs a sound {_POOLING} and {_MODULES}, if it has them ({error})."
        ) from None
    advice = "Name another model with --embedding."
    if len(modes) > 1 or modes[0] not in POOLINGS:
        raise InputError(
            f"{model} has the pooling `{' + '.join(modes)}`, and only these are implemented: "
            f"{', '.join(POOLINGS)}. {advice}"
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
    """The model's folder in the hub's cache, after fetching any file that is missing."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        paths = [try_to_load_from_cache(name, file) for file in _FILES]
        if not all(isinstance(path, str) for path in paths):
            log.info("Downloading %s from the Hugging Face hub, once. No text is sent.", name)
            paths = [hf_hub_download(name, file) for file in _FILES]
    except Exception:  # the hub's errors have no one base
        raise NotInstalled(
            f"{name} is no folder, and its ONNX model could not be downloaded. Check the name, or "
            f"install it with: hf download {name} {' '.join(_FILES)}"
        ) from None
    folder = Path(str(paths[0])).parent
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
