"""What each command does, and what it prints."""

import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldmarks import api
from fieldmarks.analyses.classes import UnreadableClassError, accuracy_lines, class_summary
from fieldmarks.analyses.features import coverage
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.analyses.room import say_if_too_large
from fieldmarks.analyses.scoring import MethodScore, score_rows
from fieldmarks.annotations import summarise
from fieldmarks.basis.settings import PRESETS
from fieldmarks.cli.auditing import audit, compare, repair
from fieldmarks.cli.common import Outcome, model_options, opened_study, table
from fieldmarks.cli.progress import say
from fieldmarks.concepts.recipe import named_recipe
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import find_class
from fieldmarks.storage.files import digest, write_atomically
from fieldmarks.study.annotations import require_annotations
from fieldmarks.study.locations import absolute
from fieldmarks.tables import write_csv
from fieldmarks.tasks.store import Store

_DISCOVERY = ("target", "limit", "split", "recipe", "rules", "neurons", "components", "eps", "min_size")


def discover(arguments: Namespace) -> Outcome:
    study = opened_study(arguments)
    labels = (
        list(study.classes(split=arguments.split) if arguments.split else study.labels)
        if arguments.all
        else list(dict.fromkeys(find_class(name, study.labels) for name in arguments.labels))
    )
    many = arguments.all or len(labels) > 1
    if many and arguments.target is not None:
        raise FieldmarksError(
            "--target goes with one class. With several, each is explained for its own output."
        )
    results, texts, failed, suggests = {}, [], False, arguments.suggest_names
    if arguments.words:
        study.add_words(arguments.words)
    if many:
        _say_if_too_large(study, labels, arguments)
    with api.workers(arguments.workers, dask=arguments.dask):
        for label, folder in zip(labels, _folder_names(labels), strict=True):
            try:
                found = _concepts(study, label, arguments)
            except UnreadableClassError as error:  # the other classes go on
                if not many:
                    raise
                failed = True
                say(str(error))
                continue
            try:
                if suggests:
                    found.suggest_names()
            except api.NoHelperError as error:  # the concepts are still worth having
                suggests = False
                say(f"No names are suggested. {error}")
            if arguments.out:
                found.export(Path(arguments.out, folder if many else ""))
            results[label] = found.as_dict()
            texts.append(_concept_table(found, results[label]))
    return Outcome(results if many else results[labels[0]], "\n\n".join(texts), int(failed))


def _say_if_too_large(study: api.OpenStudy, labels: list[str], arguments: Namespace) -> None:
    catalogue, sizes = (
        study.study.catalogue,
        {"neurons": arguments.neurons, "components": arguments.components},
    )
    split = catalogue.find_split(arguments.split)
    classes = catalogue.classes or {label: one.files for label, one in study.classes().items()}
    photos = sum(len(catalogue.in_split(classes[label], split)[: arguments.limit]) for label in labels)
    recipe = named_recipe(arguments.recipe or first_recipe(study.study).name, rules=arguments.rules, **sizes)[
        0
    ]
    say_if_too_large(study.study, photos, recipe)


def classes(arguments: Namespace) -> Outcome:
    study = opened_study(arguments)
    summaries, names = study.classes(split=arguments.split).values(), study.study.record.outputs.names
    data = {
        one.label: {
            "photos": len(one.files),
            "target": one.target and one.target.output,
            "accuracy": one.accuracy,
            "by_split": {split: asdict(tally) for split, tally in one.by_split.items()},
            "false_alarms": one.false_alarms and asdict(one.false_alarms),
            "misclassified": one.misclassified,
        }
        for one in summaries
    }
    rows = [
        (
            one.label,
            len(one.files),
            names[one.target.output] if one.target else "",
            " · ".join(accuracy_lines(study.study, one)),
        )
        for one in summaries
    ]
    return Outcome(data, table([("class", "photos", "output", "accuracy"), *rows]))


def check(arguments: Namespace) -> Outcome:
    recipe = {"recipe": arguments.recipe, "rules": arguments.rules}
    if arguments.demo:
        result = opened_study(arguments).check(**recipe)
    else:
        result = api.check_model(arguments.model, arguments.images, **model_options(arguments), **recipe)
    data = {
        "verdict": result.verdict,
        "summary": result.headline,
        "checks": [asdict(found) for found in result.checks],
    }
    return Outcome(
        data,
        f"{result.headline}\n" + table((found.status, found.name, found.text) for found in result.checks),
    )


