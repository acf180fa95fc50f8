"""Progress with the time left: a bar for people, and a line now and then for logs."""

import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from tqdm import tqdm

BATCH = "SPANLAB_BATCH"
"""Set in the runner's kernels, whose progress belongs in its terminal, not in the notebook."""

SHARED = "SPANLAB_SHARED_TERMINAL"
"""Set in worker processes, whose bars would overwrite each other."""

_LOG_SECONDS = 30


def in_open_notebook() -> bool:
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel") and not os.environ.get(BATCH)


def _stream() -> TextIO:
    if in_open_notebook():
        return sys.stdout  # JupyterLab paints standard error red
    return (os.environ.get(BATCH) and sys.__stderr__) or sys.stderr


def say(message: str) -> None:
    """Tell the user something that is not part of the result."""
    tqdm.write(message, file=_stream())
    _stream().flush()


class _Lines:
    """A file for tqdm that turns each redraw of a bar into a plain line."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=_stream(), flush=True)


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> Any:
    """A tqdm over `items`, or one to `update` by hand. Quick work shows nothing."""
    options = {"desc": description, "leave": False, "smoothing": 0.05, "delay": 1, **options}
    if _stream().isatty() and not os.environ.get(SHARED):
        return tqdm(items, file=_stream(), dynamic_ncols=True, **options)
    if in_open_notebook():
        from tqdm.auto import tqdm as notebook_tqdm

        return notebook_tqdm(items, **options)
    options |= {"delay": 10, "mininterval": _LOG_SECONDS, "maxinterval": _LOG_SECONDS}
    options["miniters"] = 1  # else tqdm's monitor thread writes lines of its own
    layout = "{desc}: {percentage:.0f}%, {elapsed} spent, {remaining} left{postfix}"
    return tqdm(items, file=_Lines(), bar_format=layout, position=0, **options)
