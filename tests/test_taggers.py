"""Every tagger through the one interface, then what is particular to each."""

import shutil

import numpy as np
import pytest
import torch
from samples import TINY_BILSTM, TINY_TRANSFORMER, case, found, lessons

from spanlab import Document, Entry, SpanlabError, Tagger, score_entities
from spanlab.devices import best_device
from spanlab.documents import entries
from spanlab.scoring.tokens import tally_confusions

QUICK_LEARNER = {"learning_rate": 0.01, "dropout": 0, "epochs": 4, "fasttext_epochs": 10}
KINDS = ["dictionary", "bilstm-crf", "wordpiece", "byte-level", "sentencepiece"]


def untrained(kind, backbones, **settings):
    shared = {"window": 16, "overlap": 6, "negatives": 1} | settings
    if kind == "dictionary":
        return Tagger.create(kind)
    if kind == "bilstm-crf":
        return Tagger.create(kind, **TINY_BILSTM | QUICK_LEARNER | shared)
    return Tagger.create("transformer", backbone=backbones[kind], **TINY_TRANSFORMER | shared)


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def tagger(kind, backbones):
    return untrained(kind, backbones).fit(lessons())


def tag(tagger, text):
    return tagger.predict([Document("d", text)])[0]


@pytest.mark.parametrize("before", range(0, 40, 3))
def test_a_mention_is_found_once_and_whole_at_any_place_in_the_windows(tagger, before):
    text = "fiebre " * before + "con perro y " + "tos " * 20
    (mention,) = tag(tagger, text).mentions
    assert mention[:3] == (text.index("perro"), text.index("perro") + 5, "PET")
    assert 0 < mention.confidence <= 1


def test_nothing_is_cut_off_and_odd_characters_shift_nothing(tagger):
    odd = "\ufeff👨\u200d👩\u200d👧 a\u0301\u200b ❤\ufe0f\r\n"
    text = odd + "tiene fiebre y tos.\n" * 300 + "con dolor y madre con tos"
    last = tag(tagger, text).mentions[-1]
    assert last[:3] == (text.index("madre"), text.index("madre") + 5, "KIN")


def test_empty_and_huge_words_give_a_result(tagger):
    texts = ["", " \n\u200b", "\ufffd", "a" * 30_000]
    results = tagger.predict([Document(str(i), text) for i, text in enumerate(texts)])
    assert [d.text for d in results] == texts and not results[0].mentions
    assert tagger.predict([]) == []


def test_gold_plays_no_part_in_prediction(tagger):
    misleading = case("tiene [fiebre](PET 1) y perro con tos")
    assert found(tagger.evaluate([misleading]).predictions[0]) == [("perro", "PET")]


def test_a_saved_model_moves_holds_no_pickle_and_predicts_alike(tagger, tmp_path, own_cache, demo):
    tagger.save(tmp_path / "first")
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    assert {path.suffix for path in moved.iterdir()} <= {".json", ".safetensors", ".npz"}
    documents = lessons(3) + demo.evaluation[:3]
    assert Tagger.load(moved).predict(documents) == tagger.predict(documents)


def test_the_same_seed_gives_the_same_predictions(tagger, kind, backbones, own_cache, demo):
    again = untrained(kind, backbones).fit(lessons()[::-1] if kind == "dictionary" else lessons())
    documents = lessons(3) + demo.evaluation[:3]
    assert again.predict(documents) == tagger.predict(documents)


def test_no_mentions_and_no_training_are_errors(kind, backbones):
    with pytest.raises(SpanlabError, match="no mentions"):
        untrained(kind, backbones).fit([Document("a", "Nada.")])
    with pytest.raises(SpanlabError, match="untrained"):
        untrained(kind, backbones).predict([])


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("transformers", {}, "Did you mean 'transformer'"),
        ("transformer", {"epoch": 2}, "Did you mean 'epochs'"),
        ("transformer", {"epochs": 0}, "epochs cannot be 0"),
        ("transformer", {"window": 64, "overlap": 64}, "Set overlap between"),
        ("transformer", {"backbone": "nobody/nothing"}, "Cannot load the model 'nobody/nothing'"),
        ("bilstm-crf", {"forward": None, "backward": False, "fasttext": None}, "no embeddings"),
        ("bilstm-crf", {"forward": "missing.pt"}, "Cannot load the Flair language model"),
        ("bilstm-crf", {"fasttext": "missing.bin"}, "Cannot load the word vectors"),
    ],
)
def test_bad_settings_fail_before_training(name, settings, message):
    with pytest.raises(SpanlabError, match=message):
        Tagger.create(name, **settings).check()


def test_the_dictionary_takes_the_longest_reliable_match_on_whole_words():
    training = [
        case("El [virus](S 1) y el [virus del sida](S 2)."),
        case("Un [mono](S 3). Un mono azul, un mono verde."),
    ]
    lexicon = [Entry("Varón", "H")]
    text = "VARON con virus del  SIDA, virus del río, retrovirus y un mono"
    expected = [("virus del  SIDA", "S"), ("virus", "S")]
    assert found(tag(Tagger.create("dictionary").fit(training, lexicon), text)) == [
        ("VARON", "H"),
        *expected,
    ]
    without = Tagger.create("dictionary", use_lexicon=False).fit(training, lexicon)
    assert found(tag(without, text)) == expected


