"""A class's components and concepts as `maps.npy` and `concepts.json`."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.discovery import component_pixels
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.words.names import stored_suggestions
from fieldmarks.concepts.recipe import recipe_name
from fieldmarks.storage.files import replacing, write_atomically
from fieldmarks.study.study import Study

FORMAT = 1


def write_arrays(study: Study, result: GroupedRun, folder: Path) -> None:
    """The JSON comes last, so a folder that has it is whole. One image is in memory at a time."""
    run = result.run
    with replacing(folder / "maps.npy") as file:
        shape = (len(run.files), run.selection.recipe.components, *study.record.preprocessing.shape)
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
        for name in run.files:
            file.write(component_pixels(study, run, name).tobytes())
        (folder / "concepts.json").unlink(missing_ok=True)
    write_atomically(folder / "concepts.json", json.dumps(describe(study, result), indent=1).encode())


def describe(study: Study, result: GroupedRun) -> dict[str, Any]:
    run, found, notes = result.run, result.found, class_notes(study, result)
    files, suggestions = run.files, stored_suggestions(study, result)
    concepts = [
        {
            "id": number,
            "name": notes.name(number),
            "suggestions": suggestions[number].words if suggestions else [],
            "suggested_name": suggestions[number].name if suggestions else None,
            "verdict": notes.verdict(number),
            "share": concept.share,
            "prevalence": concept.prevalence,
            "stability": concept.stability,
            "exemplars": [
                {"file": files[image], "component": part} for image, part in concept.exemplars[:10]
            ],
            "neurons": [run.neurons[position] for position in concept.neurons],
        }
        for number, concept in enumerate(found.concepts)
    ]
    images = [
        {
            "file": file,
            "view": list(summary.view),
            "predicted": summary.predictions[0][0],
            "components": [
                {"concept": None if label < 0 else label, "share": share}
                for label, share in zip(labels.tolist(), summary.shares.tolist(), strict=True)
            ],
        }
        for (file, summary), labels in zip(run.images.items(), found.labels, strict=True)
    ]
    return {
        "format": FORMAT,
        "class": run.selection.label,
        "target": run.selection.target,
        "recipe": recipe_name(run.selection.recipe),
        "split": run.selection.split,
        "eps": found.eps,
        "min_size": found.min_size,
        "why_none": found.why_none,
        "concepts": concepts,
        "images": images,
        "skipped": run.skipped,
    }
