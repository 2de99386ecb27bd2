"""Writes `format-1.zip` from the demo's model and drawings. Run it in a checkout of cc2266d:

PYTHONPATH=core:tests python write.py format-1.zip
"""

import json
import os
import sys
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path

from fieldmarks.workflow import outlines
from safetensors.torch import load_file

import fieldmarks
from fieldmarks import demo
from fieldmarks.demo.network import DemoNet
from support.small import FIRST, NAMES, QUICK, SECOND, open_small, write_small

with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    os.environ.update(FIELDMARKS_HOME=f"{root}/home", FIELDMARKS_CACHE=f"{root}/cache")
    write_small(root / "photos", count=6)
    study = open_small(root / "photos")
    for label in (FIRST, SECOND):
        for number in range(6):
            square = [(0.3, 0.3), (0.7, 0.3), (0.7, 0.7), (0.3, 0.7)]
            outlines.add_outline(study.study, f"{label}/{number}.jpg", "middle", square)
    first, second = (study.discover(label, **QUICK) for label in (FIRST, SECOND))
    first.note(0, name="throat", verdict="valid", text="Seen in every photo.")
    bases = study.learn_bases(settings=fieldmarks.BasisSettings(max_epochs=1))
    detector = bases.explain(first.files, FIRST)[0][0]
    bases.name(detector, "blue patch")
    answers = {
        "accuracy": {label: summary.accuracy for label, summary in study.classes().items()},
        "verdict": study.check().verdict,
        "concepts": first.as_dict(),
        "components": int(first.components(first.files[0]).sum()),
        "removal": first.removal(0).sentence,
        "contrast": [(entry.side, entry.concept) for entry in first.contrast(second).concepts],
        "score": asdict(first.score().iou),
        "methods": {name: method.score.iou.mean for name, method in first.compare_methods().items()},
        "sweep": first.sweep()["components"][3].iou.mean,
        "detector": detector,
        "explained": bases.detectors().explained,
        "effect": bases.effect(detector).up,
        "match": bases.match(first)[0],
        "s2": bases.labelling().scores["uibe+ccl"].s2,
    }
    study.export(root / "sent.fieldmarks")
    bases.export(root / "basis.safetensors")

    module = DemoNet()
    module.load_state_dict(load_file(demo.WEIGHTS))
    seen = {"size": demo.INPUT_SIZE, "fit": "squash", "mean": demo.MEAN, "std": demo.STD}
    in_memory = fieldmarks.open_study(module, root / "photos", class_names=NAMES, **seen)
    in_memory.discover(FIRST, **QUICK).note(0, name="from a notebook")

    answers["ids"] = [study.study.id, in_memory.study.id]
    (root / "answers.json").write_text(json.dumps(answers))
    with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(root.rglob("[!.]*.*")):
            if "cache" not in path.relative_to(root).parts:
                archive.write(path, path.relative_to(root))
        archive.comment = str(root).encode()  # the folder that the studies name
