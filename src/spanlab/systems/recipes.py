"""The three papers' tagging systems, as settings of shared parts.

The backbones and budgets here suit a CPU. The `gpu` profile has the papers' own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from spanlab.taggers.aggregation import Aggregation
from spanlab.taggers.ensemble import EnsembleTagger
from spanlab.taggers.recipe import RecipeTagger
from spanlab.taggers.rules import FIVE_RULES, Rule
from spanlab.text.tags import Scheme
from spanlab.text.tweets import Splitting
from spanlab.text.units import Splitter, Unit

_MBERT = "google-bert/bert-base-multilingual-cased"


@dataclass(kw_only=True)
class VacaSerranoTagger(EnsembleTagger):
    """Encoders that read whole documents in windows and vote within words.

    The default is the paper's fourth run, which was the best of its five on our tuning slice:
    three members, one of them adapted, of which two must agree.
    """

    name = "vaca-serrano"
    member_defaults: ClassVar[Mapping[str, Any]] = {
        "tagger": "recipe",
        "scheme": "IO",
        "training_unit": "document",
        "window": 512,
        "overlap": 128,
        "aggregation": "majority",
        "rules": ["brackets"],
        "stop_on": "tokens",
        "negatives": 1.0,
        "epochs": 3,
        "learning_rate": 7e-5,
        "batch_tokens": 1024,
        "attention_dropout": False,
    }

    members: list[str | dict[str, Any]] = field(
        default_factory=lambda: [
            {"backbone": _MBERT},
            {"backbone": "FacebookAI/xlm-roberta-base"},
            {"adaptation_tokens": 600_000},
        ]
    )
    votes: PositiveInt = 2

    @classmethod
    def configured(cls, settings: Mapping[str, Any]) -> Self:
        """A `backbone` asks for the recipe on that encoder alone."""
        alone = {"members": [{}], "votes": 1} if "backbone" in settings else {}
        return super().configured({**alone, **settings})


@dataclass(kw_only=True)
class PartnerTagger(RecipeTagger):
    """mBERT, trained on single sentences and run on three at a time, with the paper's rules."""

    name = "partner"

    backbone: str = _MBERT
    scheme: Scheme = "IO"
    splitter: Splitter = "period"
    reading_unit: Unit | None = 3
    by_piece: bool = True
    rules: list[Rule] = field(default_factory=lambda: ["merge", *FIVE_RULES, "propagate"])
    window: PositiveInt = 512
    overlap: NonNegativeInt = 128
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 5e-5


@dataclass(kw_only=True)
class KuEdTagger(RecipeTagger):
    """Whole tweets, split into words first. It cuts hashtags by their text, never by the gold."""

    name = "ku-ed"

    words: Splitting = "hashtags"
    replace_emoji: bool = True
    training_unit: Unit = "document"
    aggregation: Aggregation = "first"
    rules: list[Rule] = field(default_factory=lambda: ["three-characters"])
    negatives: Annotated[float, Field(ge=0, le=1)] = 1.0
    epochs: PositiveInt = 3
    weight_decay: NonNegativeFloat = 1e-5