def test_early_stopping_stops_and_keeps_the_best_epoch(backbones, monkeypatch):
    tagger, scores, weights = (
        untrained("wordpiece", backbones, epochs=9),
        [0.2, 0.9, 0.5, 0.4, 1],
        [],
    )

    def scripted(*_):
        weights.append(tagger.network.module.classifier.weight.detach().clone())
        return scores[len(weights) - 1]

    monkeypatch.setattr(tagger, "_f1", scripted)
    tagger.fit(lessons(20))
    assert [epoch["tuning_f1"] for epoch in tagger.history] == scores[:4]
    assert torch.equal(tagger.network.module.classifier.weight, weights[1])
    assert tagger.network.module.classifier.weight.device.type == best_device().type


def test_the_transformer_gives_plain_transformers_logits_and_counts_its_subwords(
    backbones, tmp_path
):
    from transformers import pipeline

    tagger = untrained("sentencepiece", backbones).fit(lessons())
    tagger.save(tmp_path / "model")
    text = "tiene perro y madre con tos"
    plain = pipeline("ner", str(tmp_path / "model"), aggregation_strategy="simple")(text)
    ours = tag(tagger, text).mentions
    assert [(m.end, m.label) for m in ours] == [(e["end"], e["entity_group"]) for e in plain]
    assert [m.confidence for m in ours] == pytest.approx([e["score"] for e in plain], abs=0.02)

    gold = lessons(5)
    tables = tagger.evaluate(gold).tables
    tally = tally_confusions([d.id for d in gold], [tuple(r.values()) for r in tables["subwords"]])
    assert tally.gold == sum(len(tagger.tokenizer.encode(d.text).ids) - 2 for d in gold)
    assert sum(row["gold"] for row in tables["aggregations"]) == 4 * len(entries(gold))


def test_a_window_beyond_the_models_positions_is_narrowed(backbones):
    tagger = untrained("byte-level", backbones, window=512).fit(lessons())
    assert found(tag(tagger, "tos y " * 200 + "perro con tos"))[-1] == ("perro", "PET")


@pytest.mark.parametrize(
    ("settings", "width"),
    [({"forward": None, "backward": None}, 100), ({"fasttext": None}, 512), ({"crf": False}, 612)],
)
def test_each_part_of_the_bilstm_crf_switches_off(settings, width, tmp_path):
    untrained("bilstm-crf", None, fasttext_epochs=100, **settings).fit(lessons()).save(
        tmp_path / "model"
    )
    tagger = Tagger.load(tmp_path / "model")
    assert tagger.network.module.rnn.input_size == width
    assert hasattr(tagger.network.module, "crf") == settings.get("crf", True)
    assert score_entities(lessons(10), tagger.predict(lessons(10))).scores().f1 > 0.9


@pytest.fixture(scope="module")
def flair_files(tmp_path_factory, demo):
    """Embeddings in the files that Flair and FastText publish."""
    from flair.models import LanguageModel
    from gensim.models.fasttext import FastText, save_facebook_model

    from spanlab.pretraining.characters import flair_dictionary

    folder, characters = tmp_path_factory.mktemp("flair"), ["<unk>", *"\n abcdefimnoprst"]
    torch.manual_seed(0)
    for name in ("forward", "backward"):
        LanguageModel(flair_dictionary(characters), name == "forward", 12, 1).save(folder / name)
    sentences = [document.text.split() for document in lessons(20)]
    model = FastText(sentences, vector_size=8, bucket=200, min_count=1, workers=1)
    save_facebook_model(model, str(folder / "vectors.bin"))
    model.wv.save_word2vec_format(folder / "vectors.vec")
    model.wv.save(str(folder / "vectors.gensim"))
    return folder


@pytest.mark.filterwarnings("ignore:Call to deprecated class")
def test_pretrained_embeddings_and_predictions_agree_with_flairs_own(flair_files):
    from flair.data import Sentence
    from flair.embeddings import FastTextEmbeddings, FlairEmbeddings

    paths = {name: str(flair_files / name) for name in ("forward", "backward")}
    fasttext = str(flair_files / "vectors.bin")
    tagger = untrained("bilstm-crf", None, fasttext=fasttext, **paths).fit(lessons())
    assert not tagger.uses_unlabelled

    words = ["tiene", "perro", "con", "Desconocida", "madre"]
    columns = []
    for embedding in (*map(FlairEmbeddings, paths.values()), FastTextEmbeddings(fasttext)):
        columns.append(torch.stack([t.embedding for t in embedding.embed(Sentence(words))[0]]))
    ours = torch.cat(tagger.embeddings.parts([["tos"], words]), dim=1)[1:]
    torch.testing.assert_close(ours, torch.cat(columns, dim=1).cpu(), atol=3e-3, rtol=0)

    tagger.network.module.predict(sentence := Sentence(words))
    theirs = [(span.text, span.tag) for span in sentence.get_spans("ner")]
    assert found(tag(tagger, " ".join(words))) == theirs


@pytest.mark.parametrize("name", ["vectors.vec", "vectors.gensim"])
def test_other_vector_files_give_the_same_vectors(flair_files, name):
    from spanlab.pretraining.vectors import pretrained_vectors

    binary, other = (pretrained_vectors(str(flair_files / n)) for n in ("vectors.bin", name))
    np.testing.assert_allclose(other.vector("perro"), binary.vector("perro"), atol=1e-5)


def test_an_interrupted_language_model_is_not_kept(own_cache, monkeypatch):
    from spanlab.pretraining.characters import train_character_model

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_character_model(["Un perro."], forward=True, characters=5000)
    assert not [path for path in own_cache.glob("*/*") if path.is_dir()]
