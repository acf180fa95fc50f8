"""From a probability for each subword and tag to one tag for each word."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from spanlab.documents import Mention
from spanlab.text.tags import OUTSIDE, from_tags
from spanlab.text.words import Spans, overlapping

Aggregation = Literal["first", "majority", "mean", "max"]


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
    if method == "majority":
        votes = np.add.reduceat(np.eye(classes.shape[1])[own.argmax(axis=1)], offsets)
        chosen = (votes + mean / 2).argmax(axis=1)
    elif method == "max":
        chosen = np.maximum.reduceat(own, offsets).argmax(axis=1)
    else:
        chosen = (classes[first] if method == "first" else mean).argmax(axis=1)

    def favours(piece: Spans, *wanted: str) -> Any:
        own, is_wanted = by_prefix[piece, chosen - 1], np.isin(prefixes, wanted)
        return own[:, is_wanted].sum(axis=1) > own[:, ~is_wanted].sum(axis=1)

    # A piece that began in the word before, such as `).`, cannot open a second mention here.
    last = first + sizes - 1
    begins = favours(first, "B", "S") & (pieces[first, 0] >= words[:, 0])
    ends = favours(last, "E", "S") & (pieces[last, 1] <= words[:, 1])
    word_tags = [
        f"{'IBES'[place]}-{labels[label - 1]}" if label else OUTSIDE
        for label, place in zip(chosen.tolist(), (begins + 2 * ends).tolist(), strict=True)
    ]
    confidences = np.minimum(mean[np.arange(len(chosen)), chosen], 1).tolist()
    return from_tags(words, word_tags, confidences)
