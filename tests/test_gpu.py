"""What only a GPU can show. These need no network or papermill; `.ci/gpu` runs them."""

import pytest
import torch
from loky import ProcessPoolExecutor
from samples import TINY_BILSTM, case, lessons, tagged_by

from spanlab import Tagger, TransformerTagger, score_entities
from spanlab.bench.encoders import random_encoder
from spanlab.machine import environment

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return random_encoder("base", [d.text for d in lessons()], tmp_path_factory.mktemp("base"))


def spans(documents):
    return [[mention[:3] for mention in document.mentions] for document in documents]


@pytest.mark.parametrize("frozen", [True, False])
def test_it_learns_on_the_gpu_and_tags_alike_on_a_cpu(backbone, frozen, tmp_path, monkeypatch):
    tagger = TransformerTagger(backbone=backbone, freeze_embeddings=frozen).fit(lessons(300))
    found = tagger.predict(lessons(20))
    assert tagger.network.device.type == "cuda"
    assert score_entities(lessons(20), found).scores().f1 > 0.95
    tagger.save(tmp_path / "model")
    monkeypatch.setattr("spanlab.pretraining.pretrained.best_device", lambda: torch.device("cpu"))
    assert spans(Tagger.load(tmp_path / "model", exact=True).predict(lessons(20))) == spans(found)


def test_a_batch_too_large_for_the_memory_is_taken_in_passes(backbone, capsys):
    documents = [case("tiene [perro](PET 1) y tos " * 60, f"d{i}") for i in range(256)]
    tagger = TransformerTagger(backbone=backbone, batch_size=256, epochs=2, tuning_share=0)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(1.0, 5 * 2**30 / torch.cuda.mem_get_info()[1]))
    try:
        tagger.fit(documents)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Out of memory: going on in passes" in capsys.readouterr().err
    assert len(tagger.history) == 2


def learns_and_tags_alike_without_a_gpu(tagger, unlabelled, folder):
    found = tagger.fit(lessons(), (), unlabelled).predict(lessons(20))
    assert score_entities(lessons(20), found).scores().f1 > 0.95
    tagger.save(folder)
    assert spans(Tagger.load(folder).predict(lessons(20))) == spans(found)
    with environment({"CUDA_VISIBLE_DEVICES": ""}), ProcessPoolExecutor(1) as without_gpu:
        elsewhere = without_gpu.submit(tagged_by, folder, lessons(20)).result()
    assert spans(elsewhere) == spans(found)


@pytest.mark.parametrize("name", ["best", "fast"])
def test_the_recommended_taggers_learn_on_the_gpu_and_tag_alike_on_a_cpu(name, backbone, tmp_path):
    tagger = Tagger.create(name, backbone=backbone, fasttext=False, networks=2, epochs=2)
    learns_and_tags_alike_without_a_gpu(tagger, ["tiene hurón y perro con tos."], tmp_path / name)


@pytest.mark.parametrize("crf", [True, False])
def test_the_bilstm_crf_learns_on_the_gpu_and_tags_alike_on_a_cpu(crf, tmp_path):
    pytest.importorskip("flair")
    quick = {"learning_rate": 0.01, "dropout": 0.1, "epochs": 8, "fasttext_epochs": 10}
    tagger = Tagger.create("bilstm-crf", crf=crf, **TINY_BILSTM | quick)
    learns_and_tags_alike_without_a_gpu(tagger, [d.text for d in lessons()], tmp_path / "model")
    assert tagger.network.device.type == "cuda"
