"""Another tool's predictions, as a tagger that only looks them up."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanlab.corpora.checks import disagreeing
from spanlab.corpora.predictions import read_predictions
from spanlab.documents import Document
from spanlab.errors import SpanlabError
from spanlab.progress import say
from spanlab.scoring.entities import require_shared_documents
from spanlab.taggers.ready_made import ReadyMade


@dataclass(kw_only=True)
class GivenPredictions(ReadyMade):
    """`path` is a table of offsets, a brat folder, CoNLL or JSON Lines."""

    name = "predictions"

    path: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.path = self.path and str(Path(self.path).expanduser())

    def _open(self) -> Collection[str]:
        if not self.path or not Path(self.path).exists():
            raise SpanlabError(f"Found no predictions at {self.path!r}. Give their path.")
        return {
            c.mention.label for own in read_predictions(Path(self.path), []).values() for c in own
        }

    def check_on(self, training: Sequence[Document], inputs: Sequence[Document]) -> None:
        self.untrained().fit(training).predict(inputs)

    def predict(self, documents: Sequence[Document]) -> list[Document]:
        """A text is looked up whole, never by its passages."""
        self._require_fit()
        return self._predict(documents) if documents else []

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        claims = read_predictions(Path(self.path), documents)
        require_shared_documents({document.id for document in documents}, claims)
        wrong = [c for d in documents for c in disagreeing(d.text, claims.get(d.id, []))]
        if wrong:
            say(f"{len(wrong):,} prediction(s) in {self.path} disagree with their text.")
        return [
            d.with_mentions(self._renamed(claim.mention for claim in claims.get(d.id, ())))
            for d in documents
        ]
