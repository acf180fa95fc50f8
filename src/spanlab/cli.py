"""The commands' arguments and output. Each imports its work only when run, to start quickly."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from spanlab import __version__
from spanlab.errors import SpanlabError, first_line

_CORPUS = "demo, livingner, socialdisner, meddocan, cantemist, or the path of your own"


def _parameters(pairs: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Values are YAML, so `[a, b]` is a list. A dotted name sets one key: `settings.svm.c`."""
    import yaml

    values: dict[str, Any] = {}
    for name, text in pairs:
        *parents, key = name.split(".")
        place = values
        try:
            for parent in parents:
                place = place.setdefault(parent, {})
            place[key] = yaml.safe_load(text)
        except (yaml.YAMLError, TypeError, AttributeError) as error:
            raise SpanlabError(
                f"Cannot set {name} to {text!r} ({first_line(error)}). Give each name once, with "
                "a number, a word, a list such as [a, b] or a mapping such as {a: 1}."
            ) from error
    return values


def _run(args: Namespace) -> None:
    from spanlab.experiments.runner import run

    options = {"profile": args.profile, "corpus": args.corpus, "fresh": args.fresh, "out": args.out}
    parameters = _parameters(args.parameter)
    print(f"Report: {run(args.notebooks, parameters=parameters, workers=args.workers, **options)}")


def _figures(args: Namespace) -> None:
    from spanlab.plots.figures import redraw
    from spanlab.store import bundled

    print(f"Drew {redraw(bundled('figures'), args.out)} figures in {args.out}")


def _train(args: Namespace) -> None:
    from spanlab.components import claim_model_folder
    from spanlab.systems.assembly import trained_system

    claim_model_folder(args.out)
    options = {name: vars(args)[name] for name in ("backbone", "terminology", "evidence", "seed")}
    names, settings = (args.tagger, args.linker, args.impact), _parameters(args.parameter)
    trained_system(args.corpus, *names, settings=settings, **options).save(args.out)
    print(f"Saved the model in {args.out}")


def _tag(args: Namespace) -> None:
    from spanlab.systems.tagging import IMPACT_FILE, tag_files

    written = tag_files(args.model, args.input, args.out, exact=args.exact, workers=args.workers)
    for path, count in written.items():
        print(f"Wrote {count:,} {'cases' if path.name == IMPACT_FILE else 'mentions'} to {path}")


def _link(args: Namespace) -> None:
    from spanlab.systems.files import link_file

    options = {"details": args.details, "min_confidence": args.min_confidence}
    coded, count = link_file(args.model, args.mentions, args.out, args.texts, **options)
    print(f"Wrote {count:,} mentions to {args.out}; {count - coded:,} got no code")


def _score(args: Namespace) -> None:
    from spanlab.scoring.files import format_scores, score_files

    options = {"versus": args.versus, "valid_codes": args.valid_codes}
    report = score_files(args.gold, args.pred, args.task, **options)
    print(json.dumps(report, indent=1) if args.json else format_scores(report))


def _fragmentation(args: Namespace) -> None:
    from spanlab.analysis.pieces import compare_tokenizers, format_measures

    rows = compare_tokenizers(args.corpus, args.tokenizer)
    print(json.dumps(rows, indent=1) if args.json else format_measures(rows))


def _bench(args: Namespace) -> None:
    from spanlab.bench.suite import benchmark, format_report

    report = benchmark(args.works, corpus=args.corpus, size=args.size, backbone=args.backbone)
    print(json.dumps(report, indent=1) if args.json else format_report(report))


