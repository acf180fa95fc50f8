"""The interface of the classifiers of clinical impact, and their registry."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from spanlab.components import Component
from spanlab.documents import Codes, Document, Mention
from spanlab.errors import SpanlabError


def cited(mentions: Iterable[Mention]) -> Codes:
    """The mentions' codes as a document's evidence, in which `1282|H` is one item."""
    return tuple(sorted({"|".join(mention.codes) for mention in mentions} - {""}))


def labelled(documents: Iterable[Document]) -> list[Document]:
    if found := [document for document in documents if document.impact is not None]:
        return found
    raise SpanlabError(
        "The training texts have no labels of clinical impact. Add LivingNER's subtask 3 tables, "
        "or sentences with --evidence."
    )


@dataclass(kw_only=True)
class ImpactClassifier(Component):
    """Sets the `impact` of documents whose mentions have their codes."""

    kind = "impact"
    registry: ClassVar[dict[str, str]] = {
        "mentions": "spanlab.impact.mentions:MentionImpact",
        "documents": "spanlab.impact.documents:DocumentImpact",
    }
