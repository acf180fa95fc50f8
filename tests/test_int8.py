"""Tagging in 8 bits and with early exits, against Transformers' own forward pass."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from samples import case, lessons, tiny_transformer, write

from spanlab import System, Tagger, score_entities
from spanlab.taggers import int8
from spanlab.taggers.architectures import FAMILIES
from spanlab.taggers.exits import Exits
from spanlab.text.framing import Framing

FRAMING = Framing(np.array([0]), np.array([2]), 1)
SEQUENCES = [np.random.default_rng(n).integers(3, 50, n) for n in (1, 40, 7, 8, 23)]


def random_model(family):
    torch.manual_seed(0)
    shape = {"vocab_size": 50, "hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4}
    wide = "hidden_dim" if family == "distilbert" else "intermediate_size"
    config = transformers.AutoConfig.for_model(
        family, **shape, **{wide: 128}, pad_token_id=1, num_labels=5, initializer_range=0.1
    )
    model = transformers.AutoModelForTokenClassification.from_config(config).eval()
    for weight in model.parameters():
        if weight.ndim == 1:  # biases and norms start at 0 and 1, which would hide a mix-up
            weight.data += 0.2 * torch.randn_like(weight)
    return model


def engine(model, exits=None):
    tensors = {name: value.numpy() for name, value in model.state_dict().items()}
    return int8.Int8Encoder(model.config.to_dict(), tensors, exits or {}, FRAMING)


@pytest.mark.parametrize("steps", [None, 63], ids=["this processor", "without VNNI"])
@pytest.mark.parametrize("family", FAMILIES)
def test_8_bits_give_the_models_probabilities_whatever_shares_the_batch(family, steps, monkeypatch):
    if steps:
        monkeypatch.setattr(int8, "_weight_steps", lambda: steps)
    model = random_model(family)
    ours = engine(model)
    for pieces, rows in zip(SEQUENCES, ours.infer(SEQUENCES), strict=True):
        theirs = model(torch.tensor([[0, *pieces, 2]])).logits[0, 1:-1].softmax(dim=1).detach()
        np.testing.assert_allclose(rows, theirs, atol=0.03)
        np.testing.assert_allclose(rows, ours.infer([pieces])[0], atol=0.005)


def test_the_original_berts_names_for_its_norms_are_read():
    model = random_model("bert")
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value.numpy()
        for name, value in model.state_dict().items()
    }
    ours = int8.Int8Encoder(model.config.to_dict(), renamed, {}, FRAMING)
    np.testing.assert_array_equal(ours.infer(SEQUENCES)[1], engine(model).infer(SEQUENCES)[1])


def test_a_window_leaves_at_an_exit_only_if_no_piece_passes_its_threshold():
    model, exits = random_model("bert"), Exits(3, 64)
    highest = []
    for pieces in SEQUENCES:
        states = model(torch.tensor([[0, *pieces, 2]]), output_hidden_states=True).hidden_states
        highest.append(exits(states)[0, 1:-1, 1].max().item())
    ordered = np.sort(highest)
    threshold = ordered[np.diff(ordered).argmax()] + np.diff(ordered).max() / 2
    tensors = {name: value.numpy() for name, value in exits.state_dict().items()}
    tensors["2.threshold"] = np.float32([threshold])
    outputs = zip(
        engine(model, tensors).infer(SEQUENCES), engine(model).infer(SEQUENCES), strict=True
    )
    for (rows, whole), logit in zip(outputs, highest, strict=True):
        expected = whole if logit > threshold else np.eye(5)[[0] * len(whole)]
        np.testing.assert_allclose(rows, expected, atol=1e-6)


def test_thresholds_stay_under_the_weakest_mention_and_need_enough_of_them():
    def window(outside, *logits):
        return np.float32([[1, 0, -20, -20], [outside, 1 - outside, *logits]])

    found = [window(0.1, 5, 5)] * 19 + [window(0.1, -6, 0)]
    tensors = Exits(3, 4).calibrated([*found, window(0.9, -15, -15)])
    assert tensors["1.threshold"] == pytest.approx(-6 - np.log(3))
    assert tensors["2.threshold"] == pytest.approx(np.log(0.02 / 0.98))
    assert Exits(3, 4).calibrated(found[1:]) == {}


@pytest.fixture(scope="module")
def saved(backbones, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8") / "model"
    plain = [case("tiene fiebre y tos con dolor.", f"plain{i}") for i in range(100)]
    System(tiny_transformer(backbones, tuning_share=0.3, epochs=4).fit(lessons() + plain)).save(
        folder
    )
    return folder


def test_a_trained_model_has_exits_and_finds_the_same_in_every_way(saved):
    assert (saved / "tagger/exits.safetensors").is_file()
    for options in ({}, {"exact": True}, {"only_predict": True}):
        found = Tagger.load(saved / "tagger", **options).predict(lessons(20))
        assert score_entities(lessons(20), found).scores().f1 == 1


def test_another_architecture_runs_in_torch(backbones, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbones["wordpiece"])
    shape = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    }
    torch.manual_seed(0)
    model = transformers.ElectraModel(
        transformers.ElectraConfig(vocab_size=len(tokenizer), embedding_size=16, **shape)
    )
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "electra")
    tiny_transformer({"wordpiece": tmp_path / "electra"}).fit(lessons()).save(tmp_path / "model")
    found = Tagger.load(tmp_path / "model", only_predict=True).predict(lessons(5))
    assert score_entities(lessons(5), found).scores().f1 > 0.9


@pytest.mark.skipif(not torch.__version__.endswith("+cpu"), reason="torch must look for a GPU")
def test_the_command_loads_no_torch_and_onnx_runtime_keeps_no_telemetry(saved, tmp_path):
    write(tmp_path / "a.txt", "tiene fiebre y perro con tos")
    script = (
        "import sys; from spanlab.cli import main;"
        f"main(['tag', r'{saved}', 'a.txt', '--out', 'a.tsv']);"
        "assert 'onnxruntime' in sys.modules and not {'torch', 'transformers'} & set(sys.modules)"
    )
    home = tmp_path / "home"
    home.mkdir()
    variables = {n: v for n, v in os.environ.items() if n != "ORT_DISABLE_TELEMETRY"}
    variables |= {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=variables, check=True)
    assert (tmp_path / "a.tsv").read_text().endswith("PET\t15\t20\tperro\n")
    assert not list(home.iterdir())  # with telemetry on, it would hold a device id and events
