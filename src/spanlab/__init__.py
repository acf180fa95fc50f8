"""Entity recognition and normalisation in Spanish biomedical text.

Each name below is imported on first use, so that `import spanlab` loads neither torch nor flair.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "documents": ("Corpus", "Document", "Entry", "Mention"),
    "errors": ("SpanlabError",),
    "corpora.loading": ("load_corpus",),
    "corpora.writing": ("write_corpus",),
    "corpora.frames": ("from_datasets", "from_pandas", "to_datasets", "to_pandas"),
    "scoring.agreement": ("agreement",),
    "scoring.entities": ("score_entities",),
    "scoring.tokens": ("score_tokens",),
    "scoring.impact": ("score_impact",),
    "scoring.intervals": ("compare", "interval"),
    "taggers.base": ("Tagger",),
    "taggers.hybrid.tagger": ("BestTagger", "FastTagger"),
    "taggers.dictionary": ("DictionaryTagger",),
    "taggers.bilstm_crf": ("BiLstmCrfTagger",),
    "taggers.transformer": ("TransformerTagger",),
    "taggers.recipe": ("RecipeTagger",),
    "taggers.controlled": ("ControlledTagger",),
    "taggers.ensemble": ("EnsembleTagger",),
    "taggers.given": ("GivenPredictions",),
    "taggers.hugging_face": ("HuggingFaceTagger",),
    "taggers.flair_model": ("FlairTagger",),
    "systems.recipes": ("VacaSerranoTagger", "PartnerTagger", "KuEdTagger"),
    "linking.base": ("Link", "Linker"),
    "linking.lookup": ("LookupLinker",),
    "linking.svm": ("SvmLinker",),
    "linking.retrieval": ("RetrievalLinker",),
    "linking.transformer": ("TransformerLinker",),
    "linking.sgd_svm": ("SgdSvmLinker",),
    "linking.partner": ("PartnerLinker",),
    "terminology.index": ("Terminology",),
    "impact.base": ("ImpactClassifier",),
    "impact.mentions": ("MentionImpact",),
    "impact.documents": ("DocumentImpact",),
    "experiments.impact": ("ImpactStudy",),
    "systems.system": ("System",),
    "plots.markup": ("Highlighted", "Unabridged"),
    "plots.browser": ("ErrorBrowser",),
    "experiments.questions": ("TwoScores", "Interventions", "Leaderboard"),
    "experiments.study": ("Study",),
    "experiments.papers": ("VacaSerrano", "Partner", "KuEd", "PaperLinkers"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'spanlab' has no attribute {name!r}")
    return getattr(import_module(f"spanlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
