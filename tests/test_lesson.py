"""The lesson, its checks, and what shows in a notebook."""

import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import case

from spanlab import Document, ErrorBrowser, Mention, SpanlabError, Study, lesson, store
from spanlab.lesson.material import tokenizer
from spanlab.scoring.entities import score_entities


def run(name, tmp_path):
    """Each cell's last value as text, in a new process that may load no torch and no socket."""
    cells = json.loads(store.bundled(f"notebooks/lesson/{name}.ipynb").read_text("utf-8"))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    code = (
        "import json, socket, sys\n"
        "from IPython.core.interactiveshell import InteractiveShell\n"
        "socket.socket.connect = None\n"
        "for source in json.load(sys.stdin):\n"
        "    InteractiveShell.instance().run_cell(source).raise_error()\n"
        "assert not {'torch', 'flair', 'transformers'} & set(sys.modules)\n"
    )
    options = {"input": json.dumps(sources), "text": True, "cwd": tmp_path}
    return subprocess.check_output([sys.executable, "-c", code], **options)


def test_the_lesson_runs_unanswered_and_the_solutions_pass(tmp_path):
    assert run("lesson", tmp_path).count("not answered yet") == 7
    solved = run("solutions", tmp_path)
    assert solved.count(": right.") == 7 and "raw -0" in solved and "adjusted +0" in solved


@pytest.mark.parametrize("number", range(1, 8))
@pytest.mark.parametrize("answer", ["la ", 7, (0.5, 0.5), max], ids=str)
def test_a_wrong_answer_gets_a_hint_and_no_traceback(number, answer):
    assert "not yet" in repr(lesson.check(number, answer))


def test_one_flipped_tag_parts_the_two_scores():
    assert set(lesson.Flipper().scores().values()) == {1}
    micro, _, entity = lesson.Flipper("B").scores().values()
    assert (micro, entity) == pytest.approx((21 / 22, 0.5))


class Visible(HTMLParser):
    """The text outside captions, and the tags."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self._open = "", set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag
        self.text = self.text[:-1] if tag == "small" else self.text

    def handle_data(self, data):
        self.text += "" if "small" in self._open else data


@given(
    st.lists(st.sampled_from(["<script>", "$x$", "🤒", "&amp;", "</mark>", " ", "a"]), min_size=1),
    st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12)), max_size=5),
)
def test_a_document_shows_as_typed_whatever_its_mentions(parts, places):
    text = "".join(parts)
    mentions = [Mention(s, min(s + n, len(text)), "<i>") for s, n in places if s < len(text)]
    html = Document("a", text, mentions)._repr_html_()
    assert Visible(html).text == text and html.count("<mark") == len(mentions)
    assert Visible(html).tags <= {"div", "mark", "small", "b"}


def test_results_corpora_and_tallies_show_without_any_text(demo):
    result = Study().tag(["dictionary"])["dictionary"]
    tally = score_entities(demo.evaluation, result.predictions)
    assert f"{tally.scores().f1:.3f}" in tally._repr_html_()
    assert "130 training texts" in result._repr_html_() and "50 texts" in demo._repr_html_()
    assert str(result.stem.parent) not in repr(result) + result._repr_html_()
    assert case("[a](<b> 1)")._repr_html_().count("&lt;b&gt;") == 1


def test_the_browser_has_every_error_filters_them_and_quotes_only_when_asked(demo):
    results = Study().tag(["dictionary"])
    options = (demo, results, tokenizer("everyday"))
    browser, tally = (
        ErrorBrowser(*options),
        score_entities(demo.evaluation, results["dictionary"].predictions),
    )
    assert len(browser.table) == tally.gold + tally.predicted - 2 * tally.counts[..., 0].sum()
    assert "<mark" not in browser._repr_html_()

    wanted = browser.table.query("type == 'missed' and training == 'unseen' and pieces == '3+'")
    filters = {"type": "missed", "training": "unseen", "pieces": "3+"}
    static = ErrorBrowser(*options, quote=True, **filters)._repr_html_()
    first = wanted.iloc[0]
    text = next(d.text for d in demo.evaluation if d.id == first["filename"])
    assert f"{len(wanted)} errors" in static and "·" in static
    assert text[first["start"] : first["end"]] in Visible(static).text.replace("·", "")
    with pytest.raises(SpanlabError, match="Did you mean 'missed'"):
        ErrorBrowser(*options, type="mised")
