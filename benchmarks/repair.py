"""Repairs and proofs, scored with the true planted cue, beside DFR, P-ClArC and a model without the flaw.

python benchmarks/repair.py DATA WORK [tuning | held-out] [CASE ...]
python benchmarks/repair.py DATA WORK speed
"""

import copy
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import load_file, save_file
from sklearn.linear_model import LogisticRegression

import fieldmarks
from audit import forward_seconds
from fieldmarks.analyses.repair.parts import parts_of
from fieldmarks.audit.findings import Finding
from fieldmarks.repair.verdicts import Sway, dependence
from fieldmarks.study.photos import model_pixels
from measuring import empty_folders, table, timed
from planting import SIDE, fine_tuned, last_stage, plant, sticker
from presence import concept_on_the_mark
from zoo.building import clean_samples, preprocessing, trained, with_planted
from zoo.cues import Cue
from zoo.opening import Built, built

Head = Callable[[torch.Tensor], torch.Tensor]
METHODS = ("Before", "Ours", "DFR", "P-ClArC", "Without the flaw")


class Truth:
    """The case's test photos, clean and with each true cue."""

    def __init__(self, one: Built, data: Path) -> None:
        self.one, self.seen, random = one, preprocessing(one.case), np.random.default_rng(0)
        self.samples = clean_samples(one.case, data, random)
        test = [sample for sample in self.samples if sample.split == "test"]
        self.labels, self.clean = np.array([sample.label for sample in test]), self._images(test)
        self.cued = {
            number: (
                label,
                self._images([with_planted(sample, cue, number, data, random) for sample in test]),
            )
            for number, (label, cue) in enumerate(one.case.flaws)
            if isinstance(cue, Cue)
        }

    def _images(self, samples: list) -> torch.Tensor:
        return torch.tensor(self.seen.normalise(np.stack([self.seen.render(one.photo) for one in samples])))

    def model(self, weights: Path) -> torch.nn.Module:
        model = timm.create_model(self.one.case.model, num_classes=len(self.one.case.photos.classes)).eval()
        model.load_state_dict(load_file(weights))
        return model

    def judged(self, model: Head) -> tuple[float, dict[int, tuple[float, Sway]]]:
        """Clean accuracy; and for each cue the worse group's accuracy, and the photos that it turns."""
        plain, found = run(model, self.clean).softmax(1).numpy(), {}
        clean = plain.argmax(1)
        for number, (label, images) in self.cued.items():
            others = self.labels != label
            cued = (changed := run(model, images[others]).softmax(1).numpy()).argmax(1)
            worst = min((clean == label)[~others].mean(), (cued == self.labels[others]).mean())
            found[number] = (
                worst,
                Sway((cued == label) & (clean[others] != label), (changed - plain[others])[:, label]),
            )
        return (clean == self.labels).mean(), found


@torch.no_grad()
def run(model: Head, inputs: torch.Tensor) -> torch.Tensor:
    return torch.cat([model(batch) for batch in inputs.split(8)])


def baselines(opened: fieldmarks.OpenStudy, model: torch.nn.Module, findings: list[Finding]) -> list[Head]:
    """Both know what our repair does: the training photos, and which of them the audit lists for each cue."""
    study, (early, late, _) = opened.study, last_stage(model)
    parts = parts_of(study.catalogue, list(study.catalogue.labels))
    files = parts.learned + parts.inner
    labels = np.array(
        [list(study.catalogue.classes).index(study.catalogue.labels[file][0]) for file in files]
    )
    has = np.array([[file in finding.photos for file in files] for finding in findings])
    images = study.model_input(np.stack([model_pixels(study, file) for file in files]))

    def features(batch: torch.Tensor) -> torch.Tensor:
        return model.forward_head(model.forward_features(batch), pre_logits=True)

    groups = [*zip(labels.tolist(), map(tuple, has.T.tolist()), strict=True)]
    weights = np.array([1 / groups.count(group) for group in groups])
    mean, spread = (pooled := run(features, images)).mean(0), pooled.std(0) + 1e-6
    last = LogisticRegression(C=0.1, max_iter=1000).fit(
        (pooled - mean) / spread, labels, weights / weights.mean()
    )

    def channels_last(values: torch.Tensor) -> torch.Tensor:
        return values.movedim(1, -1) if values.dim() == 4 else values

    middle = channels_last(run(early, images)).flatten(1, -2).mean(1)
    directions = torch.linalg.qr(torch.stack([middle[row].mean(0) - middle[~row].mean(0) for row in has], 1))[
        0
    ]
    usual = middle[~has.any(0) if (~has.any(0)).any() else slice(None)].mean(0)

    def projected(batch: torch.Tensor) -> torch.Tensor:
        values = channels_last(early(batch))
        values = values - (values - usual) @ directions @ directions.T
        return late(values.movedim(-1, 1) if values.dim() == 4 else values)

    return [lambda batch: torch.tensor(last.predict_proba((features(batch) - mean) / spread)), projected]


