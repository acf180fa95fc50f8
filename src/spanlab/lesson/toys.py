"""Two things to play with: a sentence under each tokenizer, and a tagger's answer to spoil."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from spanlab.analysis.pieces import measure_pieces
from spanlab.corpora.demo import parse_case
from spanlab.documents import Document
from spanlab.errors import unknown
from spanlab.lesson.material import TOKENIZERS, tokenizer
from spanlab.markup import facts, highlighted
from spanlab.plots.interactive import Interactive
from spanlab.scoring.entities import score_entities
from spanlab.scoring.tokens import score_tokens
from spanlab.text.subwords import cut
from spanlab.text.tags import OUTSIDE, from_tags, to_tags
from spanlab.text.words import word_spans, words

SENTENCE = (
    "La serología confirmó infección por [virus de la hepatitis B](SPECIES 10407) y descartó "
    "[Toxoplasma](SPECIES 5810) en una muestra de sangre tomada al ingreso."
)


@dataclass
class Cutter(Interactive):
    text: str

    def _controls(self, widgets: Any) -> Mapping[str, Any]:
        return {"text": widgets.Text(self.text, description="sentence", layout={"width": "95%"})}

    def html(self, **values: Any) -> str:
        text, rows = values.get("text", self.text), []
        for name, kind in TOKENIZERS.items():
            own = tokenizer(name)
            each = measure_pieces([Document("", text)], own)["pieces_per_word"]
            cells = (f"<b>{name}</b>, {kind}", highlighted(text, (), cut(own, text).inner_cuts()))
            rows.append((*cells, f"{each:.2f} pieces a word"))
        cell = '<td style="text-align:left;padding-right:1.5em">{}</td>'.format
        lines = (f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
        return f"<table>{''.join(lines)}</table>"


@dataclass
class Flipper(Interactive):
    """A perfect prediction, in which the `flipped` words go from a mention to O, or back."""

    flipped: Collection[str] = ()
    sentence: str = SENTENCE

    def __post_init__(self) -> None:
        self._gold = parse_case("example", self.sentence)
        self.text, self._words = self._gold.text, words(self._gold.text)
        self.flipped = [self.flipped] if isinstance(self.flipped, str) else self.flipped
        for word in self.flipped:
            if word not in self._words:
                raise unknown("word", word, self._words)
        self._places = {self._words.index(word) for word in self.flipped}

    def _predicted(self, places: Collection[int]) -> Document:
        spans, inside = word_spans(self._gold.text), f"I-{self._gold.mentions[0].label}"
        tags = to_tags(spans, self._gold.mentions, "IO")
        for place in places:
            tags[place] = inside if tags[place] == OUTSIDE else OUTSIDE
        return self._gold.with_mentions(from_tags(spans, tags))

    def scores(self, places: Collection[int] | None = None) -> dict[str, float]:
        pair = [self._gold], [self._predicted(self._places if places is None else places)]
        return {
            "token F1, micro": score_tokens(*pair).scores().f1,
            "token F1, macro": score_tokens(*pair).scores("macro").f1,
            "entity F1": score_entities(*pair).scores().f1,
        }

    def _controls(self, widgets: Any) -> Mapping[str, Any]:
        return {
            str(at): widgets.ToggleButton(
                at in self._places, description=word, layout={"width": "auto"}
            )
            for at, word in enumerate(self._words)
        }

    def html(self, **values: Any) -> str:
        places = {int(at) for at, is_on in values.items() if is_on} if values else self._places
        gold = self._gold.with_mentions(m._replace(codes=()) for m in self._gold.mentions)
        shown = {"Gold": gold, "Prediction": self._predicted(places)}
        scores = {name: f"{value:.3f}" for name, value in self.scores(places).items()}
        parts = (f"<b>{escape(name)}</b>{own._repr_html_()}" for name, own in shown.items())
        return "".join(parts) + facts(f"{len(places)} tag(s) flipped", scores)
