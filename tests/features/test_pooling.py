"""An embedding is pooled as its model says. The stand-in model embeds a token as its id."""

import json
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from accom_bayes.errors import InputError, NotInstalled
from accom_bayes.features.meaning import Meaning

onnxruntime = pytest.importorskip("onnxruntime")
hub = pytest.importorskip("huggingface_hub")
pytest.importorskip("tokenizers")

IDS = {"[UNK]": 0, "a": 1, "b": 2, "[CLS]": 10, "[SEP]": 27}
OLD = ["cls_token", "mean_tokens", "max_tokens", "lasttoken"]


class Session:
    def __init__(self, *_, **__):
        pass

    def get_inputs(self):
        return [SimpleNamespace(name="input_ids")]

    def get_outputs(self):
        return [SimpleNamespace(shape=["batch", "tokens", 1])]

    def run(self, _, inputs):
        return [inputs["input_ids"][:, :, None].astype(float)]


def tokenizer(template):
    single = [
        {"Sequence": {"id": "A", "type_id": 0}}
        if piece == "TEXT"
        else {"SpecialToken": {"id": piece, "type_id": 0}}
        for piece in template.split()
    ]
    marks = {m: {"id": m, "ids": [IDS[m]], "tokens": [m]} for m in ("[CLS]", "[SEP]")}
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}]
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": pair,
            "special_tokens": marks,
        },
        "model": {"type": "WordLevel", "vocab": IDS, "unk_token": "[UNK]"},
    }


@pytest.fixture
def model(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)

    def folder(pooling=None, template="[CLS] TEXT [SEP]"):
        path = tmp_path_factory.mktemp("model")
        (path / "model.onnx").write_bytes(b"the same weights")
        (path / "tokenizer.json").write_text(json.dumps(tokenizer(template)))
        if pooling is not None:
            (path / "1_Pooling").mkdir()
            (path / "1_Pooling/config.json").write_text(json.dumps(pooling))
        return path

    return folder


def old(*chosen):
    return {f"pooling_mode_{name}": name in chosen for name in OLD}


@pytest.mark.parametrize(
    ("pooling", "expected", "described"),
    [
        (None, 10.25, "mean token"),
        (old("mean_tokens"), 10.25, "mean token"),
        ({"pooling_mode": "mean"}, 10.25, "mean token"),
        (old("cls_token"), 10, "first token"),
        ({"pooling_mode": "cls"}, 10, "first token"),
        ({"pooling_mode": ["cls"]}, 10, "first token"),
        (old("lasttoken"), 27, "last token"),
        ({"pooling_mode": "lasttoken"}, 27, "last token"),
    ],
)
def test_both_styles_of_config_are_followed(model, pooling, expected, described):
    meaning = Meaning(model(pooling))
    np.testing.assert_array_equal(meaning(["b b"]), [[expected]])
    assert described in meaning.about["description"]


def test_the_record_does_not_name_a_models_folder(model):
    folder = model()
    assert folder.name not in str(Meaning(folder).about)


@pytest.mark.parametrize(
    ("template", "first", "last"), [("[CLS] TEXT", 10, 2), ("TEXT [SEP]", 1, 27), ("TEXT", 1, 2)]
)
def test_a_model_may_lack_an_opening_or_a_closing_token(model, template, first, last):
    for mode, expected in (("cls", first), ("lasttoken", last)):
        assert Meaning(model({"pooling_mode": mode}, template))(["a b"]).item() == expected


def test_the_caches_key_has_the_pooling_and_the_tokeniser(model):
    folders = [model({"pooling_mode": mode}) for mode in ("mean", "cls", "lasttoken")]
    folders.append(model({"pooling_mode": "mean"}, "TEXT"))
    assert len({Meaning(folder).version for folder in folders}) == 4


@pytest.mark.parametrize(
    ("pooling", "cause"),
    [
        ({"pooling_mode": "max"}, "pooling `max`"),
        ({"pooling_mode": ["cls", "mean"]}, "pooling `cls . mean`"),
        (old("max_tokens"), "pooling `max_tokens`"),
        (old("cls_token", "mean_tokens"), "pooling `cls . mean`"),
        (["mean"], "needs a sound 1_Pooling"),
    ],
)
def test_another_pooling_is_refused(model, pooling, cause):
    with pytest.raises(InputError, match=cause):
        Meaning(model(pooling))(["a"])


def test_a_further_layer_is_refused(model):
    folder = model(old("cls_token"))
    steps = [{"type": f"sentence_transformers.models.{name}"} for name in ("Pooling", "Dense")]
    (folder / "modules.json").write_text(json.dumps(steps))
    with pytest.raises(InputError, match="`Dense` step"):
        Meaning(folder)(["a"])


def test_a_pooling_that_cannot_be_fetched_is_not_taken_for_the_mean(model, monkeypatch):
    folder = model()

    def cached(_, file, **__):
        return str(folder / file) if file.endswith(("tokenizer.json", ".onnx")) else None

    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(hub, "try_to_load_from_cache", cached)
    monkeypatch.setattr(hub, "hf_hub_download", offline)
    with pytest.raises(NotInstalled, match="its pooling depends"):
        Meaning("someone/model")(["a"])

    def absent(*_, **__):
        raise hub.errors.RemoteEntryNotFoundError("no such file", response=MagicMock())

    monkeypatch.setattr(hub, "hf_hub_download", absent)
    assert Meaning("someone/model")(["b b"]).item() == 10.25
