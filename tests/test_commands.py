"""The commands other than `run`, as a user types them."""

import json
import subprocess
import sys

import pytest
from samples import rows, write, write_brat

from spanlab import System, store


def test_train_tag_link_and_score(spanlab, tmp_path, demo):
    write_brat(tmp_path / "cases", demo.evaluation)
    spanlab("train --tagger dictionary --linker svm --corpus demo --out model --seed 1")
    spanlab("tag model cases --out submission")
    ner, norm = (rows(tmp_path / f"submission/subtask{n}.tsv") for n in ("1-NER", "2-Norm"))
    assert norm[0] == ["filename", "mark", "label", "off0", "off1", "span", "NCBITax"]
    assert [row[:6] for row in norm] == ner
    texts = {document.id: document.text for document in demo.evaluation}
    assert all(texts[name][int(s) : int(e)] == span for name, _, _, s, e, span in ner[1:])

    spanlab("link model submission/subtask1-NER.tsv --out linked.tsv")
    write(tmp_path / "bare.tsv", "\n".join("\t".join(row[:5]) for row in ner))
    assert "--texts" in spanlab("link model bare.tsv --out x.tsv", status=1)
    spanlab("link model bare.tsv --texts cases --out from-texts.tsv")
    assert rows(tmp_path / "linked.tsv") == rows(tmp_path / "from-texts.tsv") == norm

    gold = {(d.id, m.label, str(m.start), str(m.end)) for d in demo.evaluation for m in d.mentions}
    right = sum((name, *rest) in gold for name, _, *rest, _ in ner[1:])
    for source in ("demo", "cases"):
        scores = json.loads(spanlab(f"score {source} linked.tsv --json"))
        assert scores["f1"] == pytest.approx(2 * right / (len(gold) + len(ner) - 1))
    assert f"{scores['f1']:.4f}" in spanlab("score demo linked.tsv")
    assert "p = 0.0001" in spanlab("score demo cases --task norm --versus linked.tsv")


def test_train_passes_its_settings_to_a_transformer(spanlab, backbones):
    backbone = backbones["wordpiece"]
    settings = f"--backbone {backbone} --seed 4 -p epochs 1 -p learning_rate 1e-3"
    spanlab(f"train --tagger transformer --corpus demo --out m {settings}")
    tagger = System.load("m").tagger
    assert (tagger.seed, len(tagger.history), tagger.learning_rate) == (4, 1, 1e-3)


def test_a_bad_file_among_many_leaves_the_earlier_output(spanlab, tmp_path):
    spanlab("train --tagger dictionary --corpus demo --out model")
    write(tmp_path / "cases/a.txt", "Tiene un perro")
    spanlab("tag model cases/a.txt --out out.tsv")
    write(tmp_path / "cases/b.txt", "Niño".encode("cp1252"))
    assert "b.txt, line 1: not UTF-8" in spanlab("tag model cases --out out.tsv", status=1)
    assert rows(tmp_path / "out.tsv")[1:] == [["a", "T1", "SPECIES", "9", "14", "perro"]]
    assert "replace the input" in spanlab("link model out.tsv --out out.tsv", status=1)
    assert "--linker svm" in spanlab("link model out.tsv --out other.tsv", status=1)
    assert "Give a .tsv file" in spanlab("tag model cases/a.txt --out out.json", status=1)
    assert "no spanlab system" in spanlab("tag cases cases/a.txt --out x.tsv", status=1)


def test_fragmentation_lists_each_tokenizer(spanlab, backbones, tmp_path):
    write(tmp_path / "unknown.txt", "[UNK]\n")
    line = f"fragmentation --corpus demo --tokenizer unknown.txt {backbones['byte-level']}"
    whole, cut = json.loads(spanlab(f"{line} --json"))
    assert (whole["tokenizer"], whole["pieces_per_word"]) == ("unknown.txt", 1)
    assert cut["pieces_per_mention"] > cut["pieces_per_word"] > 1
    assert f"{cut['pieces_per_word']:.3f}" in spanlab(line)


def test_figures_redraws_every_reference_figure(spanlab, tmp_path):
    spanlab("figures --out drawn")
    drawn = sorted(path.name for path in (tmp_path / "drawn").iterdir())
    recorded = list(store.bundled("figures").iterdir())
    assert drawn == sorted({name for p in recorded for name in (p.name, f"{p.stem}.pdf")})
    assert len(drawn) >= 36


def test_scoring_and_help_load_no_heavy_library(tmp_path):
    table = write(tmp_path / "t.tsv", "filename\tlabel\toff0\toff1\na\tS\t0\t1\n")
    script = (
        "import sys; from spanlab.cli import main; main(['score', *sys.argv[1:] * 2]);"
        "assert not {'torch', 'flair', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, table], check=True)
