"""Other cuts of the same words into pieces of the same vocabulary."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from tokenizers import Tokenizer

from spanlab.text.subwords import Pieces, continuing_prefix, unknown_id

_SPACES = "▁Ġ"
"""How SentencePiece and byte-level vocabularies write the space before a word."""
_LONGEST_PIECE = 24


class Recutter:
    """Gives a word `extra` more pieces, by halving its longest ones, as far as its letters go.

    With `elsewhere`, it has that many pieces but as few as can be of those cuts: a placebo, which
    tells unfamiliar pieces from more pieces.
    """

    def __init__(self, tokenizer: Tokenizer, extra: int, *, elsewhere: bool = False) -> None:
        self._tokenizer, self._extra, self._elsewhere = tokenizer, extra, elsewhere
        self._prefix, self._unknown = continuing_prefix(tokenizer), unknown_id(tokenizer)
        self.word = lru_cache(maxsize=1 << 17)(self._word)

    def _word(self, ids: tuple[int, ...]) -> tuple[list[int], list[int]]:
        """The new ids of a word's pieces, and how many characters follow each."""
        first, *others = map(self._tokenizer.id_to_token, ids)
        parts = [first, *(piece.removeprefix(self._prefix) for piece in others)]
        whole, bounds = "".join(parts), [0, *accumulate(map(len, parts))]

        def find(start: int, end: int) -> int | None:
            is_continued = start > 0 or (bool(self._prefix) and first.startswith(self._prefix))
            text = whole[start:end].removeprefix(self._prefix)
            found: int | None = self._tokenizer.token_to_id(self._prefix * is_continued + text)
            return None if text in _SPACES and end not in bounds else found

        if self._unknown in ids or any(find(*pair) is None for pair in pairwise(bounds)):
            return list(ids), []
        for _ in range(self._extra):
            splits = [
                (start - end, abs(start + end - 2 * at), at)
                for start, end in pairwise(bounds)
                for at in range(start + 1, end)
                if find(start, at) is not None and find(at, end) is not None
            ]
            bounds = sorted([*bounds, *min(splits, default=())[2:]])
        bounds = _other_bounds(bounds, find) if self._elsewhere else bounds
        return [find(*pair) or 0 for pair in pairwise(bounds)], [len(whole) - b for b in bounds[1:]]

    def __call__(self, pieces: Pieces, chosen: Sequence[bool]) -> Pieces:
        """Cut the `chosen` words again. One that shares a piece with another stays as it is."""
        ids, spans = (
            [[own] for own in pieces.ids.tolist()],
            [[own] for own in pieces.spans.tolist()],
        )
        each = zip(pieces.of_words().tolist(), pieces.words.tolist(), chosen, strict=True)
        for (first, last), (start, end), is_chosen in each:
            if not is_chosen or first == last:
                continue
            if pieces.spans[first, 0] == start and pieces.spans[last - 1, 1] == end:
                new, following = self.word(tuple(pieces.ids[first:last].tolist()))
                if ends := [max(start + 1, end - count) for count in following]:
                    own = [[min(a, b - 1), b] for a, b in pairwise([start, *ends])]
                    ids[first:last] = [new, *[[]] * (last - first - 1)]
                    spans[first:last] = [own, *[[]] * (last - first - 1)]
        places = [0, *accumulate(map(len, ids))]
        return Pieces(
            np.array([own for group in ids for own in group], np.int64),
            np.array([own for group in spans for own in group], np.int64).reshape(-1, 2),
            [(places[first], places[last]) for first, last in pieces.sentences],
            pieces.words,
        )


def _other_bounds(bounds: list[int], find: Callable[[int, int], int | None]) -> list[int]:
    """As many pieces, with the fewest of these cuts and then the lowest, so commonest, ids."""
    best: dict[int, tuple[int, int, list[int]]] = {0: (0, 0, [0])}
    for _ in bounds[1:]:
        reached: dict[int, tuple[int, int, list[int]]] = {}
        for start, (shared, total, own) in best.items():
            for end in range(start + 1, min(bounds[-1], start + _LONGEST_PIECE) + 1):
                if (found := find(start, end)) is not None:
                    option = (shared + (end in bounds), total + found, [*own, end])
                    reached[end] = min(option, reached.get(end, option))
        best = reached
    return best[bounds[-1]][2] if bounds[-1] in best else bounds
