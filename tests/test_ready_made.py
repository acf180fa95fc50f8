"""Other people's models and predictions in a study, and a user's own tagger."""

import importlib
import json
from pathlib import Path

import pytest
import torch
from samples import case, found, lessons, tiny_transformer, write, write_brat

from spanlab import Document, SpanlabError, Study, Tagger, score_entities, write_corpus


@pytest.fixture(scope="module")
def plain_model(backbones, tmp_path_factory):
    """As a Hugging Face script saves one, with its tags in another order and letter case."""
    tagger, folder = tiny_transformer(backbones).fit(lessons()), tmp_path_factory.mktemp("plain")
    model, order = tagger.network.module, [3, 0, 4, 2, 1]
    with torch.no_grad():
        for weight in model.classifier.parameters():
            weight.copy_(weight[order])
    model.config.id2label = {n: tagger.tags[old].title() for n, old in enumerate(order)}
    model.save_pretrained(folder)
    tagger._pretrained_tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def flair_file(tmp_path_factory):
    from flair.data import Corpus, Sentence
    from flair.embeddings import OneHotEmbeddings
    from flair.models import SequenceTagger

    sentences = [Sentence(document.text) for document in lessons(20)]
    for sentence in sentences:
        for number, token in enumerate(sentence):
            if label := {"perro": "ANIMAL", "madre": "KIN"}.get(token.text):
                sentence[number : number + 1].add_label("ner", label)
    corpus = Corpus(sentences, [], [], sample_missing_splits=False)
    torch.manual_seed(0)
    embeddings = OneHotEmbeddings.from_corpus(corpus, embedding_length=16)
    labels = corpus.make_label_dictionary("ner", add_unk=False)
    tagger = SequenceTagger(embeddings, labels, "ner", use_rnn=False, use_crf=False, word_dropout=0)
    optimiser = torch.optim.Adam(tagger.parameters(), 0.05)
    for _ in range(25):
        optimiser.zero_grad()
        tagger.forward_loss(sentences)[0].backward()
        optimiser.step()
        for sentence in sentences:
            sentence.clear_embeddings()
    tagger.save(path := tmp_path_factory.mktemp("flair") / "their model.pt")
    return str(path)


@pytest.fixture(scope="module", params=["huggingface", "flair"])
def tagger(request):
    if request.param == "flair":
        own = {"model": request.getfixturevalue("flair_file"), "labels": {"ANIMAL": "PET"}}
    else:
        own = {"model": request.getfixturevalue("plain_model")}
    return Tagger.create(request.param, window=16, overlap=6, **own).fit(lessons())


def test_a_ready_made_model_tags_any_text_at_its_offsets(tagger):
    assert score_entities(lessons(10), tagger.predict(lessons(10))).scores().f1 == 1
    odd = "\ufeff❤\ufe0f 👨\u200d👩 a\u0301\u200b\r\n" + "tiene fiebre y tos.\n" * 300
    texts = [odd + "tos " * count + "con perro y " + "tos " * 20 for count in range(0, 20, 3)]
    for tagged in tagger.predict([Document("d", text) for text in texts]):
        assert [m for m in found(tagged) if m[0].isascii()][-1:] == [("perro", "PET")]
        assert sum(m.start > len(odd) for m in tagged.mentions) == 1
    assert len(tagger.predict([Document("a", ""), Document("b", "x" * 300_000)])) == 2


def test_a_hugging_face_tagger_agrees_with_its_pipeline_and_is_saved_whole(plain_model, tmp_path):
    from transformers import pipeline

    text = "tiene perro y madre con tos"
    tagger = Tagger.create("huggingface", model=plain_model, labels={"Kin": None}).fit(lessons())
    tagger.save(tmp_path / "model")
    (ours,) = Tagger.load(tmp_path / "model").predict([Document("d", text)])[0].mentions
    theirs, _ = pipeline("ner", plain_model, aggregation_strategy="first")(text)
    assert (*ours[:3], ours.confidence) == (6, 11, "PET", pytest.approx(theirs["score"], abs=0.02))


