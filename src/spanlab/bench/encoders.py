"""Randomly initialised encoders of real sizes, for a GPU that has no network."""

from collections.abc import Sequence
from pathlib import Path

SHAPES = {"tiny": (2, 32), "base": (12, 768), "large": (24, 1024)}
"""Layers and width."""

_VOCABULARY = 50_000  # about that of the Spanish and biomedical RoBERTas


def random_encoder(shape: str, texts: Sequence[str], folder: Path) -> Path:
    """Save a BERT, with a WordPiece vocabulary that is learned from the texts."""
    import tokenizers
    import torch
    import transformers

    learner = tokenizers.BertWordPieceTokenizer(lowercase=False)
    learner.train_from_iterator(texts, vocab_size=_VOCABULARY, show_progress=False)
    backend = tokenizers.Tokenizer.from_str(learner.to_str())
    ends = [(piece, backend.token_to_id(piece)) for piece in ("[SEP]", "[CLS]")]
    backend.post_processor = tokenizers.processors.BertProcessing(*ends)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]", model_max_length=512
    ).save_pretrained(folder)
    layers, width = SHAPES[shape]
    config = transformers.BertConfig(
        vocab_size=_VOCABULARY,
        num_hidden_layers=layers,
        hidden_size=width,
        num_attention_heads=max(2, width // 64),
        intermediate_size=4 * width,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(folder)
    return folder
