"""Examples for `MentionImpact` from sentences in which only the evidence is marked."""

from collections.abc import Callable, Sequence

from spanlab.corpora.evidence import Sentences
from spanlab.documents import Corpus, Document, Mention
from spanlab.impact.mentions import InContext, in_context
from spanlab.text.words import fold

Predict = Callable[[Sequence[Document]], list[Document]]
Judged = list[tuple[InContext, bool]]


def overlaps(mention: Mention, document: Document) -> bool:
    return any(m.start < mention.end and mention.start < m.end for m in document.mentions)


def judged(gold: Document, tagged: Document) -> Judged:
    """A tagger's mentions, each of which is evidence if it overlaps some.

    The marked spans are never candidates themselves, as those would be known to be evidence.
    """
    return [(item, overlaps(item.mention, gold)) for item in in_context(tagged)]


def _squeezed(text: str) -> str:
    return fold(text).replace(" ", "")


def training_examples(
    sentences: Sentences, predict: Predict, corpus: Corpus
) -> tuple[dict[str, Judged], int]:
    """The examples, and how many sentences were dropped for being in an evaluation text.

    The sentences come only from cases with a finding. So the mentions of each training text that
    holds none of an axis's evidence join them as negatives.
    """
    scored = " ".join(_squeezed(document.text) for document in corpus.evaluation)
    texts = [(_squeezed(document.text), in_context(document)) for document in corpus.training]
    examples, dropped = {}, 0
    for axis, every in sentences.items():
        own = [sentence for sentence in every if _squeezed(sentence.text) not in scored]
        dropped += len(every) - len(own)
        tagged = predict([sentence.with_mentions(()) for sentence in own])
        examples[axis] = [pair for both in zip(own, tagged, strict=True) for pair in judged(*both)]
        evidence = [_squeezed(sentence.text) for sentence in every if sentence.mentions]
        for text, mentions in texts:
            if not any(sentence in text for sentence in evidence):
                examples[axis] += [(item, False) for item in mentions]
    return examples, dropped
