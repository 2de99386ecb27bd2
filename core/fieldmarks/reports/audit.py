"""One self-contained HTML file about the whole model."""

from datetime import date
from importlib.metadata import version
from typing import Any

from fieldmarks.analyses.audit.review import Review
from fieldmarks.analyses.checking.model import check_study
from fieldmarks.analyses.classes import accuracy_lines, summarise_classes
from fieldmarks.analyses.map_kinds import first_recipe
from fieldmarks.analyses.photos import picture
from fieldmarks.audit.findings import Finding
from fieldmarks.concepts.recipe import RECIPES
from fieldmarks.drawing import data_url
from fieldmarks.errors import FieldmarksError
from fieldmarks.models.outputs import readable
from fieldmarks.reports import findings as shown
from fieldmarks.reports.templates import render
from fieldmarks.study.study import Study

PHOTOS, PICTURED_FINDINGS, LISTED_CLASSES = 4, 30, 12


def render_audit(study: Study, review: Review) -> str:
    summaries = sorted(
        summarise_classes(study).values(), key=lambda one: 2 if one.accuracy is None else one.accuracy
    )
    first = first_recipe.stored(study)
    return render(
        "audit.html",
        study=study.record,
        review=review,
        headline=shown.headline(review),
        coverage=shown.coverage_text(study, review),
        gaps=[*map(shown.gap_text, review.audit.gaps)],
        cards=[
            finding_card(study, one, number < PICTURED_FINDINGS) for number, one in enumerate(review.findings)
        ],
        classes=[
            (readable(one.label), " · ".join(accuracy_lines(study, one)))
            for one in summaries[:LISTED_CLASSES]
        ],
        more_classes=len(summaries) > LISTED_CLASSES,
        check=first and check_study.stored(study, RECIPES[first.name][0]),
        version=version("fieldmarks"),
        today=date.today(),
    )


def finding_card(study: Study, finding: Finding, has_pictures: bool = True) -> dict[str, Any]:
    rows = []
    if has_pictures:
        photos = []
        for file in finding.files[: PHOTOS if finding.examples else 2 * PHOTOS]:
            try:
                drawn = shown.photo_picture(picture(study, file), finding.photos[file])
            except FieldmarksError:  # it is gone, which the list of photos doesn't mind
                continue
            photos.append((data_url(drawn), shown.photo_caption(study, file, finding.photos[file])))
        rows.append(("Photos that it concerns", photos))
        for title, side in zip(shown.example_titles(finding), ("before", "after"), strict=True):
            shots = [getattr(example, side) for example in finding.examples]
            rows.append(
                (
                    title,
                    [(data_url(shown.shot_picture(one)), shown.shot_caption(study, one)) for one in shots],
                )
            )
    return {
        "finding": finding,
        "reason": shown.reason_text(finding),
        "prevalence": shown.prevalence_lines(study, finding),
        "rows": [row for row in rows if row[1]],
    }