def _parser() -> ArgumentParser:
    parser = ArgumentParser("spanlab", description="Entity recognition and normalisation.")
    parser.add_argument("--version", action="version", version=f"spanlab {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[Namespace], None], summary: str) -> Callable[..., Any]:
        own = commands.add_parser(action.__name__[1:], help=summary, description=summary)
        own.set_defaults(action=action)
        return own.add_argument

    pairs = {"nargs": 2, "action": "append", "default": [], "metavar": ("NAME", "VALUE")}
    workers = {"metavar": "N|ADDRESS", "help": "local processes, or a Dask scheduler's address"}

    add = command(_run, "Run notebooks through papermill; write figures and a report.")
    add(
        "notebooks", nargs="*", metavar="NOTEBOOK", help="names, numbers or paths (default: 1 to 5)"
    )
    add("--profile", help="demo, cpu or gpu (default: demo, or cpu with --corpus)")
    add("--corpus", help=_CORPUS)
    add("-p", "--parameter", **pairs, help="set a notebook parameter; VALUE is YAML")
    add("--fresh", action="store_true", help="compute every result again")
    add("--out", type=Path, help="default: papermill_runs/PROFILE-CORPUS")
    add("--workers", **workers)

    add = command(_figures, "Redraw every reference figure from its table.")
    add("--out", type=Path, required=True, metavar="DIR")

    add = command(_train, "Train and save a system.")
    add(
        "--tagger",
        required=True,
        help="dictionary, bilstm-crf, transformer, ensemble, recipe, or a paper's: "
        "vaca-serrano, partner or ku-ed",
    )
    add("--corpus", required=True, help=_CORPUS)
    add("--out", type=Path, required=True, metavar="MODEL")
    add("--linker", help="retrieval, svm, lookup, or a paper's: transformer, sgd-svm or partner")
    add("--terminology", help="auto, none, ncbi-taxonomy, ncbi-taxonomy-spanish, or a path")
    add("--impact", help="mentions (the default, given a linker and labels), documents or none")
    add("--evidence", metavar="DIR", help="IOB2 sentences from which to learn clinical impact")
    add("--backbone", help="the transformer's encoder, by Hugging Face name or folder")
    add("--seed", type=int)
    add("-p", "--parameter", **pairs, help="set the tagger's NAME, or linker.NAME or impact.NAME")

    add = command(_tag, "Tag a text file or a folder of them; link too if the model has a linker.")
    add("model", type=Path, metavar="MODEL")
    add("input", type=Path, metavar="INPUT")
    add(
        "--out", type=Path, required=True, help="a .tsv file, or a folder for every submission file"
    )
    add("--exact", action="store_true", help="run a transformer without 8 bits or early exits")
    add("--workers", **workers)

    add = command(_link, "Add codes to given mentions.")
    add("model", type=Path, metavar="MODEL")
    add("mentions", type=Path, metavar="MENTIONS.tsv")
    add("--out", type=Path, required=True, metavar="FILE")
    add(
        "--texts", type=Path, metavar="DIR", help="the documents, to read and check the mentions in"
    )
    add("--details", action="store_true", help="add each name, confidence and the runners-up")
    add("--min-confidence", type=float, metavar="P", help="give no code below this confidence")

    add = command(_score, "Score predictions against gold.")
    add("gold", metavar="GOLD", help="a table, or a corpus by name or path")
    add("pred", type=Path, metavar="PRED", help="a table or a brat folder")
    add("--task", choices=("ner", "norm", "impact"), default="ner")
    add(
        "--versus",
        type=Path,
        metavar="PRED",
        help="another system's predictions, for a paired test",
    )
    add("--valid-codes", type=Path, metavar="FILE", help="drop rows with a code not in this list")
    add("--json", action="store_true")

    add = command(_fragmentation, "Compare how tokenizers cut the evaluation split.")
    add("--corpus", required=True, help=_CORPUS)
    add("--tokenizer", required=True, nargs="+", action="extend", metavar="NAME_OR_FILE")
    add("--json", action="store_true")

    add = command(_bench, "Time spanlab beside Hugging Face, Flair and seqeval.")
    add(
        "works",
        nargs="*",
        metavar="WORK",
        help="fine-tuning, tagging, bilstm-training, bilstm-tagging, taggers, scoring, bootstrap, "
        "linking, rerun (default: all of these), commands, levers or gpu",
    )
    add("--corpus", help=f"{_CORPUS} (default: livingner if it is at hand, else demo)")
    add("--size", default="quick", help="tiny, quick (the default, about ten minutes) or full")
    add("--backbone", help="the encoder that every side fine-tunes")
    add("--json", action="store_true")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    try:
        args.action(args)
    except (SpanlabError, OSError) as error:
        print(f"spanlab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("spanlab: stopped. What had finished is kept.", file=sys.stderr)
        return 130
    return 0
