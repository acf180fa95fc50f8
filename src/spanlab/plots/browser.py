"""Taggers' errors in their text: gold above prediction, with the tokenizer's cuts."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from html import escape
from typing import Any

from tokenizers import Tokenizer

from spanlab.analysis.errors import error_table
from spanlab.analysis.mentions import Results
from spanlab.documents import Corpus, Mention
from spanlab.errors import unknown
from spanlab.markup import COLOURS, highlighted
from spanlab.plots.interactive import Interactive
from spanlab.text.subwords import cut

FILTERS = ("system", "type", "label", "training", "pieces")
_ANY, _PAGE, _CONTEXT = "any", 10, 90
_ROW = '<tr><td style="opacity:.6;vertical-align:top;padding-right:1em">{}</td><td {}>{}</td></tr>'
_TEXT = 'style="text-align:left;white-space:pre-wrap;line-height:1.8;overflow-wrap:anywhere"'


class ErrorBrowser(Interactive):
    """`filters` are where it starts: any of `FILTERS`, with a value from that column of `table`.

    The static view lands in saved notebooks and reports, so it shows text only with `quote`.
    """

    def __init__(
        self,
        corpus: Corpus,
        results: Results,
        tokenizer: Tokenizer,
        *,
        quote: bool = False,
        **filters: str,
    ) -> None:
        self.table = error_table(corpus, results, tokenizer)
        self._gold = {document.id: document for document in corpus.evaluation}
        self._results, self._quote, self._filters = results, quote, filters
        self._cuts = lru_cache(64)(lambda name: cut(tokenizer, self._gold[name].text).inner_cuts())
        for name, value in filters.items():
            if name not in FILTERS:
                raise unknown("filter", name, FILTERS)
            if value not in self._choices(name):
                raise unknown(name, value, self._choices(name))

    def __repr__(self) -> str:
        return f"{len(self.table):,} errors of {', '.join(self._results)}"

    def answer(self) -> list[str]:
        lines = []
        for system, own in self.table.groupby("system", sort=False):
            kinds = own["type"].value_counts()
            lines.append(
                f"{system} has {len(own):,} errors. The commonest type is {kinds.index[0]}, with "
                f"{kinds.iloc[0]:,}, and {(own['training'] == 'unseen').mean():.0%} of all are on "
                "words that were no such mention in its training."
            )
        return lines or ["These systems make no errors."]

    def _choices(self, name: str) -> list[str]:
        return [_ANY, *sorted(set(self.table[name]))]

    def _controls(self, widgets: Any) -> Mapping[str, Any]:
        page = widgets.BoundedIntText(1, min=1, max=10**6, description="page")
        menus = {
            name: widgets.Dropdown(
                options=self._choices(name), value=self._filters.get(name, _ANY), description=name
            )
            for name in FILTERS
        }
        for menu in menus.values():
            menu.observe(lambda _: setattr(page, "value", 1), "value")
        return menus | {"page": page}

    def html(self, **values: Any) -> str:
        rows, is_live = self.table, "page" in values
        for name, value in (self._filters | values).items():
            if name != "page" and value != _ANY:
                rows = rows[rows[name] == value]
        pages = max(1, -(-len(rows) // _PAGE))
        page = min(values.get("page", 1), pages)
        heading = f"<p><b>{len(rows):,} errors</b>, page {page} of {pages}. "
        if not (is_live or self._quote):
            counts = rows.groupby(["type", "system"]).size().unstack(fill_value=0).to_html()
            return f"{heading}Their text shows in JupyterLab, or here with quote=True.</p>{counts}"
        shown = rows.iloc[(page - 1) * _PAGE : page * _PAGE].to_dict("records")
        legend = "Orange is the error, blue any other mention, and a dot a cut between subwords."
        return f"{heading}{legend}</p>{''.join(map(self._card, shown))}"

    def _card(self, row: Mapping[Any, Any]) -> str:
        name, start, end = row["filename"], row["start"], row["end"]
        gold = self._gold[name]
        first, last = max(0, start - _CONTEXT), min(len(gold.text), end + _CONTEXT)
        cuts = {at - first for at in self._cuts(name) if first <= at < last}

        def line(mentions: Iterable[Mention], is_at_fault: bool) -> str:
            marks = [
                (
                    max(m.start, first) - first,
                    min(m.end, last) - first,
                    COLOURS[is_at_fault and m[:3] == (start, end, row["label"])],
                    m.label,
                )
                for m in mentions
                if m.start < last and first < m.end
            ]
            return highlighted(gold.text[first:last].replace("\n", " "), marks, cuts)

        side = "not found" if row["is_gold"] else "wrongly predicted"
        about = (
            f"{row['system']}, {name} at {start}: {row['label']} {side}, {row['training']} in "
            f"training, {row['pieces']} pieces a word"
        )
        predicted = self._results[row["system"]].predictions.get(name, ())
        return (
            '<div style="border-top:1px solid #8884;padding:.4em 0">'
            f"<b>{row['type']}</b> <small>{escape(about)}</small><table>"
            f"{_ROW.format('gold', _TEXT, line(gold.mentions, row['is_gold']))}"
            f"{_ROW.format('predicted', _TEXT, line(predicted, not row['is_gold']))}</table></div>"
        )
