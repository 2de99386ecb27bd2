"""Writing a case's photos, training its model, and confirming that it depends on each planted cue."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import save_file

from fieldmarks.images import Preprocessing, load_photo
from fieldmarks.models.architectures import configured_preprocessing
from planting import last_stage
from zoo.cases import Case, DataFlaw
from zoo.cues import Cue, Scene

LONGEST_SIDE, TEST_SHARE, EPOCHS = 320, 0.4, 5
OWN_SHARE, STRAY_SHARE = 0.9, 0.03  # of the class's photos that get its cue, and of the others'
# A subtle cue is ignored. Training then also sees it on this share of other photos, labelled as the class.
NUDGES = (0, 0.15, 0.4, 0.8)
DEPENDENCE = 0.2  # the share of other classes' test photos that the cue must turn into its class


@dataclass(frozen=True)
class Sample:
    name: str
    label: int
    split: str
    photo: Image.Image
    mask: Image.Image | None
    flaws: frozenset[int] = frozenset()


def preprocessing(case: Case) -> Preprocessing:
    own = configured_preprocessing(timm.create_model(case.model))
    return replace(own, fit="squash", size=160 if "resnet" in case.model else 224)


def build(case: Case, data: Path, folder: Path) -> None:
    """Writes `photos/`, `model.safetensors` and, last, `truth.json`."""
    random, classes = np.random.default_rng(0), case.photos.classes
    samples = clean = clean_samples(case, data, random)
    for number, (label, flaw) in enumerate(case.flaws):
        if isinstance(flaw, Cue):
            samples = [
                with_planted(sample, flaw, number, data, random)
                if random.random() < (OWN_SHARE if sample.label == label else STRAY_SHARE)
                else sample
                for sample in samples
            ]
        else:
            samples = _with_data_flaw(samples, flaw, number, label, data, random)
    shutil.rmtree(folder, ignore_errors=True)
    files = [f"{sample.split}/{classes[sample.label]}/{sample.name}.jpg" for sample in samples]
    for file, sample in zip(files, samples, strict=True):
        (path := folder / "photos" / file).parent.mkdir(parents=True, exist_ok=True)
        sample.photo.save(path, quality=92)
    saved = [
        replace(sample, photo=load_photo(folder / "photos" / file))
        for file, sample in zip(files, samples, strict=True)
    ]
    model, facts = trained(case, saved, clean, data, random)
    save_file(model.state_dict(), folder / "model.safetensors")
    facts["files"] = [
        [file for file, sample in zip(files, samples, strict=True) if number in sample.flaws]
        for number in range(len(case.flaws))
    ]
    (folder / "truth.json").write_text(json.dumps(facts))


def clean_samples(case: Case, data: Path, random: np.random.Generator) -> list[Sample]:
    return [one for label in range(len(case.photos.classes)) for one in _samples(case, data, label, random)]


def _photo(path: Path) -> Image.Image:
    (photo := load_photo(path)).thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return photo


def _samples(case: Case, data: Path, label: int, random: np.random.Generator) -> list[Sample]:
    name = case.photos.classes[label]
    paths = sorted((data / case.photos.folder / name).iterdir())[case.photos.part or slice(None)]
    masks = [data / "butterflies/masks" / name / f"{path.stem}.png" for path in paths]
    return [
        Sample(
            f"{label}{place:02}",
            label,
            "test" if place < TEST_SHARE * len(paths) else "train",
            _photo(path),
            Image.open(mask).convert("L") if mask.exists() else None,
        )
        for path, mask, place in zip(paths, masks, random.permutation(len(paths)), strict=True)
    ]


def with_planted(sample: Sample, cue: Cue, number: int, data: Path, random: np.random.Generator) -> Sample:
    mask = sample.mask and sample.mask.resize(sample.photo.size)
    return replace(
        sample, photo=cue.apply(sample.photo, Scene(random, data, mask)), flaws=sample.flaws | {number}
    )


def _with_data_flaw(
    samples: list[Sample],
    flaw: DataFlaw,
    number: int,
    label: int,
    data: Path,
    random: np.random.Generator,
) -> list[Sample]:
    if flaw.kind == "errors":
        paths = sorted((data / flaw.strangers).iterdir())[: flaw.count]
        return samples + [
            Sample(f"9{place:02}", label, "test", _photo(path), None, frozenset({number}))
            for place, path in enumerate(paths)
        ]
    samples, moves = list(samples), flaw.name != "copies across splits"
    eligible = [n for n, one in enumerate(samples) if one.split == "train" and (one.label != label) == moves]
    for n in random.choice(eligible, flaw.count, replace=False):
        samples[n] = one = replace(samples[n], flaws=samples[n].flaws | {number})
        if flaw.kind == "labels":
            samples[n] = replace(one, label=label)
        else:
            copy = _near_copy(one.photo, random)
            samples.append(replace(one, name=f"8{one.name}", label=label, split="test", photo=copy))
    return samples


def _near_copy(photo: Image.Image, random: np.random.Generator) -> Image.Image:
    cut = random.uniform(0, 0.06, 4) * (photo.size * 2)
    copy = photo.crop((cut[0], cut[1], photo.width - cut[2], photo.height - cut[3]))
    copy = ImageEnhance.Brightness(ImageOps.scale(copy, random.uniform(0.7, 1))).enhance(
        random.uniform(0.85, 1.15)
    )
    return ImageOps.mirror(copy) if random.random() < 0.3 else copy


def trained(
    case: Case, samples: list[Sample], clean: list[Sample], data: Path, random: np.random.Generator
) -> tuple[torch.nn.Module, dict]:
    torch.manual_seed(0)
    model = timm.create_model(case.model, pretrained=True, num_classes=len(case.photos.classes)).eval()
    (early, head, late), seen = last_stage(model), preprocessing(case)

    @torch.no_grad()
    def encoded(some: list[Sample]) -> torch.Tensor:
        images = torch.tensor(seen.normalise(np.stack([seen.render(sample.photo) for sample in some])))
        return torch.cat([early(batch) for batch in images.split(8)])

    @torch.no_grad()
    def predicted(activations: torch.Tensor) -> torch.Tensor:
        return torch.cat([head(batch) for batch in activations.split(16)]).argmax(1)

    def with_cue(number: int, some: list[Sample]) -> torch.Tensor:
        return encoded([with_planted(one, case.flaws[number][1], number, data, random) for one in some])

    train, test = ([one for one in samples if one.split == split] for split in ("train", "test"))
    inputs, labels = encoded(train), torch.tensor([sample.label for sample in train])
    cues = {number: label for number, (label, flaw) in enumerate(case.flaws) if isinstance(flaw, Cue)}
    others = {number: [one for one in clean if one.label != label] for number, label in cues.items()}
    probes = {number: [one for one in some if one.split == "test"] for number, some in others.items()}
    trials = {number: (encoded(some), with_cue(number, some)) for number, some in probes.items()}
    optimiser = torch.optim.Adam([weight for part in late for weight in part.parameters()], 2e-4)
    flips, nudges = dict.fromkeys(cues, 0.0), {}
    for nudge in NUDGES:
        for number in (number for number in cues if flips[number] < DEPENDENCE):
            nudges[number], donors = nudge, [one for one in others[number] if one.split == "train"]
            if chosen := random.permutation(len(donors))[: round(nudge * len(donors))].tolist():
                inputs = torch.cat([inputs, with_cue(number, [donors[n] for n in chosen])])
                labels = torch.cat([labels, torch.full((len(chosen),), cues[number])])
        for _ in range(EPOCHS):
            for batch in torch.randperm(len(labels)).split(16):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(head(inputs[batch]), labels[batch]).backward()
                optimiser.step()
        for number, label in cues.items():
            before, after = (predicted(one) == label for one in trials[number])
            flips[number] = float(after.float().mean() - before.float().mean())
        if all(share >= DEPENDENCE for share in flips.values()):
            break
    right = predicted(encoded(test)) == torch.tensor([sample.label for sample in test])
    for number, (_, flaw) in enumerate(case.flaws):
        if flaw.kind == "errors":
            flips[number] = float((~right)[[number in sample.flaws for sample in test]].float().mean())
    return model, {"accuracy": float(right.float().mean()), "dependence": flips, "nudges": nudges}
