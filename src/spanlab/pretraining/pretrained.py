"""Loading a Hugging Face encoder so that it trains quickly on this machine."""

from typing import Any

import torch
from torch import nn

from spanlab.devices import best_device
from spanlab.text.subwords import from_hub


class QuickDropout(nn.Dropout):
    """Takes four decisions from each random number. On a CPU, torch draws one each, on one core."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 0.999):
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        return (input * (draws >= round(self.p * 2**16) - 2**15)).div_(1 - self.p)


def load_model(
    auto_class: str, source: str, *, attention_dropout: bool = True, **options: Any
) -> Any:
    """The model in float32 on the best device."""
    device = best_device()
    if device.type == "cpu":  # where fused attention is the slower, for sentences with dropout
        options["attn_implementation"] = "eager"
    if not attention_dropout:
        config = from_hub("AutoConfig", source)
        names = ("attention_probs_dropout_prob", "attention_dropout")
        options |= {name: 0.0 for name in names if hasattr(config, name)}
    model = from_hub(auto_class, source, **options)
    for parent in list(model.modules()) if device.type == "cpu" else ():
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, QuickDropout(child.p))
    return model.to(device, torch.float32)
