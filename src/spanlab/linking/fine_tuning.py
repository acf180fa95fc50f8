"""The settings of a component that fine-tunes classifiers, which need no torch to be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from spanlab.components import Component
from spanlab.text.subwords import pretrained_tokenizer

_ADAPTATION_RATE = 7e-5


class Text(NamedTuple):
    """What a classifier reads. Only `before` and `after` give way when it is too long."""

    opening: str = ""
    before: str = ""
    core: str = ""
    after: str = ""


@dataclass(kw_only=True)
class FineTuning(Component):
    backbone: str = "distilbert/distilbert-base-multilingual-cased"
    adaptation_tokens: NonNegativeInt = 0
    epochs: PositiveInt = 4
    patience: PositiveInt = 2
    learning_rate: PositiveFloat = 7e-5
    weight_decay: NonNegativeFloat = 0.01
    warmup: Annotated[float, Field(ge=0, le=1)] = 0.06
    adam_epsilon: PositiveFloat = 1e-8
    batch_tokens: PositiveInt = 1024
    batch_size: PositiveInt | None = None
    negatives: Annotated[float, Field(gt=0, le=1)] = 0.2
    window: PositiveInt = 128
    freeze_embeddings: bool = True
    bfloat16: bool = True
    tuning_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @property
    def uses_unlabelled(self) -> bool:
        return bool(self.adaptation_tokens)

    def check(self) -> None:
        pretrained_tokenizer(self.backbone)

    def _source(self, unlabelled: Sequence[str]) -> str:
        """The name or folder of the encoder to fine-tune."""
        from spanlab.pretraining.masked import Masking, adapted

        if not self.adaptation_tokens:
            return self.backbone
        masking = Masking(
            self.adaptation_tokens,
            _ADAPTATION_RATE,
            freeze_embeddings=self.freeze_embeddings,
            bfloat16=self.bfloat16,
        )
        return str(adapted(self.backbone, unlabelled, masking))