def annotations(arguments: Namespace) -> Outcome:
    data = summarise(api.read_annotations(absolute(arguments.path)))
    rows = [
        ("feature", "images", "pixels"),
        *((name, *counts.values()) for name, counts in data["features"].items()),
    ]
    return Outcome(
        data, "\n".join([f"{data['format']}, {data['images']} images", table(rows), *data["skipped"]])
    )


def score(arguments: Namespace) -> Outcome:
    study = opened_study(arguments)
    matching = coverage(study.study, require_annotations(study.study))
    if matching.ambiguous or matching.missing:
        say(
            f"Not used: {len(matching.missing)} annotated images have no photo, and "
            f"{len(matching.ambiguous)} could mean several."
        )
    found = _concepts(study, arguments.label, arguments)
    own, matrix = found.score(), found.matrix()
    methods = {
        **(found.compare_methods() if arguments.compare else {}),
        "DCNE": MethodScore(found.labels.shape[1], own),
    }
    sweeps = found.sweep() if arguments.sweep else {}
    if arguments.csv:
        write_atomically(Path(arguments.csv), write_csv(score_rows(methods)).encode())
    data = {
        **asdict(own),
        "unused": own.unused,
        "matrix": {
            "features": matrix.features,
            "iou": np.where(np.isnan(matrix.iou), None, matrix.iou).tolist(),  # type: ignore[call-overload]
            "suggested_names": [matrix.suggested_name(concept) for concept in range(len(matrix.iou))],
            "splits": matrix.splits,
            "joins": matrix.joins,
        },
        "methods": {name: {"maps": method.maps, **asdict(method.score)} for name, method in methods.items()},
        "sweeps": {
            name: {value: asdict(result.iou) for value, result in scores.items()}
            for name, scores in sweeps.items()
        },
        "unmatched": {"missing": matching.missing, "ambiguous": matching.ambiguous},
    }
    features = (
        (name, f"{one.iou:.3f}", f"{one.chance:.3f}", one.images) for name, one in own.features.items()
    )
    tables = [
        table([("feature", "IoU (95% interval)", "chance", "photos"), *features]),
        table(
            [
                ("concept", "sits on"),
                *((n + 1, matrix.suggested_name(n) or "–") for n in range(len(matrix.iou))),
            ]
        ),
        table(
            [
                ("method", "maps", "IoU"),
                *((name, one.maps, f"{one.score.iou:.3f}") for name, one in methods.items()),
            ]
        ),
        *(
            table([(name, "IoU"), *((n, f"{one.iou:.3f}") for n, one in scores.items())])
            for name, scores in sweeps.items()
        ),
    ]
    unused = [f"The model seems not to use: {', '.join(own.unused)}."] if own.unused else []
    return Outcome(data, "\n\n".join([*tables, *unused]))


def basis(arguments: Namespace) -> Outcome:
    changes = {"seed": arguments.seed, "max_epochs": arguments.epochs}
    settings = replace(
        PRESETS[arguments.preset], **{name: value for name, value in changes.items() if value is not None}
    )
    study = opened_study(arguments)
    if arguments.load:
        learned = study.import_basis(arguments.load)
    else:
        learned = study.learn_bases(
            layer=arguments.layer, settings=settings, limit=arguments.limit, trials=arguments.search
        )
    bases, scores = learned.bases, learned.labelling().scores if learned.can_be_labelled else {}
    usage = {kind: learned.detectors(kind) for kind in bases.kinds}
    if arguments.out:
        learned.export(arguments.out)
    data = {
        "layer": bases.layer,
        "detectors": bases.detectors,
        "settings": bases.plan and asdict(bases.plan.settings),
        "usage": {
            kind: {"dead": len(found.dead), "explained": found.explained} for kind, found in usage.items()
        },
        "scores": {
            kind: {"s1": one.s1, "s2": one.s2, "s3": one.s3, "categories": one.by_category}
            for kind, one in scores.items()
        },
    }
    rows: list[Sequence[object]] = [
        ("basis", "dead", "patches explained", *(("S1", "S2", "S3") if scores else ()))
    ]
    for kind, found in usage.items():
        figures = (f"{one.s1:.2f}", f"{one.s2:.2f}", f"{one.s3:.4f}") if (one := scores.get(kind)) else ()
        rows.append((kind, len(found.dead), f"{found.explained:.0%}", *figures))
    return Outcome(data, f"{bases.detectors} detectors in {bases.layer}\n{table(rows)}")


