"""Back-translation that keeps every mention and label."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from spanlab.documents import Document
from spanlab.progress import progress
from spanlab.text.batches import by_token_budget
from spanlab.text.subwords import from_hub
from spanlab.text.words import sentences, word_spans

Translate = Callable[[Sequence[str]], list[str]]
_BATCH_TOKENS, _LONGEST = 1024, 200


def translator(name: str, prompt: str = "") -> Translate:
    """Any sequence-to-sequence model by name or folder. Marian's need no `prompt`; T5's do."""
    import torch

    from spanlab.devices import best_device

    tokenizer = from_hub("AutoTokenizer", name)
    model = from_hub("AutoModelForSeq2SeqLM", name).to(best_device()).eval()

    def translate(texts: Sequence[str]) -> list[str]:
        found = list(texts)  # one that is too long, or that comes back empty, stays as it was
        ids = tokenizer([prompt + text for text in texts])["input_ids"] if texts else []
        for batch in progress(by_token_budget(list(map(len, ids)), _BATCH_TOKENS), "Translating"):
            if batch := [index for index in batch if len(ids[index]) <= _LONGEST]:
                inputs = tokenizer.pad({"input_ids": [ids[i] for i in batch]}, return_tensors="pt")
                with torch.no_grad():
                    limit = 2 * len(ids[batch[0]]) + 4
                    options = {"max_length": limit, "num_beams": 1, "do_sample": False}
                    outputs = model.generate(**inputs.to(model.device), **options)
                decoded = tokenizer.batch_decode(outputs, skip_special_tokens=True)
                for index, text in zip(batch, decoded, strict=True):
                    found[index] = text.strip() or texts[index]
        return found

    return translate


def _stretches(document: Document) -> list[tuple[int, str, bool]]:
    """The text, cut at sentences and mentions: each part's start, and whether to translate it."""
    text, words = document.text, word_spans(document.text)
    spans = [span for m in document.mentions for span in (m[:2], *m.fragments)]
    cuts = {0, len(text), *(int(words[first, 0]) for first, _ in sentences(text, words))}
    inside = {place for start, end in spans for place in range(start, end)}
    return [
        (start, text[start:end], start not in inside and any(map(str.isalpha, text[start:end])))
        for start, end in pairwise(sorted(cuts.union(*spans)))
    ]


def back_translated(
    documents: Sequence[Document], there: Translate, back: Translate
) -> list[Document]:
    """Copies in other words. A model would drop or bend marks, so it reads only what is between."""
    cut = list(map(_stretches, documents))
    texts = list(dict.fromkeys(text.strip() for own in cut for _, text, free in own if free))
    reworded = dict(zip(texts, back(there(texts)), strict=True))
    copies = []
    for document, own in zip(documents, cut, strict=True):
        parts = [t.replace(t.strip(), reworded[t.strip()], 1) if free else t for _, t, free in own]
        old = [*(start for start, _, _ in own), len(document.text)]
        at = dict(zip(old, accumulate(map(len, parts), initial=0), strict=True))
        mentions = tuple(
            m._replace(
                start=at[m.start],
                end=at[m.end],
                fragments=tuple((at[start], at[end]) for start, end in m.fragments),
            )
            for m in document.mentions
        )
        copies.append(replace(document, text="".join(parts), mentions=mentions))
    return copies
