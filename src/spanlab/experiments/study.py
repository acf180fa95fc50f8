"""A notebook's handle on one corpus under one profile: results in, figures out."""

import copy
import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tokenizers import Tokenizer

from spanlab import __version__, store
from spanlab.corpora.catalogue import data_folder
from spanlab.corpora.loading import (
    Source,
    catalogue_name,
    load_corpus,
    with_fewer_scored,
    within_training,
)
from spanlab.corpora.pool import Pool, cleaned, unlabelled_pool
from spanlab.documents import Document, entries
from spanlab.errors import SpanlabError, unknown
from spanlab.experiments.experiment import (
    REFERENCE,
    Experiment,
    default_workers,
    recorded,
    results_of,
)
from spanlab.experiments.methods import methods
from spanlab.experiments.outputs import figures_folder, is_reference, spare_the_record
from spanlab.experiments.profiles import LEAK, Profile, Settings
from spanlab.linking.base import Linker
from spanlab.plots.markup import Prose
from spanlab.results import Result
from spanlab.taggers.base import Tagger
from spanlab.text.subwords import load_tokenizer
from spanlab.workers import Workers, chosen_workers

# A run with nothing to do makes a study too, and need not wait for pandas or Matplotlib.
if TYPE_CHECKING:
    import pandas as pd

    from spanlab.plots.style import Plot
    from spanlab.terminology.index import Terminology

Names = Sequence[str] | str | None
GOLD = "gold"
_SOURCES = ("auto", "reference")
_ORIGINS = {
    "computed": "computed now",
    "cache": "loaded from the cache",
    "reference": "loaded from the reference record",
}


def _listed(names: Names, default: Sequence[str]) -> list[str]:
    if names is None:
        return list(default)
    names = names.split(",") if isinstance(names, str) else names
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise SpanlabError(f"{names!r} is not a list of names. Write it as [first, second].")
    return [name.strip() for name in names]


