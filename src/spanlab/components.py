"""What the parts of a system share: checked settings, a registry of names, saving and loading."""

import linecache
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from spanlab import store
from spanlab.documents import Document, Entry
from spanlab.errors import SpanlabError, first_line, unknown

MANIFEST = "spanlab.json"
Table = list[dict[str, Any]]


@dataclass(frozen=True)
class Evaluation:
    """Predictions for gold documents, and tables without text for what spans cannot give."""

    predictions: list[Document]
    tables: dict[str, Table]


def claim_model_folder(folder: Path) -> None:
    """Refuse to save a model where it would replace anything but an earlier model."""
    with store.swapping():  # so that the manifest and the files are those of one model
        if folder.is_dir() and (folder / MANIFEST).is_file():
            ours = {MANIFEST, *store.read_json(folder / MANIFEST).get("files", ())}
        else:
            ours = set()
        others = {path.name for path in folder.glob("*")} - ours
    if folder.is_file() or others:
        raise SpanlabError(
            f"{folder} holds files that are not part of a spanlab model, and saving would "
            "replace them. Choose a new or empty folder."
        )
    store.require_writable(folder)


def saved_files(folder: Path) -> list[str]:
    """What a component wrote, so that a file which was lost is not taken for one never made."""
    return list(store.read_manifest(folder / MANIFEST, "component")["files"])


@dataclass(kw_only=True)
class Component(ABC):
    """Settings in the constructor, then `fit`, `predict`, `save` and `load`."""

    name: ClassVar[str]
    kind: ClassVar[str]
    registry: ClassVar[dict[str, str]]
    """Names and their `module:Class`. A module is imported only when its name is used."""
    revision: ClassVar[int] = 1
    """Raise this when the same settings and data give another result, to outdate the cache."""
    _own_code: ClassVar[tuple[list[str], ...]] = ()
    """The file or notebook cell of a user's own class, so that an edit outdates its results."""

    def __init_subclass__(cls) -> None:
        if cls.__module__.split(".")[0] != "spanlab":
            codes = (getattr(value, "__code__", None) for value in vars(cls).values())
            for file in dict.fromkeys(code.co_filename for code in codes if code):
                linecache.checkcache(file)
                cls._own_code += (linecache.getlines(file),)

    def __post_init__(self) -> None:
        self.exact = False
        """Set it to predict without the shortcuts that can change a result, such as 8 bits."""
        self._fitted = self._only_predicts = False
        hints = get_type_hints(type(self), include_extras=True)
        for name, value in self.settings.items():
            try:
                value = str(value) if isinstance(value, Path) else value
                setattr(self, name, TypeAdapter(hints[name]).validate_python(value))
            except ValidationError as error:
                cause = error.errors()[0]["msg"]
                raise SpanlabError(f"{self.name}: {name} cannot be {value!r}. {cause}.") from error

    @classmethod
    def knows(cls, name: str) -> bool:
        """Installed packages add theirs as entry points, in a group such as `spanlab.taggers`."""
        if name not in cls.registry:
            from importlib.metadata import entry_points

            for point in entry_points(group=f"spanlab.{cls.kind}s"):
                cls.registry.setdefault(point.name, point.value)
        return name in cls.registry

    @classmethod
    def create(cls, name: str, **settings: Any) -> Self:
        """Build the registered component of that name."""
        if not cls.knows(name):
            raise unknown(cls.kind, name, cls.registry)
        module, attribute = cls.registry[name].split(":")
        chosen: type[Self] = getattr(import_module(module), attribute)
        return chosen.configured(settings)

    @classmethod
    def configured(cls, settings: Mapping[str, Any]) -> Self:
        """The constructor, with a helpful error for an unknown setting."""
        known = [setting.name for setting in fields(cls)]
        for setting in settings:
            if setting not in known:
                raise unknown(f"{cls.name} setting", setting, known)
        return cls(**settings)

    @property
    def settings(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}

    def untrained(self, **changes: Any) -> Self:
        """A new component with these settings, but for the changes."""
        return type(self)(**self.settings | changes)

    def with_seed(self, seed: int) -> Self:
        """An untrained copy with that seed, if this component draws random numbers at all."""
        return self.untrained(seed=seed) if "seed" in self.settings else self.untrained()

    def identity(self) -> list[Any]:
        """All that decides the result apart from the data, files named in settings included."""
        hints = get_type_hints(type(self))  # a choice such as "all" is no path, whatever is here
        free = [v for k, v in self.settings.items() if str in (hints[k], *get_args(hints[k]))]
        paths = [Path(value) for value in free if isinstance(value, str) and value]
        stamps = [store.file_stamp(path) for path in paths if path.exists()]
        return [self.kind, self.name, self.revision, self.settings, stamps, *self._own_code]

    @property
    def uses_unlabelled(self) -> bool:
        return False

    def check(self) -> None:  # noqa: B027 - most components need nothing from outside
        """Fail now, before any training, if something that `fit` needs cannot be had."""

    def fit(
        self,
        documents: Sequence[Document],
        lexicon: Sequence[Entry] = (),
        unlabelled: Sequence[str] = (),
    ) -> Self:
        """Learn from labelled documents; some components also use a lexicon or plain texts."""
        self._fit(documents, lexicon, unlabelled)
        self._fitted, self._only_predicts = True, False
        return self

    def predict(self, documents: Sequence[Document]) -> list[Document]:
        """Return the documents, in order, with predicted mentions or codes."""
        self._require_fit()
        return self._predict(documents)

    def save(self, folder: Path | str) -> None:
        """Write JSON and tensors, never a pickle."""
        self._require_whole()
        claim_model_folder(Path(folder))
        with store.atomic(Path(folder)) as draft:
            draft.mkdir()
            try:
                self._write(draft)
            except SafetensorError as error:  # which is how it reports a full disk
                raise OSError(f"Cannot write the model ({first_line(error)}).") from error
            files = sorted(path.name for path in draft.iterdir())
            content = {self.kind: self.name, "settings": self.settings, "files": files}
            store.write_manifest(draft / MANIFEST, "component", content)

    @classmethod
    def load(cls, folder: Path | str, *, exact: bool = False, only_predict: bool = False) -> Self:
        """With `only_predict` it may start much sooner, and can do nothing but `predict`."""
        manifest = store.read_manifest(Path(folder) / MANIFEST, "component")
        if cls.kind not in manifest:
            raise SpanlabError(f"{folder} holds no {cls.kind}. Give the folder of a {cls.kind}.")
        component = cls.create(manifest[cls.kind], **manifest["settings"])
        component.exact, component._only_predicts = exact, only_predict
        try:
            component._read(Path(folder))
        except (SpanlabError, ImportError, MemoryError):
            raise
        except Exception as error:  # each tensor format has its own exceptions
            raise SpanlabError(
                f"The model in {folder} is damaged ({first_line(error)}). Copy or train it again."
            ) from error
        component._fitted = True
        return component

    def _require_fit(self) -> None:
        if not self._fitted:
            raise SpanlabError(f"The {self.name} {self.kind} is untrained. Call fit or load first.")

    def _require_whole(self) -> None:
        self._require_fit()
        if self._only_predicts:
            raise SpanlabError(f"This {self.kind} was loaded with only_predict. Load it without.")

    @abstractmethod
    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None: ...

    @abstractmethod
    def _predict(self, documents: Sequence[Document]) -> list[Document]: ...

    @abstractmethod
    def _write(self, folder: Path) -> None: ...

    @abstractmethod
    def _read(self, folder: Path) -> None: ...