def report(arguments: Namespace) -> Outcome:
    _concepts(opened_study(arguments), arguments.label, arguments).report(arguments.out)
    return Outcome({"file": arguments.out}, f"Wrote {arguments.out}")


def export(arguments: Namespace) -> Outcome:
    study = opened_study(arguments)
    study.classes()
    study.check()
    study.export(arguments.out)
    return Outcome({"file": arguments.out}, f"Wrote {arguments.out}")


def import_(arguments: Namespace) -> Outcome:
    study = api.import_study(arguments.path).study
    return Outcome(
        {"study": study.id}, f"“{study.record.title}” is now in the dashboard. Run `fieldmarks` to open it."
    )


def cache(arguments: Namespace) -> Outcome:
    store, keep = Store(), 0 if arguments.clear else arguments.keep
    if keep is not None and not 0 <= keep < float("inf"):
        raise FieldmarksError(f"--keep takes a size in GB from 0 up, not {keep}.")
    freed = 0 if keep is None else store.free(keep=int(keep * 1e9))
    usage = store.usage()
    data = {
        "folder": str(store.folder),
        "bytes": usage.total,
        "limit": usage.limit,
        "freed": freed,
        "kinds": usage.bytes_by_kind,
    }
    lines = [f"{store.folder}: {usage.total / 1e6:,.1f} MB of {usage.limit / 1e9:g} GB"]
    lines += [table((kind, f"{size / 1e6:,.1f} MB") for kind, size in sorted(usage.bytes_by_kind.items()))]
    return Outcome(data, "\n".join([*lines, f"Freed {freed / 1e6:,.1f} MB." if freed else ""]).strip())


COMMANDS: dict[str, Callable[[Namespace], Outcome]] = {
    command.__name__.rstrip("_"): command
    for command in (
        audit,
        repair,
        compare,
        classes,
        discover,
        check,
        annotations,
        score,
        basis,
        report,
        export,
        import_,
        cache,
    )
}


def _concepts(study: api.OpenStudy, label: str, arguments: Namespace) -> api.ClassConcepts:
    found = study.discover(label, **{name: getattr(arguments, name) for name in _DISCOVERY})
    selection = found.result.run.selection
    if (
        arguments.target is None
        and (target := class_summary(study.study, selection.label).target)
        and target.is_guess
    ):
        output = study.study.record.outputs.names[selection.target]
        say(f"{selection.label} is explained for “{output}”: {target.why}. --target chooses another output.")
    for problem in found.result.run.skipped.values():
        say(f"Skipped: {problem}")
    return found


def _concept_table(found: api.ClassConcepts, data: dict[str, Any]) -> str:
    output = found.study.record.outputs.names[data["target"]]
    heading = (
        f"{data['class']}: {len(found.concepts)} concepts in {len(found.files)} photos, "
        f"for the output “{output}”, from {found.result.run.selection.recipe.kind_of_map}"
    )
    rows = [
        (
            one["name"] + (f" ({' / '.join(one['suggestions'])}?)" if one["suggestions"] else ""),
            f"{one['share']:.0%}",
            f"{one['prevalence']:.0%}",
            f"{one['stability']:.2f}",
            one["exemplars"][0]["file"],
        )
        for one in data["concepts"]
    ]
    header = ("", "relevance", "photos", "stability", "best example")
    return f"{heading}\n{data['why_none'] or table([header, *rows])}"


def _folder_names(labels: list[str]) -> list[str]:
    """Safe on any system, and distinct even where letter case is ignored."""
    names = [re.sub(r"[^\w.\- ]", "_", label)[:60].strip(". ") for label in labels]
    folded = [name.casefold() for name in names]
    return [
        name if name == label and folded.count(name.casefold()) == 1 else f"{name}-{digest(label)[:6]}"
        for name, label in zip(names, labels, strict=True)
    ]
