"""Exact lookup and the SVM."""

import pytest
from samples import case

from spanlab import Entry, Linker, SpanlabError, SvmLinker, load_corpus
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
