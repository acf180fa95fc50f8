"""One self-contained HTML page from a run's executed notebooks."""

import base64
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment
from markdown_it import MarkdownIt

from spanlab import store
from spanlab.experiments.methods import methods
from spanlab.experiments.study import Study
from spanlab.results import Result

RERUN = "spanlab run --profile cpu --corpus livingner --fresh"
_INPUTS = "spanlab_inputs"
_IS_TEXT = re.compile(r"source$|text($|/)|image/")


def note_inputs(notebook: Path, data: Mapping[str, str], written: Sequence[Path]) -> None:
    """Keep in an executed notebook what it rests on: a corpus's digest, and each result's key."""
    results = (path for path in written if path.match("predictions/*/*.json"))
    keys = {f"{path.parent.name}/{path.stem}": store.read_json(path)["key"] for path in results}
    content = store.read_json(notebook)
    content["metadata"][_INPUTS] = {"data": data, "results": keys}
    store.write_json(notebook, content)


def results_in(out: Path, corpus: str, notebooks: Iterable[Any]) -> list[Result]:
    """The results on that corpus which the executed notebooks used."""
    used = (Path(name) for notebook in notebooks for name in _inputs(notebook)["results"])
    own = sorted({name for name in used if name.parent.name == corpus})
    return [Result(name.name, out / "predictions" / name) for name in own]


def _inputs(notebook: Any) -> Any:
    return notebook["metadata"].get(_INPUTS, {"data": {}, "results": {}})


def _is_current(notebook: Any, out: Path, data: Mapping[str, str]) -> bool:
    inputs = _inputs(notebook)
    results = {key: Result("", out / "predictions" / n) for n, key in inputs["results"].items()}
    return all(data.get(name, digest) == digest for name, digest in inputs["data"].items()) and all(
        result.exists() and result.info["key"] == key for key, result in results.items()
    )


def write_report(out: Path, study: Study, data: Mapping[str, str], remarks: Sequence[str]) -> Path:
    """Gather the notebooks in `out` that ran to their end on today's data and results.

    A demo adds the recorded figures.
    """
    finished = {p.stem: own for p in sorted(out.glob("*.ipynb")) if _finished(own := _read(p))}
    notebooks = {name: own for name, own in finished.items() if _is_current(own, out, data)}
    outdated = [
        f"Left out {name}, which ran on other data or settings. Run it again to include it."
        for name in finished
        if name not in notebooks
    ]
    paragraph = methods(study.corpus, results_in(out, study.corpus.name, notebooks.values()))
    figures = sorted(store.bundled("figures").glob("*.png")) if study.is_demo else []
    template = Path(__file__).with_suffix(".html").read_text("utf-8")
    page = (
        Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        .from_string(template)
        .render(
            study=study,
            remarks=[*remarks, *outdated],
            methods=paragraph,
            notebooks=list(notebooks.values()),
            markdown=MarkdownIt("js-default").render,
            recorded={path.stem: base64.b64encode(path.read_bytes()).decode() for path in figures},
            rerun=RERUN,
        )
    )
    with store.atomic(out / "report.html") as draft:
        draft.write_text(page, "utf-8")
    return out / "report.html"


def _read(path: Path) -> Any:
    """Plain JSON, since nbformat is slow to import. A file keeps each text as a list of lines."""

    def joined(part: dict[str, Any]) -> dict[str, Any]:
        texts = [k for k, v in part.items() if isinstance(v, list) and _IS_TEXT.match(k)]
        return part | {key: "".join(map(str, part[key])) for key in texts}

    return json.loads(path.read_bytes(), object_hook=joined)


def _finished(notebook: Any) -> bool:
    record = notebook["metadata"].get("papermill", {})
    return bool(record.get("end_time")) and not record.get("exception")
