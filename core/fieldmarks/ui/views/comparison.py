"""Two classes side by side, and one class under two models."""

from collections.abc import Callable

import numpy as np
import streamlit as st

from fieldmarks.concepts.recipe import grouping_for
from fieldmarks.models.spec import DEMO
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.context import (
    class_heading,
    class_labels,
    load_study,
    reader,
    usual_selection,
)
from fieldmarks.ui.gallery import gallery
from fieldmarks.ui.views.concept_rows import concept_row, concept_title
from fieldmarks.ui.waiting import may_change, need, wait
from fieldmarks.workflow.comparing import Difference, concept_change, contrast
from fieldmarks.workflow.concepts import Findings, findings
from fieldmarks.workflow.discovery import select
from fieldmarks.workflow.notes import ClassNotes, class_notes
from fieldmarks.workflow.opening import open_demo
from fieldmarks.workflow.study import Study, saved_studies
from fieldmarks.workflow.survey import confusion, summarise_classes, survey


def two_classes(study: Study) -> None:
    labels = class_labels(study)
    if len(labels) < 2:
        text.callout("This study has only one class.")
        return
    pair = [label if (label := st.query_params.get(name)) in labels else None for name in ("first", "second")]
    if pair[0] is None or pair[1] is None:
        _confusion_matrix(study, labels)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for name, label in zip(("first", "second"), pair, strict=True):
            st.selectbox(
                f"{name.title()} class",
                list(labels),
                index=None,
                format_func=labels.__getitem__,
                **links.bound(name, label),
            )
        if all(pair):
            links.link("compare").show("Confusion matrix", "grid_on")
    if pair[0] is None or pair[1] is None:
        return
    if pair[0] == pair[1]:
        text.callout("Choose two different classes.")
        return
    _contrast(study, pair[0], pair[1], labels)


def _confusion_matrix(study: Study, labels: dict[str, str]) -> None:
    if not study.catalogue.classes or wait(survey, study) is None:
        return
    shown, counts = confusion(summarise_classes(study))
    names = [labels[label] for label in shown]
    columns = [*names, "Other outputs"][: len(names) + bool(counts[:, -1].any())]
    counts = counts[:, : len(columns)]
    text.hint(
        "Rows are the true classes and columns the predictions. Click a cell to see "
        "what tells two classes apart.",
        " These are the most confused classes." if len(shown) < len(labels) else "",
    )
    # The root makes a few mistakes visible beside many right answers.
    shades = np.sqrt(counts / counts.sum(1, keepdims=True).clip(min=1))
    figure = charts.heatmap(
        shades, names, columns, figures=[[str(count or "") for count in row] for row in counts.tolist()]
    )
    if cell := charts.clicked(figure, key="confusion", height=min(720, 90 + 52 * len(shown))):
        row, column = cell
        links.link(
            "compare", first=shown[row], second=shown[column] if column not in (row, len(shown)) else None
        ).follow()


def _contrast(study: Study, first: str, second: str, labels: dict[str, str]) -> None:
    selections = [usual_selection(study, first)]
    selections.append(usual_selection(study, second, selections[0].recipe))
    grouping = grouping_for(selections[0].recipe)
    found = need(contrast, study, *selections, grouping, grouping)
    sides = [findings(study, selection, grouping) for selection in selections]
    names, notes = [labels[first], labels[second]], [class_notes(study, side) for side in sides]
    top = next((entry for entry in found.concepts if not entry.shared), None)

    def card(entry: Difference) -> None:
        own, other = names[entry.side], names[1 - entry.side]
        with st.container(border=True, gap="xsmall"):
            concept_title(
                notes[entry.side],
                entry.concept,
                *([text.tag("top difference", "good")] if entry is top else []),
            )
            text.hint(f"Seen in {entry.own:.0%} of {own} and {entry.other.share:.0%} of {other} photos")
            target = thumbnails.concept_link(study, sides[entry.side], entry.concept)
            tiles = need(thumbnails.concept_tiles, study, sides[entry.side], entry.concept, slice(4), target)
            gallery(tiles, key=f"side-{entry.side}-{entry.concept}", columns=4)

    for side, column in enumerate(st.columns(2, gap="medium")):
        with column:
            text.heading(f"Particular to {names[side]}")
            _each(
                found.particular(side),
                card,
                sides[side].found.why_none or f"Each of its concepts also turns up in {names[1 - side]}.",
            )
    text.heading("Shared by both")
    for side, column in enumerate(st.columns(2, gap="medium")):
        with column:
            _each(
                [entry for entry in found.shared if entry.side == side],
                card,
                f"None of the concepts of {names[side]}.",
            )


def _each(entries: list[Difference], show: Callable[[Difference], None], otherwise: str) -> None:
    for entry in entries:
        show(entry)
    if not entries:
        text.hint(otherwise)


def two_models(study: Study) -> None:
    selection, grouping = class_heading(study, level=2)
    if study.record.model.architecture == DEMO and may_change():
        need(open_demo, reader(), True)
    others = {
        other.id: other.record.title
        for other in saved_studies(reader())[0]
        if other.id != study.id and other.record.images == study.record.images
    }
    if not others:
        text.callout(
            "Did retraining fix it? Open a second study with the new checkpoint and the same "
            "photos, then come back here."
        )
        links.Link("studies").show("Open another study", "add")
        return
    later = load_study(links.choose("later", "Compare with", others, width=420))
    before = need(findings, study, selection, grouping)
    same_outputs = later.record.outputs == study.record.outputs
    theirs = need(
        select,
        later,
        selection.label,
        target=selection.target if same_outputs else None,
        limit=selection.limit,
        recipe=selection.recipe,
    )
    after = need(findings, later, theirs, grouping_for(theirs.recipe))
    change = concept_change(before, after)
    kept = {old: [new for first, new in change.kept if first == old] for old, _ in change.kept}
    text.say(
        text.tag(f"{len(change.lost)} lost", "warning"),
        text.tag(f"{len(change.gained)} gained", "good"),
        text.tag(f"{len(kept)} kept"),
    )
    sections = (
        ("Lost", study, before, change.lost),
        ("Gained", later, after, change.gained),
        ("Kept", study, before, list(kept)),
    )
    for title, owner, result, concepts in sections:
        notes = class_notes(owner, result)
        if concepts:
            text.heading(title)
        for concept in concepts:

            def about(
                title: str = title,
                concept: int = concept,
                result: Findings = result,
                notes: ClassNotes = notes,
            ) -> None:
                concept_title(notes, concept)
                share = f"{result.found.concepts[concept].share:.0%} of the relevance"
                now = sum(after.found.concepts[new].share for new in kept.get(concept, ()))
                text.hint(
                    {
                        "Lost": f"{share} before; not found now",
                        "Gained": f"{share} now",
                        "Kept": f"{share} before; {now:.0%} now",
                    }[title]
                )

            concept_row(
                owner,
                result,
                concept,
                about,
                key=f"{title}-{concept}",
                link=thumbnails.concept_link(owner, result, concept),
            )
