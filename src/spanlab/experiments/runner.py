"""Running notebooks through papermill, after checking all that can be checked beforehand."""

import ast
import logging
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from traitlets import default
from traitlets.config import Config

from spanlab import store
from spanlab.corpora.catalogue import CATALOGUE
from spanlab.corpora.loading import catalogue_name
from spanlab.errors import SpanlabError, first_line, unknown
from spanlab.experiments.receipts import Receipt, surroundings
from spanlab.experiments.report import write_report
from spanlab.experiments.study import Study, is_reference
from spanlab.machine import environment
from spanlab.progress import BATCH, say
from spanlab.workers import WORKERS, Workers

_OPTIONS = ("profile", "corpus", "out")
_ANSI = re.compile(r"\x1b\[[\d;]*m")


class NotebookError(SpanlabError):
    """A cell failed. The message names the notebook, the cell and the cause."""


class _OwnKernel(AsyncKernelManager):
    """Starts this interpreter, whatever kernels are or are not registered."""

    @default("kernel_spec_manager")
    def _no_registered_kernels(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])


def find_notebooks(names: Sequence[str]) -> list[Path]:
    """Notebooks by path, name (`taggers`) or number (`2`); without names, the main path."""
    ours = sorted(store.bundled("notebooks").glob("*.ipynb"))
    if not names:
        return [path for path in ours if _metadata(path).get("main_path")]
    aliases: dict[str, Path] = {}
    for path in ours:
        number, _, title = path.stem.partition("_")
        aliases |= dict.fromkeys((number, number.lstrip("0"), title, path.stem, path.name), path)
    found = []
    for name in names:
        if Path(name).is_file() and (name.endswith(".ipynb") or name not in aliases):
            found.append(Path(name))
        elif name in aliases:
            found.append(aliases[name])
        else:
            raise unknown("notebook", name, [path.stem.partition("_")[2] for path in ours])
    return found


