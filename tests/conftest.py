"""Shared fixtures. No test reaches the network or the user's cache."""

import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from hypothesis import settings
from samples import write_dump

from spanlab import load_corpus
from spanlab.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")

os.environ["HF_HUB_OFFLINE"] = "1"
PUBLIC_DATA = os.environ.pop("SPANLAB_DATA", None)


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPANLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SPANLAB_ZENODO", "unset://")  # fails before any connection
        patch.setenv("SPANLAB_NCBI", "unset://")
        yield


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPANLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server(tmp_path, monkeypatch, own_cache):
    """A local server in place of Zenodo and NCBI: its folder, and its address."""
    site = tmp_path / "site"
    site.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    address = f"http://127.0.0.1:{server.server_port}"
    for name in ("SPANLAB_ZENODO", "SPANLAB_NCBI"):
        monkeypatch.setenv(name, address)
    yield site, address
    server.shutdown()
    server.server_close()


@pytest.fixture
def spanlab(capsys, tmp_path, monkeypatch):
    """Runs a command line in a new folder. It returns the output, or the error if one is due."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


@pytest.fixture(scope="session")
def taxonomy(tmp_path_factory):
    return write_dump(tmp_path_factory.mktemp("taxonomy"))


@pytest.fixture
def public_data(monkeypatch):
    """The folder of public corpora, for the tests that need them."""
    if not PUBLIC_DATA:
        pytest.skip("SPANLAB_DATA is not set")
    monkeypatch.setenv("SPANLAB_DATA", str(Path(PUBLIC_DATA).resolve()))
    return Path(PUBLIC_DATA).resolve()


@pytest.fixture(scope="session")
def demo():
    return load_corpus("demo")


@pytest.fixture(scope="session")
def backbones(demo, tmp_path_factory):
    """Tiny random encoders, one for each family of tokenizer, with vocabularies of their own.

    They are the same in every run, which the library's WordPiece and Unigram trainers are not.
    """
    import tokenizers as tk
    import torch
    import transformers as tr

    from spanlab.pretraining.encoders import vocabulary_of

    texts = [document.text for document in demo.training]
    specials = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
    learned = vocabulary_of(900, texts).get_vocab()
    pieces = [*specials, *sorted(learned, key=learned.get)[5:]]
    spaced = [piece[2:] if piece[:2] == "##" else f"▁{piece}" for piece in pieces[4:]]
    unigram = tk.SentencePieceUnigramTokenizer()
    alone = ["▁", *sorted(set("".join(texts)) - {*spaced, " ", "\n"})]
    unigram.model = tk.models.Unigram([(p, -1.0) for p in (*specials, *spaced, *alone)], 3)
    byte_level = tk.ByteLevelBPETokenizer()
    byte_level.train_from_iterator(texts, 900, special_tokens=specials, show_progress=False)
    word_piece = tk.BertWordPieceTokenizer({p: n for n, p in enumerate(pieces)}, lowercase=False)
    families = {
        "wordpiece": (word_piece, tr.BertConfig),
        "byte-level": (byte_level, tr.RobertaConfig),
        "sentencepiece": (unigram, tr.XLMRobertaConfig),
    }
    folders = {}
    for name, (tokenizer, config) in families.items():
        tokenizer.add_special_tokens(specials)
        backend = tk.Tokenizer.from_str(tokenizer.to_str())
        backend.post_processor = tk.processors.TemplateProcessing(
            single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
        )
        folders[name] = folder = tmp_path_factory.mktemp(name)
        tr.PreTrainedTokenizerFast(
            tokenizer_object=backend, pad_token="[PAD]", mask_token="[UNK]"
        ).save_pretrained(folder)
        torch.manual_seed(0)
        shape = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
        tr.AutoModel.from_config(
            config(
                vocab_size=backend.get_vocab_size(),
                num_hidden_layers=2,
                max_position_embeddings=130,
                pad_token_id=1,
                **shape,
            )
        ).save_pretrained(folder)
    return folders
