"""The baselines and the papers' linkers."""

import pytest
from samples import case, lessons

from spanlab import Entry, Linker, SpanlabError, Study, SvmLinker, load_corpus
from spanlab.documents import entries
from spanlab.linking.lookup import commonest_codes
from spanlab.text.words import fold

TRAINING = [
    case("[perro](S 9615) [perro](S 9615) [perro](S 1) [gato](S 9685) [madre](H 9606)"),
    case("[hepatitis B y C](S 11103|10407) [SARM](S 1280|H)"),
]
LEXICON = [Entry("Escherichia coli", "S", ("562",))]


def codes(linker, *mentions):
    return ["|".join(own) for own in linker.link([Entry(*mention) for mention in mentions])]


@pytest.mark.parametrize("name", ["lookup", "svm"])
def test_seen_mentions_get_their_commonest_codes_before_and_after_saving(name, tmp_path):
    Linker.create(name).fit(TRAINING, LEXICON).save(tmp_path / "model")
    text = case("[PERRO](S 0), [escherichia coli](S 0), [sarm](S 0), [Hepatitis B y C](S 0)")
    (linked,) = Linker.load(tmp_path / "model").predict([text])
    assert [m.codes for m in linked.mentions] == [
        ("9615",),
        ("562",),
        ("1280", "H"),
        ("10407", "11103"),
    ]
    assert [m[:3] for m in linked.mentions] == [m[:3] for m in text.mentions]


def test_only_the_svm_places_unseen_mentions_and_neither_makes_up_a_code():
    asked = [
        ("perros", "S"),
        ("E. coli", "S"),
        ("abuelo", "H"),
        ("", "S"),
        ("zzz", "S"),
        ("gato", "X"),
    ]
    assert codes(Linker.create("lookup").fit(TRAINING, LEXICON), *asked) == [""] * 6
    svm = Linker.create("svm").fit(TRAINING, LEXICON)
    assert codes(svm, *asked) == ["9615", "562", "9606", "", "", ""]
    assert svm.predict([]) == []


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_sparse_svm_agrees_with_a_plain_scikit_learn_pipeline(demo):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    examples = [entry for entry in entries(demo.training) if entry.label == "SPECIES"]
    distinct = commonest_codes(examples)["SPECIES"]
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    plain = make_pipeline(tfidf, LinearSVC(C=10))
    plain.fit(list(distinct), ["|".join(own) for own in distinct.values()])
    asked = [entry[:2] for entry in entries(demo.evaluation) if entry.label == "SPECIES"]
    ours = codes(SvmLinker().fit([], examples), *asked)
    assert (plain.predict([fold(text) for text, _ in asked]) == ours).mean() > 0.97


def test_a_corpus_without_codes_is_refused():
    with pytest.raises(SpanlabError, match="no codes"):
        SvmLinker().fit([], [Entry("perro", "S")])


def test_the_svm_reaches_its_floor_on_livingner(public_data):
    corpus = load_corpus("livingner")
    gold = [entry for entry in entries(corpus.evaluation) if entry.label == "SPECIES"]
    answers = SvmLinker().fit(corpus.training, corpus.lexicon).link(gold)
    assert sum(a == e.codes for a, e in zip(answers, gold, strict=True)) / len(gold) >= 0.87


@pytest.mark.parametrize("name", Linker.registry)
def test_no_linker_gives_a_code_to_an_empty_mention_or_reads_the_gold(name, backbones):
    settings = {"terminology": None, "backbone": backbones["wordpiece"], "epochs": 1}
    takes = Linker.create(name).settings
    linker = Linker.create(name, **{k: v for k, v in settings.items() if k in takes}).fit(TRAINING)
    assert codes(linker, ("", "S"), (" ", "S"), ("-.", "H")) == [""] * 3
    answers = [linker.link([case(f"Un [lobo](S {code}).")]) for code in (9615, 77)]
    assert answers[0] == answers[1] != [("77",)]
    assert linker.predict([]) == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 200])
