"""`best` and `fast` as users meet them."""

import random

import pytest
from samples import FILLER, TINY_BEST, case, found, lessons, rows, write

from spanlab import (
    BestTagger,
    Document,
    Entry,
    FastTagger,
    Leaderboard,
    Mention,
    Study,
    System,
    Tagger,
    score_entities,
)

BARE = TINY_BEST | {"backbone": None, "fasttext": None}


def tagged(tagger, text):
    return found(tagger.predict([Document("d", text)])[0])


def invented(generator):
    return "".join(generator.choices("bcdfglmnprstv", k=8))


@pytest.fixture(scope="module")
def model(backbones, demo, tmp_path_factory):
    tagger = BestTagger(**TINY_BEST | {"networks": 2}, backbone=backbones["wordpiece"])
    System(tagger).fit(demo.training).save(folder := tmp_path_factory.mktemp("best") / "model")
    return tagger, folder


def test_it_beats_the_dictionary_and_is_the_same_when_loaded(model, demo):
    ours = model[0].predict(demo.evaluation)
    plain = Tagger.create("dictionary").fit(demo.training).predict(demo.evaluation)
    assert score_entities(demo.evaluation, ours).scores().recall > (
        score_entities(demo.evaluation, plain).scores().recall
    )
    assert System.load(model[1]).predict(demo.evaluation) == ours
    exact = System.load(model[1], exact=True).predict(demo.evaluation)
    assert score_entities(ours, exact).scores().f1 > 0.97


def test_a_text_gets_the_same_answer_whatever_shares_its_batch(model, demo):
    together = model[0].predict(demo.evaluation)
    for document in together[:5]:
        (alone,) = model[0].predict([document])
        assert found(alone) == found(document)
        confidences = [mention.confidence for mention in document.mentions]
        assert [m.confidence for m in alone.mentions] == pytest.approx(confidences, abs=1e-3)


def test_a_threshold_only_adds_or_drops_the_least_sure(model, demo, spanlab, tmp_path):
    for document in demo.evaluation:
        write(tmp_path / f"cases/{document.id}.txt", document.text)
    tables = {}
    for least in (0, 0.45, 0.9):
        spanlab(f"tag {model[1]} cases --out out.tsv --details --min-confidence {least}")
        header, *body = rows(tmp_path / "out.tsv")
        tables[least] = {(row[0], *row[2:6]): float(row[6]) for row in body}
        assert header[6] == "confidence" and min(tables[least].values()) >= least
    assert tables[0].items() > tables[0.45].items() > tables[0.9].items()
    spanlab(f"tag {model[1]} cases --out out.tsv")
    assert {(row[0], *row[2:]) for row in rows(tmp_path / "out.tsv")[1:]} == tables[0.45].keys()
    assert "from 0 to 1" in spanlab(f"tag {model[1]} cases --out o.tsv --min-confidence 45", 1)
    evaluation = model[0].evaluate(demo.evaluation)
    assert len(evaluation.tables["candidates"]) == len(tables[0])
    assert sum(len(document.mentions) for document in evaluation.predictions) == len(tables[0.45])


def test_any_tagger_takes_a_threshold():
    tagger = Tagger.create("dictionary").fit([case("[tos](D 1), [tos](D 1) y [gripe](D 2)")])
    tagger.min_confidence = 0.7
    assert tagged(tagger, "gripe y tos") == [("tos", "D")]


def test_tagging_leaves_nothing_of_the_text_in_the_cache(model, own_cache):
    tagged(System.load(model[1]), "Mujer mordida por un perro.")
    assert not [path for path in own_cache.rglob("*") if path.is_file()]


def test_the_same_seed_gives_the_same_model_and_another_seed_another():
    first, again, other = (
        BestTagger(**BARE | {"epochs": 1}, seed=seed).fit(lessons(30)).predict(lessons(3))
        for seed in (0, 0, 1)
    )
    assert first == again != other


def test_hardware_with_bfloat16_changes_no_network(monkeypatch):
    answers = []
    for has_it in (False, True):
        monkeypatch.setattr("spanlab.devices.has_bfloat16", lambda device, own=has_it: own)
        answers.append(BestTagger(**BARE).fit(lessons(30)).predict(lessons(3)))
    assert answers[0] == answers[1] and any(document.mentions for document in answers[0])


def test_it_learns_a_mention_inside_another():
    generator, documents = random.Random(0), []
    for number in range(150):
        before, after = (" ".join(generator.choices(FILLER, k=4)) for _ in range(2))
        at = len(before) + 1
        mentions = [Mention(at, at + 7, "V"), Mention(at, at + 11, "V")]
        documents.append(Document(f"d{number}", f"{before} virus B y C {after}", mentions))
    tagger, text = BestTagger(**BARE).fit(documents), "tiene tos con dolor virus B y C con tos"
    assert tagged(tagger, text) == [("virus B", "V"), ("virus B y C", "V")]
    tagger.nested = False
    assert len(tagged(tagger, text)) == 1


