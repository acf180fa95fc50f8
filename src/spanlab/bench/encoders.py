"""Randomly initialised encoders of real sizes, for a GPU that has no network."""

from collections.abc import Sequence
from pathlib import Path

from spanlab.pretraining.encoders import save_untrained, vocabulary_of

SHAPES = {"tiny": (2, 32), "base": (12, 768), "large": (24, 1024)}
"""Layers and width."""

_VOCABULARY = 50_000  # about that of the Spanish and biomedical RoBERTas


def random_encoder(shape: str, texts: Sequence[str], folder: Path) -> Path:
    """Save a BERT, with a WordPiece vocabulary that is learned from the texts."""
    layers, width = SHAPES[shape]
    save_untrained(
        folder,
        vocabulary_of(_VOCABULARY, texts),
        "bert",
        "AutoModel",
        vocab_size=_VOCABULARY,
        num_hidden_layers=layers,
        hidden_size=width,
        num_attention_heads=max(2, width // 64),
        intermediate_size=4 * width,
    )
    return folder