def test_the_papers_svm_is_scikit_learns_pipeline(demo, classes, tmp_path):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline

    kept = sorted({entry.codes for entry in entries(demo.training)})[-classes:]
    examples = [entry for entry in entries(demo.training) if entry.codes in kept]
    svm = SGDClassifier(alpha=0.02, max_iter=100, class_weight="balanced", random_state=0)
    plain = make_pipeline(TfidfVectorizer(analyzer="char_wb", min_df=2), svm)
    plain.fit([e.text for e in examples], [kept.index(e.codes) for e in examples])
    ours = Linker.create("sgd-svm", analyzer="char_wb", min_df=2, alpha=0.02).fit([], examples)
    ours.save(tmp_path / "svm")
    asked = entries(demo.evaluation)
    expected = [kept[number] for number in plain.predict([entry.text for entry in asked])]
    assert Linker.load(tmp_path / "svm").link(asked) == expected


def test_the_transformer_reads_the_neighbouring_sentence_and_its_flags(backbones, tmp_path):
    cues = {"fiebre": "1280|H nosocomial", "tos": "562|1280", "dolor": "562"}
    cases = [
        case(f"Con {cue}. Tiene [germen](S {code}) y [madre](H 9606).", f"{cue}{number}")
        for cue, code in cues.items()
        for number in range(30)
    ]
    settings = {"learning_rate": 3e-3, "freeze_embeddings": False, "negatives": 1, "epochs": 8}
    settings |= {"bfloat16": False, "patience": 8}  # the same course on every processor
    linker = Linker.create(
        "transformer", backbone=backbones["wordpiece"], flag_epochs=6, **settings
    )
    linker.fit(cases).save(tmp_path / "model")
    links = Linker.load(tmp_path / "model").explain(cases[::30])
    assert [(link.codes, link.flags) for link in links[::2]] == [
        (("1280", "H"), ("isH", "isN")),
        (("562", "1280")[::-1], ("iscomplex",)),
        (("562",), ()),
    ]
    assert {link.codes for link in links[1::2]} == {("9606",)}


def test_a_long_context_gives_way_around_the_mention(backbones):
    from spanlab.linking.classifier import Classifier
    from spanlab.linking.fine_tuning import Text

    classifier = Classifier(str(backbones["wordpiece"]), Linker.create("transformer", window=9))
    (ids,) = classifier._encode([Text("con", "de " * 500, "fiebre", "y " * 500)])
    assert list(map(classifier._tokenizer.id_to_token, ids)) == [
        "con",
        *["de"] * 3,
        "fiebre",
        *["y"] * 4,
    ]


def test_partner_adds_the_taxonomys_names_to_the_training_mentions(taxonomy, tmp_path):
    Linker.create("partner", terminology=taxonomy).fit(TRAINING).save(tmp_path / "model")
    asked = [("Perro", "S"), ("LEPTOSPIRA", "S"), ("leptospiras", "S"), ("dog", "X")]
    assert codes(Linker.load(tmp_path / "model"), *asked) == ["9615", "171", "", ""]


def test_only_the_leak_knows_the_evaluation_mentions(demo):
    results = Study().link(["partner", "partner--leak"])
    gold = [(d.id, m.codes) for d in demo.evaluation for m in d.mentions]
    found = {
        name: [(d.id, m.codes) for d in demo.evaluation for m in own.predictions[d.id]]
        for name, own in results.items()
    }
    assert found["partner--leak"] == gold != found["partner"]
    assert not results["partner"].learned_from & {document.id for document in demo.evaluation}


def test_a_linker_and_a_tagger_of_one_name_keep_their_own_settings():
    study = Study(
        settings={
            "transformer": {"epochs": 9},
            "+transformer": {"epochs": 7},
            "svm--mine": {"c": 2},
        }
    )
    assert (study.profile.tagger("transformer").epochs, study.linker("transformer").epochs) == (
        9,
        7,
    )
    assert study.linkers()["svm--mine"].c == 2 and "svm--mine" not in study.systems()
    with pytest.raises(SpanlabError, match="Did you mean 'transformer--adapted'"):
        study.linker("transformer--adaptd")


def test_a_search_scores_a_linker_on_training_texts_only(tmp_path):
    from samples import write_brat

    write_brat(tmp_path / "train", lessons(40))
    write_brat(tmp_path / "test", [case("Un [perro](PET 7) y su [madre](KIN 8).")])
    found = Study("demo", tmp_path).search("+sgd-svm", {"min_df": [1, 10_000]})
    assert [(t["state"], t["value"]) for t in found["trials"]] == [("complete", 1), ("diverged", 0)]
