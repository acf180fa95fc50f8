"""What a corpus lost on its way through a format."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from spanlab.corpora.alignment import moved, paired
from spanlab.corpora.brat import STANDOFF
from spanlab.documents import Corpus, Document, Mention

_FIELDS = {
    "codes": "The codes of {} mention(s).",
    "confidence": "The confidence of {} mention(s).",
    "fragments": "The gaps in {} discontinuous mention(s), which now enclose them.",
    "notes": "The notes of {} mention(s).",
}


def losses(corpus: Corpus, back: Corpus) -> list[str]:
    pairs, lost = paired(corpus.documents, back.documents), Counter[str]()
    scored, still_scored = ({d.id for d in side.evaluation} for side in (corpus, back))
    for document in corpus.documents:
        if not (same := pairs.get(document.id)):
            lost["{} document(s) with no words, or no mentions."] += 1
            continue
        copy = same[0]
        for loss, is_lost in {
            "The ids of {} document(s).": copy.id != document.id,
            "The spacing and invisible characters of {} text(s).": copy.text != document.text,
            "The clinical impact of {} document(s).": copy.impact != document.impact,
            "Which {} document(s) are for evaluation. Write a folder to keep the splits.": (
                (document.id in scored) != (copy.id in still_scored)
            ),
        }.items():
            lost[loss] += is_lost
        kept = back.details.get(copy.id, {})
        for column, value in corpus.details.get(document.id, {}).items():
            what = f"The column {column.replace('{', '{{').replace('}', '}}')}"
            if column == STANDOFF:
                what = "brat's relations, events, attributes and database names"
            lost[f"{what} of {{}} document(s)."] += str(kept.get(column, "")) != str(value)
        lost.update(_of_mentions(document, list(moved(same, document.text))))
    lost["{} mention(s) that have no text."] += len(corpus.lexicon)
    lost["{} mention(s) that are known errata, dropped on reading."] += len(corpus.errata)
    unread = [f"{count:,} {what}." for what, count in corpus.unread.items()]
    return [*(loss.format(f"{count:,}") for loss, count in lost.items() if count), *unread]


def _of_mentions(document: Document, found: Sequence[Mention]) -> Iterator[str]:
    copies = defaultdict(list)
    for mention in (Counter(found) - Counter(document.mentions)).elements():
        copies[mention[:3]].append(mention)
    for mention in (Counter(document.mentions) - Counter(found)).elements():
        if not copies[mention[:3]]:
            yield (
                "{} mention(s) as they were: tags cannot overlap, tokens have no outer spaces, IO "
                "joins neighbours, and brat's labels have no spaces."
            )
            continue
        copy = copies[mention[:3]].pop(0)
        yield from (own for f, own in _FIELDS.items() if getattr(copy, f) != getattr(mention, f))
