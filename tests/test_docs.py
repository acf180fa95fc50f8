"""The docs' examples run, and what they state about the code holds."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from spanlab import ImpactClassifier, Linker, Tagger

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in PAGES
    for language, code in re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text("utf-8"))
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(language, code, tmp_path):
    shell = f'spanlab() {{ "{sys.executable}" -m spanlab "$@"; }}\n{code}'
    command = [sys.executable, "-c", code] if language == "python" else ["bash", "-ec", shell]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout, done.stderr


def test_every_setting_is_documented():
    page = "".join(
        (ROOT / f"docs/{name}.md").read_text("utf-8")
        for name in ("models", "best", "recipes", "linking", "impact", "questions")
    )
    for kind in (Tagger, Linker, ImpactClassifier):
        for name in kind.registry:
            assert [s for s in kind.create(name).settings if f"`{s}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_resolve(page):
    prose = re.sub(r"`[^`]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_way_to_install_takes_the_same_python_and_gensim():
    def text(name):
        return (ROOT / name).read_text()

    python = text(".python-version").strip()
    (gensim,) = re.findall(r"(?m)^gensim==(\S+)", text("constraints.txt"))
    assert f"- python={python}\n  - gensim={gensim}\n" in text("environment.yml")
    assert f'"gensim=={gensim}"' in text("install_gensim.py")
    assert f'requires-python = ">={python}"' in text("pyproject.toml")
