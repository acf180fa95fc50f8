"""From a probability for each subword and tag to one tag for each word."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from spanlab.documents import Mention
from spanlab.text.tags import OUTSIDE, from_tags
from spanlab.text.words import Spans, overlapping

Aggregation = Literal["first", "majority", "mean", "max", "constrained"]
WORD_BY_WORD: tuple[Aggregation, ...] = ("first", "majority", "mean", "max")
_SURELY_OUTSIDE, _TINY = 0.999, 1e-9


def aggregate(
    words: Spans,
    pieces: Spans,
    probabilities: NDArray[np.float32],
    tags: Sequence[str],
    method: Aggregation,
) -> list[Mention]:
    """Decide each word's label from its pieces, and group the words into mentions.

    `tags` is a `tag_set`. `first` follows the first piece, `majority` the vote of the pieces (ties
    go to the larger mean), `mean` their mean probability and `max` the most confident piece. Under
    each, the first piece says whether the word opens a mention, and the last whether it closes one.
    `constrained` takes the likeliest tags of all pieces such that each word has one label, and no
    mention goes on without having been opened.
    """
    ranges = overlapping(pieces, words)
    readable = ranges[:, 1] > ranges[:, 0]  # a tokenizer may delete a word, such as U+FFFD
    if not readable.any():
        return []
    words, first, sizes = words[readable], ranges[readable, 0], np.diff(ranges[readable])[:, 0]
    labels = list(dict.fromkeys(tag[2:] for tag in tags[1:]))
    by_prefix = probabilities[:, 1:].reshape(len(probabilities), len(labels), -1)
    prefixes = np.array([tag[0] for tag in tags[1 : 1 + by_prefix.shape[2]]])
    classes = np.hstack([probabilities[:, :1], by_prefix.sum(axis=2)])

    offsets = np.cumsum(sizes) - sizes
    own = classes[np.arange(sizes.sum()) + np.repeat(first - offsets, sizes)]
    mean = np.add.reduceat(own, offsets) / sizes[:, None]
    opened = None
    if method == "majority":
        votes = np.add.reduceat(np.eye(classes.shape[1])[own.argmax(axis=1)], offsets)
        chosen = (votes + mean / 2).argmax(axis=1)
    elif method == "constrained":
        shares = by_prefix[first] + _TINY
        opens = shares[..., np.isin(prefixes, ("B", "S"))].sum(axis=2) / shares.sum(axis=2)
        scores = np.add.reduceat(np.log(own + _TINY), offsets)
        chosen, opened = (
            _likeliest_path(scores, opens) if "B" in prefixes else (scores.argmax(1), None)
        )
    elif method == "max":
        chosen = np.maximum.reduceat(own, offsets).argmax(axis=1)
    else:
        chosen = (classes[first] if method == "first" else mean).argmax(axis=1)

    def favours(piece: Spans, *wanted: str) -> Any:
        own, is_wanted = by_prefix[piece, chosen - 1], np.isin(prefixes, wanted)
        return own[:, is_wanted].sum(axis=1) > own[:, ~is_wanted].sum(axis=1)

    # A piece that began in the word before, such as `).`, cannot open a second mention here.
    last = first + sizes - 1
    begins = (favours(first, "B", "S") if opened is None else opened) & (
        pieces[first, 0] >= words[:, 0]
    )
    ends = favours(last, "E", "S") & (pieces[last, 1] <= words[:, 1])
    word_tags = [
        f"{'IBES'[place]}-{labels[label - 1]}" if label else OUTSIDE
        for label, place in zip(chosen.tolist(), (begins + 2 * ends).tolist(), strict=True)
    ]
    confidences = np.minimum(mean[np.arange(len(chosen)), chosen], 1).tolist()
    return from_tags(words, word_tags, confidences)


def _likeliest_path(scores: NDArray[Any], opens: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Viterbi over O, B and I of each label: each word's class, and whether it opens a mention.

    `scores` are each class's log-probabilities, and `opens` the share of B in each label's.
    """
    count = opens.shape[1]
    emitted = np.hstack(
        [scores[:, :1], *(scores[:, 1:] + np.log(p + _TINY) for p in (opens, 1 - opens))]
    )
    label = np.r_[0, 1 : count + 1, 1 : count + 1]
    goes_on = np.arange(len(label)) > count
    moves = np.where(goes_on & (label[:, None] != label), -np.inf, 0)
    states = np.zeros(len(scores), int)
    in_doubt = np.r_[False, scores[:, 0] < np.log(_SURELY_OUTSIDE), False]
    in_doubt[1:-2] |= in_doubt[2:-1]  # the word before may be the one to open the mention
    for start, end in np.flatnonzero(np.diff(in_doubt)).reshape(-1, 2).tolist():
        totals, origins = moves[0] + emitted[start], []
        for row in emitted[start + 1 : end]:
            options = totals[:, None] + moves
            origins.append(options.argmax(axis=0))
            totals = options.max(axis=0) + row
        states[end - 1] = totals.argmax()
        for place in range(end - 1, start, -1):
            states[place - 1] = origins[place - 1 - start][states[place]]
    return label[states], (states > 0) & ~goes_on[states]
