"""Encoders made here: a small one pretrained on the unlabelled text, and random ones."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tokenizers

from spanlab import store
from spanlab.corpora.catalogue import data_folder
from spanlab.text.subwords import load_tokenizer

SMALL = "small"
_REVISION = 1
_BETO, _BETO_FILE = "dccuchile/bert-base-spanish-wwm-cased", "vocabularies/beto-cased-vocab.txt"
_SPECIALS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_SMALL_SHAPE = {
    "num_hidden_layers": 4,
    "hidden_size": 256,
    "num_attention_heads": 4,
    "intermediate_size": 682,
    "max_position_embeddings": 514,
    "global_attn_every_n_layers": 1,
    "reference_compile": False,  # it would compile anew for batches of each shape
}


def vocabulary_of(vocabulary: int | str, texts: Sequence[str]) -> tokenizers.Tokenizer:
    """WordPiece of at most that size, learned from the texts; or "beto", or any named tokenizer."""
    if vocabulary == "beto":
        data = data_folder()
        vocabulary = str(data / _BETO_FILE) if data and (data / _BETO_FILE).is_file() else _BETO
    if isinstance(vocabulary, str):
        return load_tokenizer(vocabulary)
    learner = tokenizers.BertWordPieceTokenizer(lowercase=False)
    forms = learner.normalize(" ".join({form for text in texts for form in text.split()}))
    inner = {c for word, _ in learner.pre_tokenizer.pre_tokenize_str(forms) for c in word[1:]}
    # The trainer breaks ties by id, and would number these pieces anew in every run.
    numbered = [*_SPECIALS, *(f"##{letter}" for letter in sorted(inner))]
    options = {"special_tokens": numbered, "limit_alphabet": len(set(forms))}
    learner.train_from_iterator(texts, vocab_size=vocabulary, show_progress=False, **options)
    plain = tokenizers.BertWordPieceTokenizer(learner.get_vocab(), lowercase=False)
    return tokenizers.Tokenizer.from_str(plain.to_str())


def save_untrained(
    folder: Path, vocabulary: tokenizers.Tokenizer, kind: str, auto_class: str, **shape: Any
) -> None:
    """Save a randomly initialised model of that `model_type`, with the tokenizer."""
    import transformers

    from spanlab.devices import seeded

    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=vocabulary, pad_token="[PAD]", mask_token="[MASK]", model_max_length=512
    )
    tokenizer.save_pretrained(folder)
    specials = {f"{name}_token_id": None for name in ("bos", "eos", "cls", "sep")}
    shape = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, **shape}
    config = transformers.AutoConfig.for_model(kind, **specials, **shape)
    with seeded(0):
        getattr(transformers, auto_class).from_config(config).save_pretrained(folder)


def small_encoder(texts: Sequence[str], vocabulary: int | str, tokens: int) -> Path:
    """Pretrain, or find in the cache, a four-layer ModernBERT that has read `tokens` subwords.

    Its rotary positions need no learning, which matters on so small a budget.
    """
    from spanlab.pretraining.masked import Masking, train

    def build(folder: Path) -> None:
        masking = Masking(tokens, learning_rate=2e-3, share=0.3, freeze_embeddings=False)
        with TemporaryDirectory(dir=folder) as start:
            pieces = vocabulary_of(vocabulary, texts)
            save_untrained(
                Path(start), pieces, "modernbert", "AutoModelForMaskedLM", **_SMALL_SHAPE
            )
            train(start, texts, masking, folder)

    stamp = store.stamp_if_path(vocabulary) if isinstance(vocabulary, str) else None
    key = store.fingerprint(_REVISION, SMALL, texts, vocabulary, stamp, tokens)
    return store.cached("encoders", key, build)
