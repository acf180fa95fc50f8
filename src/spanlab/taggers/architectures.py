"""The BERT-like encoders whose weights spanlab can run by itself, and the names of their parts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Names(NamedTuple):
    """Where an architecture keeps the parts of a layer."""

    layer: str
    query_key_value: tuple[str, str, str]
    attended: str
    first_norm: str
    widen: str
    narrow: str
    second_norm: str


_BERT = Names(
    "encoder.layer",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT = Names(
    "transformer.layer",
    ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
)
FAMILIES = {
    "bert": ("bert", _BERT),
    "distilbert": ("distilbert", _DISTILBERT),
    **dict.fromkeys(("roberta", "xlm-roberta", "camembert"), ("roberta", _BERT)),
}
"""By `model_type`: the prefix of the encoder's weights, and the names in a layer."""


def current_name(name: str) -> str:
    """Transformers 5 saves a weight under the name that it had in the backbone's own file."""
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def is_supported(config: Mapping[str, Any]) -> bool:
    return (
        config["model_type"] in FAMILIES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def upper_half[T](states: Sequence[T]) -> Sequence[T]:
    """Of the embeddings and each layer's output, those whose mean describes a piece.

    >>> upper_half(range(9))
    range(5, 9)
    """
    return states[(len(states) + 1) // 2 :]
