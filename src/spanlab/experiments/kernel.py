"""Executing one notebook through papermill, which takes a second or two to import."""

import ast
import logging
import os
import re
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
from spanlab.errors import SpanlabError, first_line
from spanlab.machine import environment
from spanlab.progress import BATCH

_ANSI = re.compile(r"\x1b\[[\d;]*m")


class NotebookError(SpanlabError):
    """A cell failed. The message names the notebook, the cell and the cause."""


class _OwnKernel(AsyncKernelManager):
    """Starts this interpreter, whatever kernels are or are not registered."""

    @default("kernel_spec_manager")
    def _no_registered_kernels(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])


def _read(path: Path) -> Any:
    """A notebook, set to run on this interpreter."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise SpanlabError(f"{path} is not a notebook ({first_line(error)}).") from error
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    return notebook


def declared_parameters(path: Path) -> dict[str, Any]:
    """The parameters that a notebook declares, with their defaults where those are literals."""
    defaults = {}
    for name, parameter in papermill.inspect_notebook(_read(path)).items():
        try:
            defaults[name] = ast.literal_eval(parameter["default"])
        except (ValueError, SyntaxError):
            defaults[name] = None
    return defaults


def execute(source: Path, target: Path, parameters: dict[str, Any]) -> None:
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
