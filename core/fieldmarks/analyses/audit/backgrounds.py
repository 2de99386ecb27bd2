"""Is a class told by its surroundings? Other classes' objects are put in front of them."""

from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np
import scipy

from fieldmarks.analyses.audit.bench import FEWEST_PHOTOS, TRIED_PHOTOS, Bench, Outcome
from fieldmarks.audit.cues import Backdrop, Frame, Resave, Restyle
from fieldmarks.audit.findings import Concerned, Finding, Gap, finding_id
from fieldmarks.audit.separation import separation
from fieldmarks.audit.voting import votes
from fieldmarks.concepts.embedding import unit
from fieldmarks.models.outputs import readable
from fieldmarks.study.study import Study

RIVAL_CLASSES = 6
# Cutting objects out is rough; sound classes of the tuning half of benchmarks/audit.py reached 0.03. It takes
# twice as much beside another cue, whose estimate leaves some of it in the surroundings.
LEAST_BACKGROUND_FLIPS = 0.15


def background_findings(study: Study, bench: Bench, label: str, known: list[Finding]) -> Outcome:
    """Surroundings also carry the class's other cues, which are `known`, so those must not count."""
    objects, hidden = bench.objects, dict[str, np.ndarray]()
    for file, heat in (entry for one in known if one.kind == "mark" for entry in one.regions.items()):
        hidden[file] = hidden.get(file, False) | scipy.ndimage.binary_dilation(heat > 0, iterations=2)
    problems = sorted((one for one in known if one.level == "problem"), key=lambda one: -one.weight)
    style = next((one.cue for one in problems if isinstance(one.cue, Restyle | Frame | Resave)), None)
    if not objects.is_known(label):
        return Outcome(
            gaps=[Gap("background", f"No annotation marks the objects. {objects.why_no_finder}", [label])]
        )
    if len(donors := objects.files(label)) < FEWEST_PHOTOS:
        return Outcome(
            gaps=[Gap("background", "The object fills the photos, or can't be told from the rest.", [label])]
        )
    # The classes that follow it, so that each is some other's rival.
    labels, start = list(bench.targets), list(bench.targets).index(label)
    rivals = [one for one in labels[start:] + labels[:start] if bench.targets[one] != bench.targets[label]]
    turns = zip_longest(*(objects.files(one) for one in rivals[:RIVAL_CLASSES] if objects.is_known(one)))
    own = set(bench.classes[label])
    usable = (
        file for turn in turns for file in turn if file and file not in own and not bench.finds(file, label)
    )
    if len(others := list(islice(usable, TRIED_PHOTOS))) < FEWEST_PHOTOS:
        return Outcome(
            gaps=[Gap("background", "Too few photos of other classes have a clear object.", [label])]
        )
    if len(marked := [file for file in donors if file in hidden]) >= FEWEST_PHOTOS:
        donors = marked  # in the others, the mark may only have been overlooked
    cue = Backdrop(
        donors, others[::-1], {file: mask for file, mask in hidden.items() if file in donors}, style
    )
    if not (trial := bench.trial(cue, label, others, tests=1)) or not trial.effect.turns_some:
        return Outcome()
    effect, title = trial.effect, readable(label)
    finding = Finding(
        finding_id("background", label),
        "background",
        "look",
        [label],
        f"The surroundings of {title} pull other objects towards it. Will it always be seen in them?",
        effect.sentence(title),
        dict.fromkeys(_with_such_surroundings(bench, label), Concerned()),
        effect.excess,
        ["it lies outside the object"],
        effect,
        cue,
        trial.examples,
        {file: (255 * ~bench.object_mask(file)[::4, ::4]).astype(np.uint8) for file in donors},
        turned=trial.turned,
        sameness=_sameness(bench, donors),
    )
    # Where the control turns nearly as many, it is the cutting out that the model reacts to.
    least = max(LEAST_BACKGROUND_FLIPS * (2 if problems else 1), effect.control_flips.mean)
    if effect.shows_dependence and effect.excess >= least:
        finding = replace(finding, level="problem", text=f"The model recognises {title} by its surroundings.")
    return Outcome([finding] if finding.level == "problem" or not problems else [])


def _sameness(bench: Bench, files: list[str]) -> float:
    rims = unit(bench.survey.rims[[bench.row[file] for file in files]].astype(np.float32))
    return float(np.linalg.norm(rims.mean(0)))


def _with_such_surroundings(bench: Bench, label: str) -> list[str]:
    """The photos whose edge alone would be taken for the class's."""
    is_own = bench.is_in(label)
    leads = votes(bench.survey.rims, is_own.astype(int))[1] * np.where(is_own, -1, 1)
    return bench.files_where(leads > separation(leads, is_own).cut, leads)
