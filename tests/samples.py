"""Small documents and files for the tests."""

from spanlab.corpora.demo import parse_case

TINY_BILSTM = {"lm_characters": 20_000, "fasttext_epochs": 2, "hidden_size": 16, "epochs": 2}
TINY_TRANSFORMER = {"learning_rate": 1e-2, "freeze_embeddings": False, "epochs": 2}


def case(marked, name="case"):
    """A document from text with `[mention](LABEL code)` marks."""
    return parse_case(name, marked)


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
