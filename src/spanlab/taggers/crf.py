"""A linear-chain CRF's loss and best path, for Flair's `transitions[to, from]`.

Flair's own build a matrix of tags by tags for every word, and the gradient of all of them at every
step, which takes minutes an epoch with many labels. Batches are padded, and longest first.
"""

from dataclasses import dataclass

import numpy as np
import torch

from spanlab.text.batches import Array


def _last(padded: torch.Tensor, lengths: Array) -> torch.Tensor:
    """What each row holds at its last word."""
    return padded[torch.arange(len(lengths)), torch.from_numpy(lengths - 1)]


@dataclass(frozen=True)
class Crf:
    transitions: torch.Tensor
    start: int
    stop: int

    def loss(self, emissions: torch.Tensor, tags: torch.Tensor, lengths: Array) -> torch.Tensor:
        """The summed negative log-likelihood of the `tags`."""
        real = torch.from_numpy(np.arange(tags.shape[1]) < lengths[:, None]).to(tags.device)
        every = torch.eye(len(self.transitions), device=tags.device)
        chosen = every[tags]  # products, since the gradient of an index adds up in any order
        before = torch.cat([every[self.start].expand(len(tags), 1, -1), chosen[:, :-1]], dim=1)
        steps = ((emissions + before @ self.transitions.T) * chosen).sum(dim=2)
        gold = (steps * real).sum() + (_last(chosen, lengths) @ self.transitions[self.stop]).sum()

        # The sum over paths, as products of matrices that are rescaled at each word.
        peaks = emissions.detach().amax(dim=2, keepdim=True)
        first, *others = (emissions - peaks).double().exp().unbind(dim=1)
        moves = self.transitions.double().exp().T
        weights, totals = [first * moves[self.start]], []
        for word in others:
            totals.append(weights[-1].detach().sum(dim=1, keepdim=True))
            weights.append((weights[-1] / totals[-1]) @ moves * word)
        scales = torch.cat([torch.ones_like(first[:, :1]), *totals], dim=1).log() + peaks[..., 0]
        closing = _last(torch.stack(weights, dim=1), lengths) @ moves[:, self.stop]
        return (closing.log().sum() + (scales * real).sum() - gold).float()

    def marginal_scores(
        self, emissions: torch.Tensor, lengths: Array
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """For each word and tag, the log-weights of the paths up to it and of those after it.

        Their sum is the tag's log-probability.
        """
        moves, words = self.transitions.double().exp(), emissions.double().unbind(dim=1)

        def moved(scores: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
            peak = scores.amax(dim=1, keepdim=True)
            return ((scores - peak).exp() @ by).log() + peak

        before = [words[0] + self.transitions[:, self.start]]
        for word in words[1:]:
            before.append(moved(before[-1], moves.T) + word)
        stop = self.transitions[self.stop].double().expand_as(words[0])
        after = [stop]
        for place in range(len(words) - 1, 0, -1):
            going = int((lengths > place).sum())
            after.append(torch.cat([moved(after[-1] + words[place], moves)[:going], stop[going:]]))
        total = (before[0] + after[-1]).logsumexp(dim=1)[:, None, None]
        return (torch.stack(before, dim=1) - total).float(), torch.stack(after[::-1], dim=1).float()

    def decode(self, emissions: torch.Tensor, lengths: Array) -> tuple[torch.Tensor, torch.Tensor]:
        """The best tags, and Flair's confidence: the share of the best path that ends at a word."""
        scores, pointers = [emissions[:, 0] + self.transitions[:, self.start]], []
        for word in emissions.unbind(dim=1)[1:]:
            best, origin = (scores[-1][:, None] + self.transitions).max(dim=2)
            scores.append(best + word)
            pointers.append(origin)
        every = torch.stack(scores, dim=1)
        last = _last(every, lengths) + self.transitions[self.stop]
        path = [last.argmax(dim=1)]
        for place, origin in reversed(list(enumerate(pointers, 1))):
            going, tags = int((lengths > place).sum()), path[-1].clone()
            tags[:going] = origin[:going].gather(1, tags[:going, None])[:, 0]
            path.append(tags)
        return torch.stack(path[::-1], dim=1), every.softmax(dim=2).amax(dim=2)
