"""The papers' recipes and their parts, on tiny encoders."""

import pickle

import numpy as np
import pytest
from samples import FILLER, TINY_TRANSFORMER, case, found, lessons, write, write_brat

from spanlab import Document, SpanlabError, Study, System, Tagger, score_entities, store
from spanlab.cli import main
from spanlab.pretraining.masked import Masking, adapted
from spanlab.taggers.aggregation import aggregate
from spanlab.taggers.labels import by_word_forms, read_silver
from spanlab.text.tags import tag_set, to_tags

TINY = TINY_TRANSFORMER | {"overlap": 16}


def recipe(backbones, name="recipe", family="wordpiece", **settings):
    return Tagger.create(name, backbone=backbones[family], **TINY | settings)


def f1(tagger, gold):
    return score_entities(gold, tagger.predict(gold)).scores().f1


@pytest.mark.parametrize("name", ["vaca-serrano", "partner", "ku-ed"])
def test_a_recipe_trains_saves_and_tags_from_the_command_line(name, backbones, tmp_path, capsys):
    apart = [
        case(f"tiene {'y tos ' * (n % 9)}[perro](PET 1) con dolor.", f"d{n}") for n in range(60)
    ]
    write_brat(tmp_path / "corpus", apart)
    write(tmp_path / "new/a.txt", "tiene tos. tiene y tos perro con dolor.")
    write(tmp_path / "new/empty.txt", "")
    settings = [part for pair in TINY.items() for part in ("-p", pair[0], str(pair[1]))]
    model, out = str(tmp_path / "model"), tmp_path / "out.tsv"
    train = ["train", "--tagger", name, "--corpus", str(tmp_path / "corpus"), "--out", model]
    assert main([*train, "--backbone", str(backbones["wordpiece"]), "--seed", "3", *settings]) == 0
    assert main(["tag", model, str(tmp_path / "new"), "--out", str(out)]) == 0
    assert out.read_text().splitlines()[1:] == ["a\tT1\tPET\t23\t28\tperro"]
    loaded = System.load(model).tagger
    assert loaded.name == name and (loaded.parts()[0].settings["seed"] == 3)


@pytest.mark.parametrize(("scheme", "mentions"), [("IO", 1), ("BIO", 2), ("BIOES", 2)])
def test_only_io_joins_mentions_that_touch(scheme, mentions):
    document, tags = case("[a b](X 1) [c](X 1) d"), tag_set(["W", "X"], scheme)
    words = np.array([[0, 1], [2, 3], [4, 5], [6, 7]])
    sure = np.eye(len(tags), dtype=np.float32)[
        [tags.index(tag) for tag in to_tags(words, document.mentions, scheme)]
    ]
    spans = [mention[:3] for mention in aggregate(words, words, sure, tags, "majority")]
    assert spans == ([(0, 5, "X")] if mentions == 1 else [(0, 3, "X"), (4, 5, "X")])


def test_a_truncated_document_loses_its_end_and_a_windowed_one_does_not(backbones):
    tagger = recipe(backbones, scheme="BIOES", training_unit="document", window=48).fit(lessons())
    long = [case("[madre](KIN 2) " + "tiene tos. " * 100 + "[perro](PET 1)")]
    assert f1(tagger, long) == 1
    tagger.set_as(tagger.untrained(reading_unit="truncated"))
    assert found(tagger.predict(long)[0]) == [("madre", "KIN")]


@pytest.fixture(scope="module")
def tweets():
    generator = np.random.default_rng(0)
    choices = [*FILLER, "[perro](PET 1)", "#con[perro](PET 1)", "@tos_[perro](PET 1)"]
    return [case(" ".join(generator.choice(choices, 12)), f"t{i}") for i in range(120)]


@pytest.mark.parametrize("family", ["wordpiece", "byte-level"])
def test_mentions_in_hashtags_are_found_without_gold_after_saving(
    backbones, family, tweets, tmp_path
):
    recipe(backbones, "ku-ed", family).fit(tweets[20:]).save(tmp_path / "model")
    assert f1(Tagger.load(tmp_path / "model", only_predict=True), tweets[:20]) > 0.95