def test_what_does_not_suit_the_corpus_is_refused(backbones, plain_model, tmp_path):
    table = write(tmp_path / "p.tsv", "filename\tlabel\toff0\toff1\nother\tS\t0\t1\n")
    for name, settings, message in [
        ("huggingface", {"model": backbones["wordpiece"]}, "is not a token classifier"),
        ("huggingface", {"model": plain_model}, r"labels are \['Kin', 'Pet'\]"),
        ("flair", {"model": table}, "Cannot load the Flair tagger"),
        ("predictions", {"path": table}, "No predicted document is in the gold"),
    ]:
        with pytest.raises(SpanlabError, match=message):
            Tagger.create(name, **settings).check_on(*[[case("[a](S 1)")]] * 2)


def test_all_three_join_a_run_and_its_analyses(spanlab, tmp_path, plain_model, flair_file):
    write_brat(tmp_path / "mine/train", lessons(30)[:20])
    write_brat(tmp_path / "mine/test", scored := lessons(30)[20:])
    fewer = [d.with_mentions(m for m in d.mentions if m.label == "PET") for d in scored]
    write_corpus(fewer, tmp_path / "spacy.v2.jsonl", "spacy")
    write(tmp_path / "theirs.pt", Path(flair_file).read_bytes())
    spanlab(
        f"run 3 --corpus mine --out out -p systems dictionary --huggingface {plain_model} "
        "--predictions spacy.v2.jsonl --flair theirs.pt -p settings.flair--theirs.labels.ANIMAL PET"
    )
    header, *rows = (tmp_path / "out/tables/mine_levels.md").read_text().splitlines()
    assert header.split(" | ")[2:4] == ["flair--theirs", "predictions--spacy-v2"]
    kept, every = (sum(len(d.mentions) for d in side) for side in (fewer, scored))
    assert rows[-1].count("1.000 [") == 3 and f"{2 * kept / (kept + every):.3f} [" in rows[-1]
    assert "came ready-made from spacy.v2.jsonl" in (tmp_path / "out/report.html").read_text()


def test_a_changed_file_of_predictions_is_read_again(tmp_path, demo, own_cache):
    def recall(documents):
        write_corpus(documents, tmp_path / "p.jsonl", "jsonl")
        study = Study(settings={"predictions": {"path": tmp_path / "p.jsonl"}})
        found = study.tag(["predictions"])["predictions"].predictions
        return score_entities(demo.evaluation, found).scores().recall

    assert recall(demo.evaluation) == 1 > recall(demo.evaluation[1:])


def test_an_installed_tagger_is_found_and_an_edit_outdates_its_results(
    tmp_path, monkeypatch, own_cache
):
    source = (
        "from spanlab import DictionaryTagger\n"
        "class Mine(DictionaryTagger):\n"
        "    name = 'mine'\n"
        "    def _predict(self, documents):\n"
        "        return [d.with_mentions(d.mentions[:{}]) for d in super()._predict(documents)]\n"
    )
    write(tmp_path / "mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    write(tmp_path / "mine-1.dist-info/entry_points.txt", "[spanlab.taggers]\nmine = my_own:Mine\n")
    monkeypatch.setattr(Tagger, "registry", dict(Tagger.registry))
    for count in (1, 22):
        write(tmp_path / "my_own.py", source.format(count))
        monkeypatch.syspath_prepend(tmp_path)
        importlib.reload(importlib.import_module("my_own"))
        result = Study().tag(["mine"])["mine"]
        assert result.origin == "computed"
        assert (max(map(len, result.predictions.values())) == 1) == (count == 1)


def test_a_model_folder_cannot_ask_for_a_flair_file(tmp_path, flair_file, monkeypatch):
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was opened"))
    manifest = {"format": "spanlab-component", "version": 3, "tagger": "flair", "files": []}
    write(tmp_path / "spanlab.json", json.dumps(manifest | {"settings": {"model": flair_file}}))
    with pytest.raises(SpanlabError, match="never saves a flair tagger"):
        Tagger.load(tmp_path)