def without_flaw(truth: Truth, data: Path) -> Path:
    if not (path := truth.one.folder / "sound.safetensors").exists():
        case = replace(truth.one.case, flaws=())
        save_file(
            trained(case, truth.samples, truth.samples, data, np.random.default_rng(0))[0].state_dict(), path
        )
    return path


def nearly_the_same(model: torch.nn.Module, path: Path) -> Path:
    save_file(
        {
            key: value * 1.001 if key.endswith("bias") else value
            for key, value in copy.deepcopy(model).state_dict().items()
        },
        path,
    )
    return path


def rows(
    cases: Iterator[Built], data: Path, folder: Path, totals: dict[str, list], verdicts: Counter
) -> Iterator[list[object]]:
    for one in (one for one in cases if any(isinstance(flaw, Cue) for _, flaw in one.case.flaws)):
        opened, truth = one.study(), Truth(one, data)
        problems = opened.audit().problems
        if not (cues := [finding for finding in problems if finding.cue]):
            yield [one.case.title, "the audit found nothing to repair", *[""] * 6]
            continue
        seconds, repair = timed(partial(opened.repair, [f for f in problems if f.cue or f.kind == "labels"]))
        repair.save(ours := folder / f"ours-{one.folder.name}.safetensors")
        before, sound = truth.model(one.folder / "model.safetensors"), without_flaw(truth, data)
        models = [before, truth.model(ours), *baselines(opened, before, cues), truth.model(sound)]
        results = [truth.judged(model) for model in models]
        same = nearly_the_same(before, folder / f"same-{one.folder.name}.safetensors")
        proofs = [
            (repair.proof, 1),
            (opened.compare(one.study(weights=sound)).proof, 4),
            (opened.compare(one.study(weights=same)).proof, 0),
        ]
        for flaw in (flaw for flaw in one.flaws if flaw.number in truth.cued):
            found = next((f for f in cues if f.kind == flaw.kind and flaw.label in f.labels), None)
            totals["worst"].append([result[1][flaw.number][0] for result in results])
            totals["clean"].append([result[0] for result in results])
            totals["found"].append(found is not None)
            said = []
            for proof, index in proofs if found else ():
                true = dependence(results[0][1][flaw.number][1], results[index][1][flaw.number][1]).verdict
                said.append(
                    verdict := next(trial.verdict for trial in proof.retrials if trial.finding == found.id)
                )
                verdicts[verdict == true] += 1
                said[-1] += "" if verdict == true else f" (truly {true})"
            figures = (f"{result[1][flaw.number][0]:.2f} / {result[0]:.2f}" for result in results)
            yield [
                f"{one.case.title.split(':')[0]}: {flaw.name}",
                *figures,
                ", ".join(said) or "not found",
                f"{seconds:.0f} s",
            ]


def speed(data: Path, folder: Path) -> list[object]:
    """Of a sticker that the user has marked as spurious, with its proof."""
    boxes = plant(data / "butterflies/photos", folder, sticker)
    opened = fieldmarks.open_study(fine_tuned("resnet18.tv_in1k", folder), folder, size=SIDE, fit="squash")
    found = opened.discover(opened.labels[0], limit=30)
    found.note(concept_on_the_mark(found, boxes)[0], verdict="spurious")
    auditing, audit = timed(opened.audit)
    forward, (seconds, _) = forward_seconds(opened), timed(partial(opened.repair, audit.findings[:1]))
    return [len(opened.study.catalogue.labels), f"{forward:.1f} s", f"{auditing:.0f} s", f"{seconds:.0f} s"]


if __name__ == "__main__":
    data, work, half, *numbers = Path(sys.argv[1]), Path(sys.argv[2]), *(sys.argv[3:] or ["held-out"])
    if half == "speed":
        with empty_folders() as temporary:
            table(["Photos", "Forward pass", "Audit", "Repair"], [speed(data, Path(temporary, "photos"))])
        sys.exit()
    cases = (one for one in built(data, work, half) if not numbers or one.folder.name in numbers)
    totals, verdicts = {"worst": [], "clean": [], "found": []}, Counter()
    with empty_folders() as temporary:
        heads = ["Worst group / clean accuracy", *METHODS, "Verdicts: ours, retrained, unchanged", "Time"]
        table(heads, rows(cases, data, Path(temporary), totals, verdicts))
    worst, clean = (np.array(totals[name])[totals["found"]].mean(0) for name in ("worst", "clean"))
    closed = (worst - worst[0]) / (worst[-1] - worst[0])
    table(
        ["Mean of the flaws that were found", *METHODS],
        [
            [name, *(f"{value:.1%}" for value in row)]
            for name, row in (("Worst group", worst), ("Gap closed", closed), ("Clean accuracy", clean))
        ],
    )
    print(f"\nThe proof agrees with the truth in {verdicts[True]} of {verdicts.total()} verdicts.")
