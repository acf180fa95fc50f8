"""Adding a domain's words to a pretrained encoder's vocabulary."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from spanlab import store
from spanlab.errors import SpanlabError
from spanlab.text.subwords import (
    continuing_prefix,
    from_hub,
    plain_copy,
    pretrained_tokenizer,
    unknown_id,
)
from spanlab.text.words import words

_REVISION = 1


def split_words(tokenizer: Tokenizer, texts: Sequence[str], count: int) -> dict[str, list[int]]:
    """The commonest words that the tokenizer cuts up: each as one piece, with its parts' ids."""
    counts = Counter(word for text in texts for word in words(text) if word.isalpha())
    prefix, unknown = continuing_prefix(tokenizer), unknown_id(tokenizer)
    found: dict[str, list[int]] = {}
    for word, _ in counts.most_common():
        if len(found) == count:
            break
        cut = tokenizer.encode(f" {word}", add_special_tokens=False)
        piece = "".join(part.removeprefix(prefix) for part in cut.tokens)
        if len(cut.ids) > 1 and unknown not in cut.ids and tokenizer.token_to_id(piece) is None:
            found[piece] = cut.ids
    return found


def with_pieces(tokenizer: Tokenizer, pieces: Sequence[str]) -> Tokenizer:
    """The new pieces take the next ids, and are preferred wherever a whole word is one of them."""
    content = json.loads(tokenizer.to_str())
    model: dict[str, Any] = content["model"]
    if len(model["vocab"]) != tokenizer.get_vocab_size():
        raise SpanlabError("This tokenizer has added tokens already. Choose another backbone.")
    if model["type"] == "Unigram":
        top = max(score for _, score in model["vocab"] if score < 0)
        model["vocab"] += [[piece, top] for piece in pieces]
    else:
        model["vocab"] |= {piece: at for at, piece in enumerate(pieces, len(model["vocab"]))}
        model |= {"ignore_merges": True} if model["type"] == "BPE" else {}
    return Tokenizer.from_str(json.dumps(content))


def extended(backbone: str, texts: Sequence[str], count: int) -> Path:
    """The encoder with `count` more words, each starting as the mean of its pieces' embeddings."""

    def build(folder: Path) -> None:
        import torch
        from transformers import PreTrainedTokenizerFast

        from spanlab.devices import seeded

        old = pretrained_tokenizer(backbone)
        added = split_words(plain_copy(old.backend_tokenizer), texts, count)
        PreTrainedTokenizerFast(
            tokenizer_object=with_pieces(old.backend_tokenizer, list(added)),
            model_max_length=old.model_max_length,
            **old.special_tokens_map,
        ).save_pretrained(folder)
        with seeded(0), torch.no_grad():
            model = from_hub("AutoModelForMaskedLM", backbone)
            model.resize_token_embeddings(len(old) + len(added), mean_resizing=False)
            tables = [
                model.get_input_embeddings().weight,
                *model.get_output_embeddings().parameters(),
            ]
            for table in tables:
                for row, ids in enumerate(added.values(), len(old)):
                    table[row] = table[ids].mean(dim=0)
        model.save_pretrained(folder)

    key = store.fingerprint(
        _REVISION, "added", backbone, store.stamp_if_path(backbone), texts, count
    )
    return store.cached("encoders", key, build)