class Study:
    """Gives each result from the cache or the record if it is there, and computes it otherwise.

    With `results="reference"` it only loads the record, by name, whatever the settings.
    With `out`, figures and predictions are also written to that folder. `workers` is a number of
    local processes or a Dask scheduler's address. `terminology` serves the linkers that take one.
    With `scored_texts`, only a fixed draw of so many evaluation texts is scored. `split` says how
    to split a corpus that has no splits, as in `{"group": "patient", "seed": 1}`.
    """

    def __init__(
        self,
        profile: str = "demo",
        corpus: Source | None = None,
        *,
        split: Mapping[str, Any] | None = None,
        settings: Settings | None = None,
        results: str = "auto",
        out: str | Path | None = None,
        workers: Workers = None,
        terminology: str | None = None,
        scored_texts: int | None = None,
    ) -> None:
        if results not in _SOURCES:
            raise unknown("source of results", results, _SOURCES)
        self.profile = Profile.named(profile, settings)
        self._terminology = terminology or self.profile.terminology
        self.workers = chosen_workers(workers)
        self.source = corpus or self.profile.corpus
        self._record_only = results == "reference"
        self.out = Path(out) if out else None
        if self.out:
            spare_the_record(self.out, profile, self.source)
        self._whole = self.corpus = load_corpus(self.source, split={} if split is None else split)
        self.corpus = with_fewer_scored(self.corpus, scored_texts)
        if not any(document.mentions for document in self.corpus.evaluation):
            raise SpanlabError(f"The evaluation split of {self.source} has no mentions to score.")
        if self._record_only and settings:
            raise SpanlabError("The reference results cannot follow settings. Use results='auto'.")
        self.results: dict[str, Result] = {}
        self._checked: dict[str, Experiment] = {}
        self._tokenizers: dict[str, Tokenizer] = {}
        self._parent: Study | None = None

    @cached_property
    def pool(self) -> Pool:
        if self._parent:
            return cleaned(
                {"pool": self._parent.pool.texts}, [d.text for d in self.corpus.evaluation]
            )
        return unlabelled_pool(self._whole, self.source)

    def sliced(self, percent: int = 100) -> "Study":
        """A study that scores a slice of the training split, and trains on so much of the rest."""
        own = copy.copy(self)
        vars(own).pop("pool", None)
        own._whole = own.corpus = within_training(self._whole, percent)
        own._parent, own.results, own._checked = self, {}, {}
        return own

    @cached_property
    def terminology(self) -> "Terminology | None":
        from spanlab.terminology.choice import opened

        return opened(self._terminology, self.corpus.training_entries)

    @property
    def is_written(self) -> bool:
        """Whether the corpus is our own model-written one, which may be quoted anywhere."""
        return catalogue_name(self.source) == "demo"

    @property
    def is_demo(self) -> bool:
        return self.is_written or (self.profile.name == "demo" and not self._record_only)

    @property
    def scope(self) -> str:
        """What the scores rest on, to stand beside every one of them."""
        corpus = self.corpus
        used = (result.info["training_scope"] for result in self.results.values())
        return self.marked(
            f"{corpus.name}, {corpus.evaluation_split} split ({len(corpus.evaluation):,} texts); "
            f"{next(used, corpus.training_scope)}."
        )

    def marked(self, scope: str) -> str:
        cause = "model-written, model-labelled cases" if self.is_written else "small models"
        return f"DEMO ({cause}): not a finding. {scope}" if self.is_demo else scope

    def __repr__(self) -> str:
        return f"spanlab {__version__}, profile {self.profile.name}. {self.corpus.describe()}"

    def _repr_html_(self) -> str:
        return Prose([repr(self)])._repr_html_()

    def systems(self, names: Names = None) -> list[str]:
        """The given names, or the profile's systems that make sense for this corpus."""
        default = list(self.profile.systems)
        if not self.corpus.lexicon and not self._record_only and "dictionary" in default:
            default = [name for name in default if name != "dictionary--texts-only"]
        if chosen := _listed(names, default):
            return chosen
        raise SpanlabError("The list of systems is empty. Name at least one.")

    def lead(self, systems: Names = None) -> str:
        """The system to look at closely: the first transformer, if there is one."""
        among = self.systems(systems)
        return next((s for s in among if s.startswith("transformer")), among[0])

    def ablations(self, names: Names = None) -> list[str]:
        """The full BiLSTM-CRF and the variants to set against it, or nothing if there are none."""
        variants = _listed(names, self.profile.ablations)
        return ["bilstm-crf", *variants] if variants else []

    def ablate(self, names: Names = None) -> dict[str, Result]:
        return self.tag(chosen) if (chosen := self.ablations(names)) else {}

    def check(self, systems: Names = None) -> None:
        """Fail now if any of the systems could not be had, so that none trains in vain."""
        for name in _listed(systems, self.systems()):
            if self._record_only:
                self._recorded(name)
            elif name not in self._checked:
                experiment = self._tagging(name)
                experiment.check()
                self._checked[name] = experiment

    def tag(self, systems: Names = None) -> dict[str, Result]:
        """Each system's predictions for the evaluation split."""
        names = self.systems(systems)
        self.check(names)
        self._gather(names, self._checked)
        return {name: self.results[name] for name in names}

    def search(
        self,
        system: str,
        space: Mapping[str, Any],
        *,
        name: str = "search",
        trials: int | None = None,
        startup: int = 10,
        prune: bool = False,
    ) -> dict[str, Any]:
        """Try settings of a neural system, or of `+` and a linker: `trials`, or the grid."""
        from spanlab.experiments.search import Search, searched_tagger

        file = Path("searches", self.corpus.name, f"{system}--{name}.json")
        record = store.bundled(str(REFERENCE / file))
        if self._record_only:
            if not record.is_file():
                raise SpanlabError(f"The reference record has no {file}. Use results='auto'.")
            found = store.read_manifest(record, "search")
        else:
            is_linker = system.startswith("+")
            own = (
                self.linker(system[1:])
                if is_linker
                else searched_tagger(self.profile.tagger(system))
            )
            corpus = self.corpus.flagged() if is_linker else self.corpus
            pool = self.pool.texts if own.uses_unlabelled else ()
            search = Search(file.stem, own, corpus, pool, space, trials, startup, prune)
            found = search.run(self.workers or default_workers(), record)
        if self.out:
            store.write_json(self.out / file, found)
        return found

    def linker(self, name: str) -> Linker:
        linker = self.profile.linker(name, terminology=self._terminology)
        return linker.for_codes(self.corpus.training_entries)

    def linkers(self, names: Names = None) -> dict[str, Linker]:
        return {name: self.linker(name) for name in _listed(names, self.profile.linkers)}

    def link(
        self, linkers: Names | Mapping[str, Linker] = None, mentions: str = GOLD
    ) -> dict[str, Result]:
        """Each linker's codes for the gold mentions, or for those that a system found."""
        chosen = linkers if isinstance(linkers, Mapping) else self.linkers(linkers)
        inputs, names = self._mentions(mentions), {own: f"{mentions}+{own}" for own in chosen}
        experiments = {n: self._linking(n, chosen[own], inputs) for own, n in names.items()}
        self._gather(list(experiments), experiments)
        return {linker: self.results[name] for linker, name in names.items()}

    def trained_linker(self, name: str) -> Linker:
        """To try on other mentions. It is trained if it is not cached."""
        return cast(Linker, self._linking(name, self.linker(name), ()).model())

    def model(self, system: str) -> Tagger:
        """A system's trained tagger, to try on other text. It is trained if it is not cached."""
        return cast(Tagger, self._tagging(system).model())

    def model_folder(self, system: str) -> Path:
        return self._tagging(system).trained() / "model"

    def tokenizers(self, names: Names = None) -> dict[str, Tokenizer]:
        """By short name. The default is the profile's, and any in `SPANLAB_DATA/vocabularies`."""
        data = None if self.profile.name == "demo" else data_folder()
        local = sorted(map(str, data.glob("vocabularies/*.txt"))) if data else []
        chosen = _listed(names, self.profile.tokenizers + local)
        if not chosen:
            raise SpanlabError("The list of tokenizers is empty. Name at least one.")
        for name in chosen:
            if name not in self._tokenizers:
                self._tokenizers[name] = load_tokenizer(name)
        short = [Path(name).name.removesuffix(".txt").removesuffix("-vocab") for name in chosen]
        labels = short if len(set(short)) == len(short) else chosen
        return {label: self._tokenizers[name] for label, name in zip(labels, chosen, strict=True)}

    def lead_tokenizer(self, systems: Names = None) -> Tokenizer:
        """The tokenizer of the `lead` system or, if that has none, of the profile's transformer."""
        system = self.lead(systems)
        system = system if system.startswith("transformer") else "transformer"
        if self._record_only:
            settings = self._recorded(system).info["settings"]
        else:
            settings = self.profile.tagger(system).settings
        return next(iter(self.tokenizers([settings["backbone"]]).values()))

    def sources(self) -> "pd.DataFrame":
        """Which results were loaded and which were computed, and what each had cost."""
        import pandas as pd

        rows: list[dict[str, Any]] = [
            {
                "system": name,
                "result": _ORIGINS[result.origin],
                "backbone": ", ".join(result.backbones),
                "training texts": len(result.info["training_documents"]),
                "of which for tuning": len(result.info["tuning_documents"]),
                "cases known by mentions only": len(result.info["lexicon_documents"]),
                "training seconds": result.info["training_seconds"],
                "device": result.info["hardware"].get("device", "cpu"),
            }
            for name, result in self.results.items()
        ]
        return pd.DataFrame(rows).set_index("system")

    def figure(self, kind: str, table: "pd.DataFrame", scope: str = "") -> "Plot | Prose":
        """Draw a figure from its table, and save both if the study has an `out` folder."""
        from spanlab.plots.figures import draw, save

        if table.empty:
            self.table(kind, table)
            return Prose([f"These results give nothing to draw for {kind}."])
        table = table.round(6).assign(note=" ".join([scope or self.scope, *self._glossary(table)]))
        plot = draw(kind, table)
        if self.out:
            stem = figures_folder(self.out) / f"{self.corpus.name}_{kind}"
            save(plot, table, stem, pdf=not is_reference(self.out))
            self.table(kind, table.drop(columns="note"))
        return plot

    def table(self, name: str, table: "pd.DataFrame") -> "pd.DataFrame":
        """Give the table back, and write it as CSV, Markdown and LaTeX if there is an `out`."""
        from spanlab.plots.tables import export

        if self.out and not is_reference(self.out):
            stem = f"{self.corpus.name}_{name}"
            if table.empty:  # then an earlier run's files would pass for this one's
                for folder in ("tables", "figures"):
                    for path in (self.out / folder).glob(f"{glob.escape(stem)}.*"):
                        path.unlink()
            else:
                export(table, self.out / "tables" / stem)
        return table

    def methods(self) -> Prose:
        """A paragraph on the corpus, and on each result that was asked for so far."""
        return Prose([methods(self.corpus, list(self.results.values()))])

    def answer(self, *paragraphs: str, scope: str = "") -> Prose:
        """A notebook's closing words, with what they rest on."""
        return Prose([*filter(None, paragraphs), scope or self.scope])

    def _glossary(self, table: "pd.DataFrame") -> Iterator[str]:
        """What a reader of the figure alone could not tell from the systems' names."""
        helped: dict[int, list[str]] = {}
        for name in table["system"].unique() if "system" in table else ():
            info = self.results[name].info if name in self.results else {}
            if name == "transformer" and info:
                yield f"The transformer is {Path(info['settings']['backbone']).name}."
            elif "tagger" in info and (extra := len(info["lexicon_documents"])):
                helped.setdefault(extra, []).append(name)
        for extra, names in helped.items():
            yield f"The mentions of {extra:,} cases without text are known to {', '.join(names)}."

    def _tagging(self, system: str) -> Experiment:
        tagger = self.profile.tagger(system)
        unlabelled = self.pool.texts if tagger.uses_unlabelled else ()
        return Experiment(system, tagger, self._whole, self.corpus.evaluation, unlabelled)

    def _linking(self, name: str, linker: Linker, inputs: Sequence[Document]) -> Experiment:
        corpus = self.corpus.flagged()
        if LEAK in name.rpartition("+")[2].split("--"):
            corpus = replace(corpus, lexicon=[*corpus.lexicon, *entries(corpus.evaluation)])
        unlabelled = self.pool.texts if linker.uses_unlabelled else ()
        return Experiment(name, linker, corpus, inputs, unlabelled)

    def _mentions(self, source: str) -> list[Document]:
        if source == GOLD:
            return self.corpus.evaluation
        return self.tag([source])[source].documents(self.corpus.evaluation)

    def _recorded(self, name: str) -> Result:
        result = recorded(self.corpus.name, name)
        if result.exists():
            if {d.id for d in result.scored(self.corpus.evaluation)} != {
                d.id for d in self.corpus.evaluation
            }:
                count = len(result.info["scored_documents"])
                raise SpanlabError(
                    f"{name} was scored on {count} texts. Give scored_texts={count}."
                )
            return result
        if known := sorted(path.stem for path in result.stem.parent.glob("*.json")):
            raise unknown("reference result", name, known)
        raise SpanlabError(
            f"There is no reference record of {self.corpus.name}. Use results='auto'."
        )

    def _gather(self, names: Sequence[str], experiments: Mapping[str, Experiment]) -> None:
        wanted = [name for name in dict.fromkeys(names) if name not in self.results]
        found: Iterator[Result]
        if self._record_only:
            found = map(self._recorded, wanted)
        else:
            found = results_of([experiments[name] for name in wanted], self.workers)
        for result in found:
            self.results[result.name] = result
            if self.out:
                result.copy_to(self.out / "predictions" / self.corpus.name)
        for name in wanted:  # in the order asked for, not that of finishing
            self.results[name] = self.results.pop(name)
