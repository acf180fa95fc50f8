"""Character language models, the source of Flair embeddings."""

import logging
import random
import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flair
import torch
from flair.data import Dictionary
from flair.embeddings import FlairEmbeddings
from flair.models import LanguageModel
from flair.trainers.language_model_trainer import LanguageModelTrainer, TextCorpus
from safetensors.torch import load_file, save_file

from spanlab import store
from spanlab.devices import has_bfloat16, seeded
from spanlab.errors import SpanlabError, first_line
from spanlab.progress import progress
from spanlab.text.words import sentence_words

logging.getLogger("flair").setLevel(logging.ERROR)  # it would log to standard output

_REVISION = 1
_SEQUENCE = 100
_FILE_CHARACTERS = 2_000_000  # Flair holds one file at a time as lists of characters
_SHAPE = (
    "is_forward_lm",
    "hidden_size",
    "nlayers",
    "embedding_size",
    "nout",
    "document_delimiter",
    "recurrent_type",
)


@dataclass(frozen=True)
class CharacterModel:
    """A Flair language model, and whether it reads lower-cased text."""

    network: LanguageModel
    lowercase: bool = False

    def save(self, stem: Path) -> None:
        shape = {name: getattr(self.network, name) for name in _SHAPE}
        characters = self.network.dictionary.get_items()
        content = {"shape": shape, "characters": characters, "lowercase": self.lowercase}
        store.write_json(stem.with_suffix(".json"), content)
        state = self.network.state_dict()
        tensors = {k: v.cpu().clone() for k, v in state.items() if not k.startswith("decoder.")}
        save_file(tensors, stem.with_suffix(".safetensors"))

    @classmethod
    def load(cls, stem: Path) -> "CharacterModel":
        content = store.read_json(stem.with_suffix(".json"))
        dictionary = flair_dictionary(content["characters"])
        network = LanguageModel(dictionary, dropout=0, has_decoder=False, **content["shape"])
        network.load_state_dict(load_file(stem.with_suffix(".safetensors")))
        return cls(network.eval(), content["lowercase"])


def flair_dictionary(items: Sequence[str]) -> Dictionary:
    dictionary = Dictionary(add_unk="<unk>" in items[:1])
    for item in items:
        dictionary.add_item(item)
    return dictionary


def pretrained_character_model(name: str) -> CharacterModel:
    """Load by Flair's name (`es-forward`) or path. Such a file is a pickle, and can run code."""
    try:
        embeddings = FlairEmbeddings(name)
    except Exception as error:  # a download or a pickle can fail in any way
        raise SpanlabError(
            f"Cannot load the Flair language model {name!r} ({first_line(error)}). Check the name "
            "and your connection, give the path of a .pt file, or use 'auto' to train one."
        ) from error
    return CharacterModel(embeddings.lm.eval(), embeddings.is_lower)


def train_character_model(
    texts: Sequence[str], *, forward: bool, characters: int
) -> CharacterModel:
    """Train, or find in the cache, a model that has read about `characters` characters."""
    key = store.fingerprint(_REVISION, texts, forward, characters)

    def build(folder: Path) -> None:
        with seeded(0), tempfile.TemporaryDirectory(dir=folder) as scratch:
            _train(texts, forward, characters, Path(scratch)).save(folder / "model")

    return CharacterModel.load(store.cached("character-models", key, build) / "model")


def _train(texts: Sequence[str], forward: bool, budget: int, folder: Path) -> CharacterModel:
    lines = [" ".join(sentence) for text in texts for sentence in sentence_words(text)]
    random.shuffle(lines)
    text = "\n".join(lines) + "\n"
    hidden, batch = (512, 48) if len(text) > 1_000_000 else (256, 16)
    frequent = Counter(text).most_common(250)
    dictionary = flair_dictionary(["<unk>", *sorted(character for character, _ in frequent)])

    # Flair needs held-out files, though with a fixed budget they decide nothing.
    step = batch * _SEQUENCE
    for name in ("valid.txt", "test.txt"):
        (folder / name).write_text((text[:step] * step)[:step], "utf-8")
    length = max(2 * step, min(budget, 20 * len(text)))
    stream = (text * (length // len(text) + 1))[:length]
    files = -(-length // _FILE_CHARACTERS)
    (folder / "train").mkdir()
    for index in range(files):
        part = stream[index * length // files : (index + 1) * length // files]
        (folder / "train" / f"{index:06}.txt").write_text(part, "utf-8")

    network = LanguageModel(dictionary, forward, hidden, nlayers=1, embedding_size=64, dropout=0)
    steps = length // step + files
    description = f"{'Forward' if forward else 'Backward'} character model"
    with progress(None, description, total=steps, unit="step") as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)

        def optimiser(parameters: Any, lr: float) -> torch.optim.Optimizer:
            adam = torch.optim.Adam(parameters, lr=lr, fused=True)

            def advance(*_: Any) -> None:
                bar.update()
                adam.param_groups[0]["lr"] = lr * min(1, max(0.01, 2 * (1 - bar.n / steps)))

            adam.register_step_post_hook(advance)
            return adam

        trainer = LanguageModelTrainer(network, TextCorpus(folder, dictionary, forward), optimiser)
        trainer.train(
            folder,
            sequence_length=_SEQUENCE,
            learning_rate=4e-3,
            mini_batch_size=batch,
            patience=files,
            clip=1.0,
            max_epochs=1,
            num_workers=0,
            use_amp=flair.device.type == "cpu" and has_bfloat16(flair.device),
        )
        bar.total = bar.n  # `steps` is an upper bound, and a notebook shows a short bar as failed
    if (folder / "loss.txt").read_text("utf-8").count("end of split") < files:
        raise KeyboardInterrupt  # Flair's trainer swallows it and returns a half-trained model
    return CharacterModel(network)
