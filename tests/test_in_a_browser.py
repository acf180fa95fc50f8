"""The lesson, the error browser and the report in Chromium, if that is on the PATH.

With SPANLAB_SCREENSHOTS set to a folder, each test leaves a picture there.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from samples import case, write_brat

from spanlab import store
from spanlab.cli import main

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
AWKWARD = "<script>window.ran=1</script> $a$ y $b$ 🤒"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, backbones):
    folder = tmp_path_factory.mktemp("lab")
    write_brat(folder / "mine/train", [case("Un [perro](S 1) y su [madre](H 2).")])
    scored = f"Con {AWKWARD} y [Leptospira](S 3) en el [perro pastor](S 1) de su [tía](H 2)."
    write_brat(folder / "mine/test", [case(scored, "scored")])
    shutil.copy(store.bundled("notebooks/lesson/lesson.ipynb"), folder)
    notebook = nbformat.read(store.bundled("notebooks/14_error_browser.ipynb"), 4)
    settings = {"transformer": {"backbone": str(backbones["wordpiece"] / "tokenizer.json")}}
    notebook.cells[1].source += f"\ncorpus, systems = {str(folder / 'mine')!r}, ['dictionary']"
    notebook.cells[1].source += f"\nsettings = {settings!r}"
    nbformat.write(notebook, folder / "errors.ipynb")
    return folder


@pytest.fixture(scope="module")
def lab(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
    ]
    options += [
        "--IdentityProvider.token=t",
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
    ]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    own = {
        f"JUPYTER{name}_DIR": str(folder / ".own")
        for name in ("_RUNTIME", "_CONFIG", "LAB_WORKSPACES")
    }
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | own, stderr=subprocess.DEVNULL
    ) as server:
        while server.poll() is None and not list(folder.glob(".own/jpserver-*.json")):
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
        server.terminate()


@pytest.fixture
def page(request):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
        page = browser.new_page(viewport={"width": 1300, "height": 2600})
        page.set_default_timeout(120_000)
        yield page
        if shots := os.environ.get("SPANLAB_SCREENSHOTS"):
            page.screenshot(path=Path(shots, f"{request.node.name}.png"))
        assert page.evaluate("window.ran") is None


def shows(page, text):
    """Wait for the text to be visible, whatever dots the tokenizer's cuts put in it."""
    page.wait_for_function(
        "text => document.body.innerText.replaceAll('·', '').includes(text)", arg=text
    )


def run_all(page, lab, name):
    page.goto(f"{lab}/lab/tree/{name}?token=t&reset")
    shows(page, "| Idle")
    page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")


def test_a_student_types_a_sentence_and_flips_a_tag(page, lab):
    run_all(page, lab, "lesson.ipynb")
    shows(page, "| Busy")
    page.get_by_label("sentence").fill(AWKWARD)
    shows(page, AWKWARD)
    page.get_by_role("button", name="hepatitis").click()
    shows(page, "entity F1\t0.400")


def test_the_error_browser_filters_and_leaves_no_text_in_the_file(page, lab, folder):
    run_all(page, lab, "errors.ipynb")
    shows(page, "4 errors, page 1")
    shows(page, AWKWARD)
    page.get_by_label("type", exact=True).select_option(label="omission")
    shows(page, "2 errors, page 1")
    page.evaluate("window.jupyterapp.commands.execute('docmanager:save').then(() => 0)")
    saved = (folder / "errors.ipynb").read_text("utf-8")
    assert "widget-view" in saved and "pastor" not in saved


def test_the_report_has_the_static_view(page, folder):
    options = [
        "--corpus",
        str(folder / "mine"),
        "--out",
        str(folder / "out"),
        "-p",
        "quote",
        "true",
    ]
    assert main(["run", str(folder / "errors.ipynb"), *options]) == 0
    page.goto((folder / "out/report.html").as_uri())
    shows(page, AWKWARD)
    assert page.locator("mark").count() > 10
