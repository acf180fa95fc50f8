"""Subword tokenizers, and the alignment of their pieces with our words."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import BertWordPieceTokenizer, Tokenizer

from spanlab import store
from spanlab.errors import SpanlabError, first_line
from spanlab.text.words import Spans, overlapping, sentences, word_spans


@dataclass(frozen=True)
class Pieces:
    """One text as a tokenizer cuts it, sentence by sentence, without special tokens."""

    ids: NDArray[np.int64]
    spans: Spans
    sentences: list[tuple[int, int]]
    """Ranges of piece indices."""
    words: Spans

    def of_words(self) -> Spans:
        """Each word's range of pieces. A piece that spans two words belongs to both."""
        return overlapping(self.spans, self.words)

    def inner_cuts(self) -> set[int]:
        """The offsets at which a word is cut."""
        return set(self.spans[:, 0].tolist()) - set(self.words[:, 0].tolist())


def cut(
    tokenizer: Tokenizer,
    text: str,
    words: Spans | None = None,
    groups: Sequence[tuple[int, int]] | None = None,
) -> Pieces:
    """Cut the text as it stands, so that a model sees the spacing that it was pretrained on.

    `words` and `groups`, ranges of their indices, replace our own words and sentences.
    """
    words = word_spans(text) if words is None else words
    groups = sentences(text, words) if groups is None else groups
    bounds = [(words[first, 0], words[last - 1, 1]) for first, last in groups]
    encodings = tokenizer.encode_batch([text[s:e] for s, e in bounds], add_special_tokens=False)
    sizes = [len(encoding) for encoding in encodings]
    ids = np.fromiter(chain.from_iterable(e.ids for e in encodings), np.int64)
    spans = np.array([span for e in encodings for span in e.offsets], np.int64).reshape(-1, 2)
    spans += np.repeat(np.array([start for start, _ in bounds], np.int64), sizes)[:, None]
    # Tokenizers disagree on whether a piece's span holds the space before it. Start each piece
    # inside a word; a piece that is only a space goes with the first character of the next one.
    word = np.minimum(overlapping(words, spans)[:, 0], len(words) - 1)
    spans[:, 0] = np.maximum(spans[:, 0], words[word, 0])
    spans[:, 1] = np.maximum.accumulate(np.maximum(spans[:, 1], spans[:, 0] + 1))
    return Pieces(ids, spans, list(pairwise(np.cumsum([0, *sizes]).tolist())), words)


def cut_apart(
    tokenizer: Tokenizer, text: str, words: Spans, groups: Sequence[tuple[int, int]]
) -> Pieces:
    """Cut as if a space stood between every two words, so that no piece crosses a boundary."""
    sizes = words[:, 1] - words[:, 0]
    starts = np.cumsum(sizes + 1) - sizes - 1
    spaced = " ".join(text[start:end] for start, end in words.tolist())
    pieces = cut(tokenizer, spaced, np.stack([starts, starts + sizes], axis=1), groups)
    word = np.searchsorted(starts, pieces.spans - [0, 1], side="right") - 1
    spans = np.minimum(pieces.spans + (words[:, 0] - starts)[word], words[:, 1][word])
    return Pieces(pieces.ids, spans, pieces.sentences, words)


def longest_input(config: Mapping[str, Any], of_tokenizer: int) -> int:
    """The most pieces that an encoder reads at once, special ones included."""
    # RoBERTa-like models count two positions that no token may take.
    positions: int = config.get("max_position_embeddings", 0) - 2
    return min(of_tokenizer, max(positions, 0) or 2**31)


def plain_copy(tokenizer: Any) -> Tokenizer:
    """A copy that never truncates or pads, and reads `[SEP]` in a text as text."""
    return _plain(tokenizer.to_str())


def _plain(serialised: str) -> Tokenizer:
    copy = Tokenizer.from_str(serialised)
    copy.no_truncation()
    copy.no_padding()
    copy.encode_special_tokens = True
    return copy


def unknown_id(tokenizer: Tokenizer) -> int:
    """The id of the unknown piece, or -1 for a tokenizer that can spell anything."""
    if hasattr(tokenizer.model, "unk_token"):
        piece = tokenizer.model.unk_token
        found = tokenizer.token_to_id(piece) if piece else None
    else:  # a Unigram model shows it only when serialised
        found = json.loads(tokenizer.to_str())["model"].get("unk_id")
    return -1 if found is None else int(found)


def continuing_prefix(tokenizer: Tokenizer) -> str:
    """What marks a piece that goes on with a word, as `##` does in WordPiece."""
    return getattr(tokenizer.model, "continuing_subword_prefix", None) or ""


def from_hub(auto_class: str, name: str, **options: Any) -> Any:
    """Call a Transformers `Auto` class on a model's name or folder, quietly, with our error."""
    import transformers

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        loader = getattr(transformers, auto_class)
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise SpanlabError(
            f"Cannot load the model {name!r} ({first_line(error)}). Check its name on "
            "huggingface.co and your connection, or give the path of a folder that holds it."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def pretrained_tokenizer(name: str) -> Any:
    tokenizer = from_hub("AutoTokenizer", name)
    if not getattr(tokenizer, "is_fast", False):
        raise SpanlabError(
            f"{name!r} has no fast tokenizer, and only those give character offsets. "
            "Choose a model that has a tokenizer.json."
        )
    return tokenizer


def load_tokenizer(name: str) -> Tokenizer:
    """Load a model's tokenizer by name or folder, a `tokenizer.json`, or a WordPiece vocabulary."""
    path = Path(name)
    if not path.is_file():
        # Transformers takes seconds to import, so what it makes of a name is kept in the cache.
        def resolve(folder: Path) -> None:
            pretrained_tokenizer(name).backend_tokenizer.save(str(folder / "tokenizer.json"))

        key = store.fingerprint(name, store.stamp_if_path(name))
        path = store.cached("tokenizers", key, resolve) / "tokenizer.json"
    try:
        content = path.read_text("utf-8-sig")
        is_json = path.suffix.lower() == ".json"
        return _plain(content if is_json else _word_pieces(content).to_str())
    except Exception as error:  # the tokenizers library raises plain Exceptions
        raise SpanlabError(
            f"{path} is not a tokenizer ({first_line(error)}). Give a tokenizer.json, or a "
            "WordPiece vocabulary with one piece a line and [UNK] among them."
        ) from error


def _word_pieces(content: str) -> Any:
    """A vocabulary does not state its normaliser, but shows whether case and accents survive."""
    pieces = [line.strip() for line in content.split("\n")]
    if "[UNK]" not in pieces:
        raise ValueError("it has no [UNK]")
    letters = {c for piece in pieces if not piece.startswith("[") for c in piece if c.isalpha()}
    lowercase = not any(c.isupper() and c.isascii() for c in letters)
    accents = any(unicodedata.combining(unicodedata.normalize("NFD", c)[-1]) for c in letters)
    unique = dict.fromkeys([*pieces, "[CLS]", "[SEP]"])
    return BertWordPieceTokenizer(
        {piece: index for index, piece in enumerate(unique)},
        lowercase=lowercase,
        strip_accents=lowercase and not accents,
    )
