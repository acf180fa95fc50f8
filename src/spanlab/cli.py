"""The commands' arguments and output. Each imports its work only when run, to start quickly."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from spanlab import __version__
from spanlab.errors import SpanlabError
from spanlab.parameters import nested, parsed

_CORPUS = "demo, livingner, socialdisner, meddocan, cantemist, or the path of your own"


def _parameters(pairs: Sequence[Sequence[str]], *more: tuple[str, Any]) -> dict[str, Any]:
    return nested([*((name, parsed(name, text)) for name, text in pairs), *more])


def _run(args: Namespace) -> None:
    from spanlab.experiments.runner import Run, ready_made_settings

    split = {"split.group": args.group, "split.seed": args.split_seed, "split.folds": args.folds}
    given = [(name, value) for name, value in split.items() if value is not None]
    parameters = _parameters(args.parameter, *given, *ready_made_settings(vars(args)))
    options = {"profile": args.profile, "corpus": args.corpus, "parameters": parameters}
    run = Run(args.notebooks, out=args.out, workers=args.workers, **options)
    if not run.folds:
        print(f"Report: {run.execute(fresh=args.fresh)}")
        return
    from spanlab.experiments.sweep import FOLD, Sweep

    sweep = Sweep(notebooks=args.notebooks, grid={FOLD: run.folds}, **options)
    _gather(sweep, args.out or Path(f"{run.out}-folds"), args)


def _sweep(args: Namespace) -> None:
    from spanlab.experiments.sweep import Sweep

    _gather(
        Sweep.read(args.file), args.out or Path("papermill_runs", f"sweep-{args.file.stem}"), args
    )


def _gather(sweep: Any, out: Path, args: Namespace) -> None:
    table = sweep.run(out, fresh=args.fresh, workers=args.workers)
    print(table.to_string(index=False, na_rep="", float_format="{:.3f}".format))
    print(f"Table: {out / 'sweep.csv'}, also as .md and .tex")


def _notebooks(args: Namespace) -> None:
    from spanlab.experiments.outputs import copy_notebooks

    copied, kept = copy_notebooks(args.folder)
    print(f"Copied {copied} notebook(s) to {args.folder}; kept {kept} that were there already.")


def _convert(args: Namespace) -> None:
    from spanlab.corpora.writing import convert

    corpus, lost = convert(args.input, args.output, args.to, scheme=args.scheme, texts=args.texts)
    mentions = sum(len(document.mentions) for document in corpus.documents)
    print(
        f"Converted {len(corpus.documents):,} text(s) with {mentions:,} mention(s): {args.output}"
    )
    print("\n- ".join(["Not kept:", *lost]) if lost else "Nothing was lost.")


def _agree(args: Namespace) -> None:
    from spanlab.scoring.agreement import agreement, format_agreement

    report = agreement(args.first, args.second)
    print(json.dumps(report, indent=1) if args.json else format_agreement(report))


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

    options = {name: vars(args)[name] for name in ("exact", "workers", "min_confidence", "details")}
    written = tag_files(args.model, args.input, args.out, **options)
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
    add("--group", metavar="COLUMN", help="split by this column, such as patient, or by document")
    add("--split-seed", type=int, metavar="N", help="for a corpus without splits (default: 0)")
    add("--folds", type=int, metavar="K", help="cross-validate, and gather the scores in a table")
    many = {"action": "append", "default": []}
    add("--predictions", **many, metavar="PATH", help="compare another tool's predictions too")
    add("--huggingface", **many, metavar="MODEL", help="compare a fine-tuned tagger too")
    add("--flair", **many, metavar="MODEL", help="compare a Flair tagger too; loading it runs code")

    add = command(_sweep, "Run notebooks over a grid of parameters, and gather one table.")
    add("file", type=Path, metavar="SWEEP.yaml")
    add("--out", type=Path, help="default: papermill_runs/sweep-NAME")
    add("--fresh", action="store_true", help="compute every result again")
    add("--workers", **workers)

    add = command(_notebooks, "Copy the notebooks out for editing. None is ever overwritten.")
    add("folder", type=Path, nargs="?", default=Path("my-notebooks"), metavar="DIR")

    add = command(_figures, "Redraw every reference figure from its table.")
    add("--out", type=Path, required=True, metavar="DIR")

    add = command(_train, "Train and save a system.")
    add(
        "--tagger",
        required=True,
        help="best (recommended), fast, dictionary, bilstm-crf, transformer, ensemble, recipe, "
        "or a paper's: vaca-serrano, partner or ku-ed",
    )
    add("--corpus", required=True, help=_CORPUS)
    add("--out", type=Path, required=True, metavar="MODEL")
    add("--linker", help="retrieval, svm, lookup, or a paper's: transformer, sgd-svm or partner")
    add("--terminology", help="auto, none, ncbi-taxonomy, ncbi-taxonomy-spanish, or a path")
    add("--impact", help="mentions (the default, given a linker and labels), documents or none")
    add("--evidence", metavar="DIR", help="IOB2 sentences from which to learn clinical impact")
    add("--backbone", help="the encoder, by Hugging Face name or folder")
    add("--seed", type=int)
    add("-p", "--parameter", **pairs, help="set the tagger's NAME, or linker.NAME or impact.NAME")

    add = command(_tag, "Tag a text file or a folder of them; link too if the model has a linker.")
    add("model", type=Path, metavar="MODEL")
    add("input", type=Path, metavar="INPUT")
    add(
        "--out", type=Path, required=True, help="a .tsv file, or a folder for every submission file"
    )
    add("--exact", action="store_true", help="run a transformer without 8 bits or early exits")
    add("--details", action="store_true", help="add each mention's confidence")
    add("--min-confidence", type=float, metavar="P", help="keep no mention below this confidence")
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
    add("pred", type=Path, metavar="PRED", help="a table, a brat folder, CoNLL or JSON Lines")
    add("--task", choices=("ner", "norm", "impact"), default="ner")
    add(
        "--versus",
        type=Path,
        metavar="PRED",
        help="another system's predictions, for a paired test",
    )
    add("--valid-codes", type=Path, metavar="FILE", help="drop rows with a code not in this list")
    add("--json", action="store_true")

    add = command(_agree, "Score two annotators against each other, on the texts that both have.")
    add("first", metavar="FIRST", help="a corpus in any format")
    add("second", metavar="SECOND")
    add("--json", action="store_true")

    add = command(_convert, "Convert a corpus to another format, and say what that cannot hold.")
    add("input", metavar="INPUT", help=_CORPUS)
    add("output", type=Path, metavar="OUTPUT", help="a new folder, or one file if it has a suffix")
    add("--to", required=True, help="brat, tsv, conll, plain-conll, jsonl, spacy or doccano")
    add("--scheme", default="BIO", help="of CoNLL's tags: IO, BIO (the default) or BIOES")
    add("--texts", type=Path, metavar="DIR", help="the texts of a table that has none beside it")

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
        "linking, rerun (default: all of these), fast-tagging, commands, formats, levers or gpu",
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