def test_a_mention_that_only_the_lexicon_has_is_found():
    generator = random.Random(0)
    names = [invented(generator) for _ in range(400)]
    lexicon = [Entry(name, "D", document=f"x{n}") for n, name in enumerate(names)]
    documents = []
    for number, name in enumerate(names[:300]):
        words = generator.sample([f"[{name}](D 1)", invented(generator), invented(generator)], 3)
        documents.append(case(" ".join(words), f"d{number}"))
    tagger = BestTagger(**BARE, negatives=1).fit(documents, lexicon)
    for name in names[300:310]:
        assert tagged(tagger, f"{invented(generator)} {name} {invented(generator)}") == [
            (name, "D")
        ]


def test_without_the_guard_it_trusts_its_dictionary_and_misses_new_mentions():
    generator = random.Random(0)

    def text(number):
        own = [f"sufre [{invented(generator)}](D 1)", *(f"con {invented(generator)}" for _ in "ab")]
        return case(" ".join(generator.sample(own, 3)), f"d{number}")

    training, new = list(map(text, range(300))), list(map(text, range(50)))
    guarded, trusting = (
        score_entities(new, BestTagger(**BARE, guard=own).fit(training).predict(new)).scores()
        for own in (True, False)
    )
    assert guarded.recall > 0.95 and trusting.recall < 0.5


@pytest.mark.parametrize("head", ["span", "crf"])
def test_either_head_learns_alone(head):
    tagger = BestTagger(**BARE, heads=[head], dictionary=False).fit(lessons())
    assert tagged(tagger, "tiene perro y madre con tos.") == [("perro", "PET"), ("madre", "KIN")]


def test_one_short_text_is_enough_to_train_on():
    tagger = BestTagger(**BARE | {"epochs": 60}).fit([case("Tiene un [perro](PET 1) y tos.")])
    assert tagged(tagger, "Tiene un perro y tos.") == [("perro", "PET")]


def test_the_student_learns_what_only_its_teacher_knew_and_keeps_no_encoder(backbones, tmp_path):
    settings = TINY_BEST | {"backbone": backbones["wordpiece"], "student_networks": 1}
    generator, student = random.Random(0), FastTagger(**settings)
    unlabelled = [f"tiene {invented(generator)} y hurón con tos." for _ in range(60)]
    student.learn_from(Tagger.create("dictionary").fit([case("[hurón](PET 1)")]))
    student.fit(lessons(40), (), unlabelled).save(tmp_path / "model")
    assert tagged(Tagger.load(tmp_path / "model"), "tiene dolor y hurón con tos.") == [
        ("hurón", "PET")
    ]
    assert not (tmp_path / "model/encoder").exists()


def test_a_study_trains_the_teacher_once(backbones, own_cache, demo, monkeypatch):
    settings = TINY_BEST | {"backbone": str(backbones["wordpiece"]), "epochs": 1}
    study = Study(settings={"best": settings, "fast": settings}, workers=1)
    best, fast = study.tag(["best", "fast"]).values()
    assert sum(path.is_dir() for path in (own_cache / "models").iterdir()) == 2
    assert fast.info["training_seconds"] > best.info["training_seconds"]
    assert "fast learned, without an encoder, from a teacher that" in str(
        study.methods()._repr_html_()
    )


def test_substitution_and_adaptation_change_the_model(backbones, demo):
    settings = TINY_BEST | {"backbone": backbones["wordpiece"], "epochs": 1}
    lexicon = [Entry(f"bicho {number}", "SPECIES", document=f"x{number}") for number in range(90)]
    plain, *others = (
        BestTagger(**settings | own).fit(demo.training[:30], lexicon).history[-1]["loss"]
        for own in ({}, {"substitute": True}, {"adaptation_tokens": 2000})
    )
    assert plain not in others


@pytest.mark.parametrize("setting", ["backbone", "fasttext", "terminology"])
def test_a_wrong_name_fails_before_any_training(setting, spanlab, own_cache):
    options = " ".join(
        f"-p {name} {'no/such.vec' if name == setting else 'false'}"
        for name in {"backbone", setting}
    )
    assert "no/such.vec" in spanlab(f"train --tagger fast --corpus demo --out m {options}", 1)
    assert not (own_cache / "word-vectors").exists()


def test_a_slice_holds_no_evaluation_text_and_its_pool_none_of_the_slice(demo):
    whole, half = Study().sliced(), Study().sliced(50)
    ids = [{d.id for d in own} for own in (half.corpus.training, whole.corpus.training)]
    scored = {document.text for document in whole.corpus.evaluation}
    assert ids[0] < ids[1] and half.corpus.evaluation == whole.corpus.evaluation
    assert scored < {document.text for document in demo.training}
    assert not scored & {*whole.pool.texts, *(d.text for d in whole.corpus.training)}


def test_the_record_serves_the_leaderboard_and_meets_its_targets(public_data):
    board = Leaderboard("cpu")
    assert set(board.train()["result"]) == {"loaded from the reference record"}
    for study in board.studies.values():
        best, fast = (
            score_entities(study.corpus.evaluation, own.predictions).scores().f1
            for own in study.tag(["best", "fast"]).values()
        )
        assert best - fast <= 0.015
    coded = board.study.link(["retrieval"], "best")["retrieval"]
    assert score_entities(board.gold, coded.predictions, codes=True).scores().f1 >= 0.90