def test_gold_cuts_reach_the_evaluation_only_as_a_named_leak(backbones, tweets):
    def scored(predictions):
        return score_entities(tweets[:20], predictions).scores().f1

    tagger = recipe(backbones, "ku-ed", words="signs", cut_at_gold=True).fit(tweets[20:])
    honest = scored(tagger.evaluate(tweets[:20]).predictions)
    assert honest == scored(tagger.predict(tweets[:20])) < 0.7
    assert max(epoch["tuning_f1"] for epoch in tagger.history) < 0.7
    tagger.set_as(tagger.untrained(leak_gold=True))
    assert scored(tagger.evaluate(tweets[:20]).predictions) > 0.95
    assert scored(tagger.predict(tweets[:20])) == honest


def test_the_authors_labels_mark_every_occurrence_of_a_word():
    document = case("de urgencias un [hombre](H 1) de 52, [médico de urgencias](H 1)")
    words = [text for text, _ in found(by_word_forms(document))]
    assert words == ["urgencias", "hombre", "de", "médico", "de", "urgencias"]


def test_self_training_never_reads_the_gold_that_is_set_aside(backbones):
    documents = lessons(80)
    tagger = recipe(backbones, training_texts=40, silver="self")
    kept = {document.id for document in tagger.labelled_documents(documents)}
    assert len(kept) == 48
    spoiled = [d if d.id in kept else d.with_mentions(d.mentions[:1]) for d in documents]
    first, second = (tagger.untrained().fit(own).history for own in (documents, spoiled))
    alone = tagger.untrained(silver=None).fit(documents).history
    assert first[-1]["loss"] == second[-1]["loss"] != alone[-1]["loss"]


def test_silver_data_loses_near_copies_and_other_labels(tmp_path):
    scored = "uno dos tres cuatro cinco seis siete ocho gripe"
    texts = {"1": "tengo gripe y tos", "2": f"RT {scored}"}
    for name, text in texts.items():
        write(tmp_path / "tweets_txt" / f"{name}.txt", text)
    rows = "1\t6\t11\tENFERMEDAD\tgripe\n1\t14\t17\tSINTOMA\ttos\n2\t45\t50\tENFERMEDAD\tgripe\n"
    write(tmp_path / "mentions.tsv", "tweets_id\tbegin\tend\ttype\textraction\n" + rows)
    silver = read_silver(tmp_path, [case("[asma](ENFERMEDAD 1)")], [scored])
    assert [found(document) for document in silver] == [[("gripe", "ENFERMEDAD")]]
    with pytest.raises(SpanlabError, match="with the corpus's labels"):
        read_silver(tmp_path, [case("[perro](PET 1)")], [])


def test_a_model_with_silver_data_is_not_reused_for_another_evaluation(tmp_path):
    def identities(**settings):
        taggers = [Tagger.create("ku-ed", **settings) for _ in range(2)]
        for tagger, text in zip(taggers, ("one", "another"), strict=True):
            tagger.keep_out([text])
        return {store.fingerprint(tagger.identity()) for tagger in taggers}

    assert len(identities(silver=tmp_path)) == 2 and len(identities()) == 1


def test_a_folder_named_like_a_choice_does_not_change_the_key(tmp_path, monkeypatch):
    before = Tagger.create("recipe").identity()
    monkeypatch.chdir(write(tmp_path / "entities/a.txt", "").parents[1])
    assert Tagger.create("recipe").identity() == before


@pytest.mark.parametrize("name", Tagger.registry)
def test_an_untrained_tagger_can_be_sent_to_a_worker(name):
    tagger = Tagger.create(name)
    assert pickle.loads(pickle.dumps(tagger)).identity() == tagger.identity()


def test_adaptation_lowers_the_loss_of_the_model_that_it_saves(backbones):
    import torch
    import transformers

    source, texts = backbones["wordpiece"], ["tiene fiebre y tos con dolor . " * 40] * 20
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    folder = adapted(str(source), texts, Masking(20_000, 1e-2, freeze_embeddings=False))
    losses = store.read_json(folder / "losses.json")
    assert losses[-1]["loss"] < losses[0]["loss"] and 19_000 < losses[-1]["tokens"] <= 20_000
    ids = torch.tensor([tokenizer(texts[0][:90])["input_ids"]])
    before, after = (
        transformers.AutoModelForMaskedLM.from_pretrained(own)(ids, labels=ids).loss
        for own in (source, folder)
    )
    assert after < before - 1


