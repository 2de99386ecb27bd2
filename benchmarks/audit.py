"""The audit against planted flaws and sound models, beside cleanlab, and its time as photos grow.

python benchmarks/audit.py DATA WORK [tuning] [held-out] [second] [fresh] [cleanlab] [scale]

cleanlab is a peer, not a dependency: pip install "cleanlab[datalab,image]"
"""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import fieldmarks
from fieldmarks.study.model import classifier_of
from fieldmarks.study.photos import model_pixels
from measuring import empty_folders, peak_memory, table, timed
from zoo.cases import SETS
from zoo.opening import Built, built, write_crops

USUAL_CLASS = 50


def forward_seconds(opened: fieldmarks.OpenStudy) -> float:
    """Of a plain batched pass over all its photos, scaled from the first 120."""
    study, files = opened.study, list(opened.study.catalogue.labels)
    images, module = (
        study.model_input(np.stack([model_pixels(study, file) for file in files[:120]])),
        classifier_of(study).module,
    )
    with torch.no_grad():
        seconds = min(timed(lambda: [module(batch) for batch in images.split(8)])[0] for _ in range(2))
    return seconds * len(files) / len(images)


def overlap(said: set[str], true: set[str]) -> str:
    return f"{len(said & true) / max(1, len(said)):.2f} / {len(said & true) / len(true):.2f}"


def verdicts(cases: Iterator[Built], tally: Counter) -> Iterator[list[object]]:
    for one in cases:
        opened = one.study()
        forward, (seconds, audit) = forward_seconds(opened), timed(opened.audit)
        classes, rest = opened.study.catalogue.classes, list(audit.findings)
        for flaw in one.flaws:
            fitting = [found for found in rest if found.kind == flaw.kind and flaw.label in found.labels]
            found = max(
                fitting,
                key=lambda found: (found.level == "problem", len(flaw.files & {*found.files})),
                default=None,
            )
            rest = [other for other in rest if other is not found]
            tally.update(flaws=1, found=bool(found and found.level == "problem"))
            yield [
                one.case.title.split(":")[0],
                flaw.name,
                "" if flaw.dependence is None else f"{flaw.dependence:.0%}",
                found.level if found else "missed",
                overlap({*found.files}, flaw.files) if found else "",
                overlap({*classes[flaw.label]}, flaw.files),
            ]
        sound = classes.keys() - {flaw.label for flaw in one.flaws}
        problems = [found for found in rest if found.level == "problem"]
        blamed = sound & {label for found in problems for label in found.labels}
        tally.update(sound=len(sound), blamed=len(blamed), looks=len(rest) - len(problems), models=1)
        tally["ratios", round(seconds / forward, 1)] += min(map(len, classes.values())) >= USUAL_CLASS
        for found in problems:
            kind = "false alarm" if sound & {*found.labels} else "also in a flawed class"
            yield [one.case.title.split(":")[0], f"none: {found.text}", "", kind, "", ""]


def cleanlab_rows(cases: Iterator[Built]) -> Iterator[list[object]]:
    """Datalab at its defaults, on the photos, the model's last layer, and cross-validated probabilities."""
    from cleanlab import Datalab
    from datasets import Dataset, Image
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    for one in cases:
        study = one.study().study
        files, classifier = list(study.catalogue.labels), classifier_of(study)
        labels = [list(study.catalogue.classes).index(study.catalogue.labels[file][0]) for file in files]
        images = study.model_input(np.stack([model_pixels(study, file) for file in files]))
        features = classifier.activations(images, classifier.middle).mean((2, 3)).numpy()
        scaled = (features - features.mean(0)) / (features.std(0) + 1e-6)
        probabilities = cross_val_predict(
            LogisticRegression(max_iter=500), scaled, labels, method="predict_proba"
        )
        data = Dataset.from_dict({"image": [str(study.path(file)) for file in files], "label": labels})
        lab = Datalab(data.cast_column("image", Image()), label_name="label", image_key="image", verbosity=0)
        lab.find_issues(pred_probs=probabilities, features=features)
        issues = lab.get_issues()
        flagged = {name[3:-6]: {*np.array(files)[issues[name]]} for name in issues if name.startswith("is_")}
        for flaw in one.flaws:
            best = max(
                flagged, key=lambda name: len(flagged[name] & flaw.files) / len(flagged[name] | flaw.files)
            )
            hit = flagged[best] & flaw.files
            yield [flaw.name, best if hit else "", overlap(flagged[best], flaw.files) if hit else ""]


def scale(one: Built, folder: Path) -> Iterator[list[object]]:
    write_crops(one, folder)
    for photos in (None, folder):
        with empty_folders():
            forward = forward_seconds(opened := one.study(photos))
            with peak_memory() as peak:
                seconds, audit = timed(opened.audit)
            again = timed(partial(one.study(photos).audit))[0]
            count = len(opened.study.catalogue.labels)
            yield [
                count,
                f"{forward:.1f} s",
                f"{seconds:.0f} s",
                f"{seconds / forward:.1f}×",
                f"{peak[0]:.1f}",
                f"{again:.2f} s",
                len(audit.problems),
            ]


if __name__ == "__main__":
    data, work, parts = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["fresh"]
    with empty_folders() as temporary:
        for half in (part for part in parts if part in SETS):
            heads = [
                "Model",
                "Flaw",
                "Dependence",
                "Verdict",
                "Precision / recall",
                "Control: the whole class",
            ]
            table(heads, verdicts(built(data, work, half), tally := Counter()))
            ratios = [key[1] for key in tally.elements() if isinstance(key, tuple)]
            print(
                f"\n{tally['found']} of {tally['flaws']} flaws are problems; {tally['blamed']} of "
                f"{tally['sound']} sound "
                f"classes have one; {tally['looks']} other looks in {tally['models']} models. At "
                "about 60 photos a class it took "
                f"{np.median(ratios):.0f}× a forward pass, and at most {max(ratios):.0f}×."
            )
        if "cleanlab" in parts:
            table(
                ["Flaw", "cleanlab's closest issue", "Precision / recall"],
                cleanlab_rows(built(data, work, "fresh")),
            )
        if "scale" in parts:
            case = next(built(data, work, "held-out"))
            table(
                ["Photos", "Forward pass", "Audit", "Ratio", "Peak GB", "Again", "Problems"],
                scale(case, Path(temporary, "large")),
            )
