"""The lesson's small tokenizers, and the reference results."""

from functools import cache

import pandas as pd
from tokenizers import Tokenizer

from spanlab import store
from spanlab.errors import unknown
from spanlab.plots.figures import draw, read_table
from spanlab.plots.style import Plot
from spanlab.text.subwords import load_tokenizer

TOKENIZERS = {
    "clinical": "clinical Spanish",
    "clinical-small": "the same text, with fewer pieces",
    "everyday": "everyday Spanish",
    "english": "technical English",
}
"""Each is a WordPiece vocabulary, learned from model-written text of that kind."""


@cache
def tokenizer(name: str) -> Tokenizer:
    if name not in TOKENIZERS:
        raise unknown("tokenizer", name, TOKENIZERS)
    return load_tokenizer(str(store.bundled(f"data/lesson/{name}.txt")))


def pieces(text: str, name: str) -> list[str]:
    return list(tokenizer(name).encode(text, add_special_tokens=False).tokens)


def _recorded(name: str) -> pd.DataFrame:
    paths = {
        path.stem.partition("_")[2]: path
        for path in store.bundled("figures").glob("livingner_*.csv")
    }
    if name not in paths:
        raise unknown("table", name, sorted(paths))
    return read_table(paths[name])


def table(name: str) -> pd.DataFrame:
    """The numbers behind a reference figure. `value` has its 95% interval in `low` and `high`."""
    found = _recorded(name).drop(columns="note")
    return found.astype({"n": int}) if "n" in found else found


def figure(name: str) -> Plot:
    return draw(name, _recorded(name))
