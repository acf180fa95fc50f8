"""The faults that users of other tools meet, for every tagger that can be trained."""

import random
import shutil

import pytest
from samples import FILLER, TINY_BEST, TINY_BILSTM, TINY_TRANSFORMER, case, found

from spanlab import Document, SpanlabError, Tagger
from spanlab.taggers.base import READY_MADE
from spanlab.text.inner import InnerCuts
from spanlab.text.words import sentence_words

KINDS = [(name, "wordpiece") for name in Tagger.registry if name not in READY_MADE]
KINDS += [("transformer", "byte-level"), ("transformer", "sentencepiece")]
MENTIONS = ["un [perro](PET 1)", "[gripe](DIS 2)", "[virus del papiloma](DIS 3)"]
MENTIONS += ["#[diabetes](DIS 4)tipo2", "[diabetes](DIS 4)", "[gripe](DIS 2)🤒y"]


def lessons():
    draw = random.Random(0).choices
    choices = [*FILLER, *FILLER, "Tiene", "tipo", "🤒", *MENTIONS]
    return [case(" ".join(draw(choices, k=3 + n % 20)), f"d{n}") for n in range(200)]


def untrained(kind, backbones, **changes):
    name, family = kind
    shared = {"window": 24, "overlap": 12, "negatives": 1, "tuning_share": 0, "bfloat16": False}
    own = TINY_TRANSFORMER | {
        "backbone": str(backbones[family]),
        "learning_rate": 5e-3,
        "epochs": 4,
    }
    if name == "bilstm-crf":
        own = TINY_BILSTM | {"learning_rate": 0.01, "dropout": 0, "epochs": 4, "forward": None}
    if name in ("best", "fast"):
        own = TINY_BEST | {"backbone": str(backbones[family])}
    return Tagger.create(name, **{} if name == "dictionary" else own | shared | changes)


@pytest.fixture(scope="module", params=KINDS, ids="-".join)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def taggers(kind, backbones, tmp_path_factory):
    """As trained, and as loaded from another folder."""
    tagger, folder = untrained(kind, backbones).fit(lessons()), tmp_path_factory.mktemp("model")
    tagger.save(folder / "here")
    return tagger, Tagger.load(shutil.move(folder / "here", folder / "carpeta ñ"))


@pytest.mark.parametrize(
    "marked",
    [
        "Tiene un [perro](PET 1)",
        "tiene fiebre y tos\n" * 300 + "con [gripe](DIS 2) y tos",
        "tiene [gripe](DIS 2)🤒y tos con un [perro](PET 1)",
        "\ufeff👨\u200d👩\u200d👧 y\u200b tos\u0301 y fiebre\r\ncon un [perro](PET 1) y tos",
        "tiene #[diabetes](DIS 4)tipo2 y tos",
        "",
    ],
    ids=["first", "after-300", "emoji", "invisible", "hashtag", "empty"],
)
def test_a_mention_is_found_at_its_own_letters(taggers, marked):
    gold = case(marked)
    for tagger in taggers:
        (tagged,) = tagger.predict([Document("d", gold.text)])
        first = gold.mentions[0].start if gold.mentions else 0  # no lesson has the odd characters
        assert [m[:3] for m in tagged.mentions if m.end > first] == [m[:3] for m in gold.mentions]


def test_a_mention_across_the_edge_of_a_window_is_found_once_and_whole(taggers):
    texts = ["con tos " * count + "y virus del papiloma con " + "tos y " * 9 for count in range(16)]
    for tagged in taggers[1].predict([Document("d", text) for text in texts]):
        assert found(tagged) == [("virus del papiloma", "DIS")]


def test_a_word_of_300000_characters_gives_a_result(taggers):
    text = "fiebre" * 50_000 + "\ntiene un perro y tos"
    (tagged,) = taggers[1].predict([Document("d", text)])
    assert tagged.mentions[-1][:3] == (text.index("perro"), text.index("perro") + 5, "PET")


def test_no_mentions_and_an_overlap_as_large_as_the_window_are_errors(kind, backbones):
    with pytest.raises(SpanlabError, match="no mentions"):
        untrained(kind, backbones).fit([Document("a", "Nada."), Document("b", "")])
    if kind[0] != "dictionary":
        with pytest.raises(SpanlabError, match="Set overlap between"):
            untrained(kind, backbones, overlap=24)


def test_a_mention_that_no_tag_can_hold_is_counted_aloud(backbones, capsys):
    odd = case("un super[perro](PET 1)", "odd")
    untrained(("transformer", "wordpiece"), backbones, epochs=1).fit([*lessons()[:60], odd])
    assert "1 training mention(s) are not whole words" in capsys.readouterr().err


def test_the_dictionary_reads_hashtags_without_having_met_one_but_no_other_word():
    tagger = Tagger.create("dictionary").fit([case("[diabetes](D 1), [cáncer de mama](D 2)")])
    text = "prediabetes #diabetestipo2 #NoAlCancerDeMama ana@diabetes2.es"
    assert found(tagger.predict([Document("d", text)])[0]) == [
        ("diabetes", "D"),
        ("CancerDeMama", "D"),
    ]


def test_a_language_that_joins_its_words_is_cut_wherever_its_mentions_were():
    korean = [case("환자는 [당뇨병](D 1)을 앓고 [폐렴](D 2)이 있다")]
    assert InnerCuts.learned(korean).everywhere
    tagged = Tagger.create("dictionary").fit(korean).predict([Document("d", "폐렴을 당뇨병과")])
    assert found(tagged[0]) == [("폐렴", "D"), ("당뇨병", "D")]


def test_scripts_without_spaces_or_capitals_have_words_and_sentences():
    assert sentence_words("患有HIV。发热") == [["患", "有", "HIV", "。"], ["发", "热"]]
    assert len(sentence_words("لديه حمى. وهو بخير")) == 2