def test_the_small_encoder_is_pretrained_once_and_saved_inside_the_model(own_cache, tmp_path):
    settings = {"pretraining_tokens": 2000, "epochs": 1, "learning_rate": 1e-3, "vocabulary": 60}
    for scheme in ("IO", "BIO"):
        tagger = Tagger.create("recipe", backbone="small", scheme=scheme, **settings)
        tagger.fit(lessons(30)).save(tmp_path / scheme)
    (encoder,) = own_cache.glob("encoders/*/")
    encoder.rename(tmp_path / "gone")
    loaded = Tagger.load(tmp_path / "BIO")
    assert f1(loaded, lessons(5)) > 0.9 and loaded.losses[-1]["loss"] < loaded.losses[0]["loss"]


def test_an_ensemble_keeps_overlapping_mentions_through_saving_and_the_command(tmp_path):
    ensemble = Tagger.create("ensemble", members=["dictionary"])
    lessons_ = ([case("[virus del sida](X 1)")], [case("[sida agudo](X 1)")])
    members = [Tagger.create("dictionary", min_reliability=r) for r in (0.4, 0.5)]
    ensemble = ensemble.untrained(members=[{"tagger": m.name, **m.settings} for m in members])
    trained = ensemble.of_parts([m.fit(own) for m, own in zip(members, lessons_, strict=True)])
    text = write(tmp_path / "a.txt", "virus del sida agudo")
    expected = ["virus del sida", "sida agudo"]
    assert [
        own for own, _ in found(trained.predict([Document("a", text.read_text())])[0])
    ] == expected
    System(trained).save(tmp_path / "model")
    assert main(["tag", str(tmp_path / "model"), str(text), "--out", str(tmp_path / "o.tsv")]) == 0
    rows = (tmp_path / "o.tsv").read_text().splitlines()[1:]
    assert [row.split("\t")[-1] for row in rows] == expected


def test_a_setting_goes_to_every_member_that_has_it():
    members = Tagger.create("vaca-serrano", epochs=1).with_seed(7).parts()
    assert [(own.epochs, own.seed, own.scheme) for own in members] == [(1, 7, "IO")] * 3
    assert len(Tagger.create("vaca-serrano", backbone="one").parts()) == 1
    mixed = Tagger.create("ensemble", epochs=1).parts()
    assert [own.settings.get("epochs") for own in mixed] == [None, 1]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("vaca-serrano", {"epoch": 1}, "Did you mean 'epochs'"),
        ("vaca-serrano", {"backbone": "one", "votes": 2}, "cannot give 2"),
        ("ensemble", {"members": []}, "cannot give 1"),
        ("ensemble", {"members": ["dictionery"]}, "Did you mean 'dictionary'"),
        ("partner", {"rules": ["propagation"]}, "rules cannot be"),
        ("partner", {"reading_unit": 0}, "reading_unit cannot be 0"),
        ("ku-ed", {"silver": "self"}, "Set training_texts"),
        ("ku-ed", {"silver": "nowhere"}, "nowhere is missing"),
    ],
)
def test_a_bad_setting_is_named_before_any_training(name, settings, message):
    with pytest.raises(SpanlabError, match=message):
        Tagger.create(name, **settings).check()


def test_readings_rules_and_ensembles_reuse_one_trained_model(backbones, own_cache):
    tiny = {"backbone": str(backbones["wordpiece"]), **TINY}
    member = {"tagger": "partner", **tiny}
    study = Study(settings={"partner": tiny, "ensemble": {"members": [member, "dictionary"]}})
    results = study.tag(["partner", "partner--read-1", "partner--no-rules", "ensemble"])
    assert len(list(own_cache.glob("models/*/"))) == 2  # the other is the dictionary
    gold = study.corpus.evaluation
    for name, result in results.items():
        direct = study.model(name).evaluate(gold).predictions
        assert score_entities(direct, result.predictions).scores().f1 == 1
    assert results["partner--read-1"].info["settings"]["reading_unit"] == 1
    assert results["ensemble"].learned_from == {document.id for document in study.corpus.training}
