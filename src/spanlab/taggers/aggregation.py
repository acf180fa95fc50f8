"""From a probability for each subword and tag to one tag for each word."""

from collections.abc import Sequence
from typing import Literal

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

    `tags` is O, then B and I of each label. `first` follows the first piece, `majority` the vote
    of the pieces (ties go to the larger mean), `mean` their mean probability and `max` the most
    confident piece. Under each, the first piece says whether the word opens a mention.
    """
    ranges = overlapping(pieces, words)
    readable = ranges[:, 1] > ranges[:, 0]  # a tokenizer may delete a word, such as U+FFFD
    if not readable.any():
        return []
    words, first, sizes = words[readable], ranges[readable, 0], np.diff(ranges[readable])[:, 0]
    opens, continues = probabilities[:, 1::2], probabilities[:, 2::2]
    classes = np.hstack([probabilities[:, :1], opens + continues])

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

    # A piece that began in the word before, such as `).`, cannot open a second mention here.
    begins = opens[first, chosen - 1] > continues[first, chosen - 1]
    begins &= pieces[first, 0] >= words[:, 0]
    word_tags = [
        tags[2 * label - begin] if label else OUTSIDE
        for label, begin in zip(chosen.tolist(), begins.tolist(), strict=True)
    ]
    confidences = np.minimum(mean[np.arange(len(chosen)), chosen], 1).tolist()
    return from_tags(words, word_tags, confidences)
