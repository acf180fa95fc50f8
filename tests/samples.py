"""Small documents and files for the tests."""

import os
import signal
import time

import numpy as np

from spanlab import Tagger
from spanlab.corpora.demo import parse_case
from spanlab.machine import has_gpu

TINY_BILSTM = {"lm_characters": 20_000, "fasttext_epochs": 2, "hidden_size": 16, "epochs": 2}
TINY_TRANSFORMER = {"learning_rate": 1e-2, "freeze_embeddings": False, "epochs": 2}
TINY_BEST = {"networks": 1, "hidden_size": 16, "epochs": 3, "dropout": 0, "learning_rate": 1e-2}
QUICK_LEARNER = {"learning_rate": 4e-3, "epochs": 5}
"""What a tiny transformer needs to learn something of the demo corpus."""
FILLER = ["tiene", "fiebre", "y", "tos", "con", "dolor"]


def case(marked, name="case"):
    """A document from text with `[mention](LABEL code)` marks."""
    return parse_case(name, marked)


def lessons(count=120):
    """A task that the tiniest model can learn: two mentions anywhere among filler words."""
    generator = np.random.default_rng(0)
    choices = [*FILLER, *FILLER, "[perro](PET 1)", "[madre](KIN 2)"]
    return [case(" ".join(generator.choice(choices, 30)) + ".", f"d{i}") for i in range(count)]


def tiny_transformer(backbones, **settings):
    return Tagger.create(
        "transformer", backbone=backbones["wordpiece"], **TINY_TRANSFORMER | settings
    )


def tagged_by(model, documents):
    """For a worker without a GPU."""
    assert not has_gpu()
    return Tagger.load(model).predict(documents)


def die_once(folder, number):
    """A piece of work for a worker. It notes each start, and the first on 5 kills its process."""
    is_first = not list(folder.glob(f"{number}-*"))
    (folder / f"{number}-{time.time_ns()}").touch()
    if number == 5 and is_first:
        time.sleep(1)  # while the results before it are fetched
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def found(document):
    return [(document.text_of(mention), mention.label) for mention in document.mentions]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_brat(folder, documents, codes=True):
    for document in documents:
        lines = []
        for number, m in enumerate(document.mentions, 1):
            lines.append(f"T{number}\t{m.label} {m.start} {m.end}\t{document.text_of(m)}\n")
            if codes:
                lines.append(f"#{number}\tAnnotatorNotes T{number}\t{'|'.join(m.codes)}\n")
        write(folder / f"{document.id}.txt", document.text)
        write(folder / f"{document.id}.ann", "".join(lines))
    return folder


def rows(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()]


# Model-written, in the manner of NCBI's: a number, its parent's, and its names.
TAXA = [
    (1, 1, "root"),
    (2, 1, "Bacteria"),
    (1279, 2, "Staphylococcus"),
    (1280, 1279, "Staphylococcus aureus"),
    (28035, 1279, "Staphylococcus lugdunensis"),
    (561, 2, "Escherichia"),
    (562, 561, "Escherichia coli"),
    (194, 2, "Campylobacter"),
    (195, 194, "Campylobacter coli"),
    (171, 2, "Leptospira"),
    (2759, 1, "Eukaryota"),
    (5758, 2759, "Entamoeba"),
    (110766, 5758, "Entamoeba coli"),
    (6264, 2759, "Toxocara"),
    (6265, 6264, "Toxocara canis"),
    (6266, 6264, "Toxocara cati"),
    (33554, 2759, "Carnivora"),
    (9615, 33554, "Canis lupus familiaris", "dog"),
    (9685, 33554, "Felis catus", "domestic cat"),
    (9669, 33554, "Mustela putorius furo", "domestic ferret"),
    (9606, 2759, "Homo sapiens", "human"),
    (10239, 1, "Viruses"),
    (10407, 10239, "Hepatitis B virus"),
    (3052230, 10239, "Hepacivirus hominis", "Hepatitis C virus"),
]


def write_dump(folder):
    def lines(records):
        return "".join("\t|\t".join(map(str, record)) + "\t|\n" for record in records)

    names = [(code, name, "", "common name") for code, _, _, *own in TAXA for name in own]
    names += [(code, name, "", "scientific name") for code, _, name, *_ in TAXA]
    names += [(562, "Castellani and Chalmers 1919", "", "authority")]
    write(folder / "names.dmp", lines(names))
    write(
        folder / "nodes.dmp", lines((code, parent, "no rank", "", 0) for code, parent, *_ in TAXA)
    )
    write(folder / "merged.dmp", lines([(11103, 3052230)]))
    return folder