def _read(path: Path) -> Any:
    """A notebook, set to run on this interpreter."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        raise SpanlabError(f"{path} is not a notebook ({first_line(error)}).") from error
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    return notebook


def _metadata(path: Path) -> dict[str, Any]:
    return dict(_read(path).metadata.get("spanlab", {}))


def _defaults(path: Path) -> dict[str, Any]:
    """The parameters that a notebook declares, with their defaults where those are literals."""
    defaults = {}
    for name, parameter in papermill.inspect_notebook(_read(path)).items():
        try:
            defaults[name] = ast.literal_eval(parameter["default"])
        except (ValueError, SyntaxError):
            defaults[name] = None
    return defaults


def run(
    names: Sequence[str] = (),
    *,
    profile: str | None = None,
    corpus: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    fresh: bool = False,
    out: Path | None = None,
    workers: Workers = None,
) -> Path:
    """Execute the notebooks in order, and return the path of the report."""
    given = dict(parameters or {})
    notebooks = {path: _metadata(path) for path in find_notebooks(names)}
    declared = {path: _defaults(path) for path in notebooks}
    _check_names(given, {name: value for own in declared.values() for name, value in own.items()})
    profile = profile or ("cpu" if corpus and catalogue_name(corpus) != "demo" else "demo")
    study = Study(
        profile,
        corpus,
        settings=given.get("settings"),
        results=given.get("results", "auto"),
        workers=workers,
    )
    say(study.corpus.describe())
    out = out or Path("papermill_runs", f"{profile}-{study.corpus.name}")
    if is_reference(out) and (
        profile != "cpu" or (corpus and catalogue_name(corpus) not in CATALOGUE)
    ):
        raise SpanlabError(
            f"{out} records the cpu profile on public corpora. Choose another --out."
        )

    skipped = [
        p for p, own in notebooks.items() if own.get("needs_codes") and not study.corpus.has_codes
    ]
    remarks = [f"Skipped {path.stem}: {study.corpus.name} has no codes." for path in skipped]
    planned = [path for path in notebooks if path not in skipped]
    values = given | {"profile": profile, "corpus": corpus, "out": str(out)}
    repeatable = find_notebooks(())  # any other notebook may read anything, or time something
    variables = {store.FRESH_SINCE: str(time.time())} if fresh else {}
    with environment(variables | ({WORKERS: str(study.workers)} if study.workers else {})):
        around, pending = surroundings(study.corpus, given | {"corpus": corpus}), []
        for path in planned:
            own = {name: value for name, value in values.items() if name in declared[path]}
            key = store.fingerprint(around, path.read_text("utf-8"), repr(own))
            receipt = Receipt(out / f"{study.corpus.name}_{path.name}", key)
            if path in repeatable and receipt.holds():
                remarks.append(f"Kept {path.stem} as last executed: nothing has changed.")
            else:
                _check(study, declared[path] | own)
                pending.append((path, own, receipt))
        if not is_reference(out) and not out.exists():
            out.mkdir(parents=True)
            (out / ".gitignore").write_text("# A run may hold clinical text.\n*\n")
        for remark in remarks:
            say(remark)
        for count, (path, own, receipt) in enumerate(pending, 1):
            say(f"[{count}/{len(pending)}] {path.stem}")
            with receipt.issued():
                _execute(path, receipt.target, own)
    return write_report(out, study, remarks)


def _check_names(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """papermill only warns about a parameter that a notebook lacks."""
    for name, value in given.items():
        if name in _OPTIONS:
            raise SpanlabError(f"Set {name} with --{name}, not with -p.")
        if name not in defaults:
            raise unknown("parameter", name, sorted(defaults.keys() - set(_OPTIONS)))
        if isinstance(defaults[name], int | float) and not isinstance(value, int | float):
            raise SpanlabError(f"{name} cannot be {value!r}. Give a value like {defaults[name]}.")


def _check(study: Study, parameters: Mapping[str, Any]) -> None:
    """Meet every bad name or unreachable model now, rather than hours into the run."""
    if "systems" in parameters:
        study.check(parameters["systems"])
    if "ablations" in parameters:
        study.check(study.ablations(parameters["ablations"]))
    if "linkers" in parameters:
        study.linkers(parameters["linkers"])
    if "tokenizers" in parameters:
        study.tokenizers(parameters["tokenizers"])
    if "tokenizers" in parameters and "systems" in parameters:
        study.lead_tokenizer(parameters["systems"])


def _execute(source: Path, target: Path, parameters: dict[str, Any]) -> None:
    logging.getLogger("papermill").setLevel(logging.ERROR)
    failure = None
    with TemporaryDirectory() as private, environment({BATCH: "1"}):
        executed = Path(private, "executed.ipynb")
        # Where there are Unix sockets, the kernel opens no network port.
        sockets = {"transport": "ipc", "ip": f"{private}/kernel"} if os.name == "posix" else {}
        try:
            papermill.execute_notebook(
                _read(source),
                executed,
                parameters,
                progress_bar=False,
                request_save_on_cell_execute=False,
                kernel_manager_class=_OwnKernel,
                config=Config({"KernelManager": sockets}),
                shutdown_kernel="immediate",
                # The kernel's own standard error is ours, and carries its progress.
                extra_arguments=["--IPKernelApp.capture_fd_output=False"],
            )
        except papermill.PapermillExecutionError as error:
            failure = error
        except RuntimeError as error:  # the kernel died, or never started
            raise NotebookError(
                f"{source.name} stopped: {first_line(error)}. If out of memory, lower batch_tokens."
            ) from error
        notebook = nbformat.read(executed, as_version=4)
    notebook.metadata.papermill.update(input_path=source.name, output_path=target.name)
    with store.atomic(target) as draft:
        nbformat.write(notebook, draft)
    if failure:
        cause = _ANSI.sub("", failure.evalue)
        cause = cause if failure.ename == SpanlabError.__name__ else f"{failure.ename}: {cause}"
        line = failure.source.strip().partition("\n")[0]
        raise NotebookError(
            f"{source.name} failed in cell In[{failure.exec_count}] (`{line}`): {cause}\n"
            f"The traceback is in {target}. Finished experiments are kept for the next run."
        )
