"""One self-contained HTML page from a run's executed notebooks."""

import base64
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment
from markdown_it import MarkdownIt

from spanlab import store
from spanlab.experiments.study import Study

RERUN = "spanlab run --profile cpu --corpus livingner --fresh"
_IS_TEXT = re.compile(r"source$|text($|/)|image/")


def write_report(out: Path, study: Study, remarks: Sequence[str]) -> Path:
    """Gather the notebooks in `out` that ran to their end. A demo adds the recorded figures."""
    notebooks = [_read(path) for path in sorted(out.glob("*.ipynb"))]
    figures = sorted(store.bundled("figures").glob("*.png")) if study.is_demo else []
    template = Path(__file__).with_suffix(".html").read_text("utf-8")
    page = (
        Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        .from_string(template)
        .render(
            study=study,
            remarks=remarks,
            notebooks=[notebook for notebook in notebooks if _finished(notebook)],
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
