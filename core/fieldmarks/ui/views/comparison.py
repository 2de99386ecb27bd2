"""Two classes side by side, and one class under two models."""

import numpy as np
import streamlit as st

from fieldmarks import demo
from fieldmarks.analyses.classes import confusion, summarise_classes
from fieldmarks.analyses.comparing import Difference, concept_change, contrast
from fieldmarks.analyses.concepts import GroupedRun, grouped_run
from fieldmarks.analyses.notes import ClassNotes, class_notes
from fieldmarks.analyses.predictions import predict_sample
from fieldmarks.analyses.selection import Selection, select
from fieldmarks.analyses.targets import output_name
from fieldmarks.concepts.recipe import grouping_for
from fieldmarks.statistics import percent
from fieldmarks.study.catalogue import SPLIT_NAMES
from fieldmarks.study.demo import open_demo
from fieldmarks.study.model import follow_code
from fieldmarks.study.study import Study, saved_studies
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.context import (
    class_heading,
    class_labels,
    current_split,
    load_study,
    reader,
    split_chooser,
    usual_selection,
)
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.concept_rows import concept_row, concept_title, shortcut_tags
from fieldmarks.ui.views.presence import share_button
from fieldmarks.ui.views.proof import proof_view
from fieldmarks.ui.waiting import may_change, need, wait

CONFUSED_PHOTOS = 9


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
        split_chooser(study)
        if all(pair):
            links.link("compare").show("Confusion matrix", "grid_on")
    if pair[0] is None or pair[1] is None:
        return
    if pair[0] == pair[1]:
        text.callout("Choose two different classes.")
        return
    _contrast(study, pair[0], pair[1], labels)


def _confusion_matrix(study: Study, labels: dict[str, str]) -> None:
    if not study.catalogue.classes or wait(predict_sample, study) is None:
        return
    split = current_split(study) or next(
        iter(study.catalogue.splits), None
    )  # never training and test together
    shown, counts = confusion(summarise_classes(study, split))
    names = [labels[label] for label in shown]
    columns = [*names, "Missed" if study.record.outputs.multi_label else "Other outputs"][
        : len(names) + bool(counts[:, -1].any())
    ]
    counts = counts[:, : len(columns)]
    text.hint(
        f"On the {SPLIT_NAMES[split]} photos. " if split else "",
        "Rows are the true classes and columns the predictions. Click a cell to see "
        "what tells two classes apart.",
        " These are the most confused classes." if len(shown) < len(labels) else "",
    )
    # The root makes a few mistakes visible beside many right answers.
    shades = np.sqrt(counts / counts.sum(1, keepdims=True).clip(min=1))
    np.fill_diagonal(shades, -1)
    if (between := shades[:, : len(shown)]).max() > 0:
        row, column = np.unravel_index(between.argmax(), between.shape)
        links.link("compare", first=shown[row], second=shown[column]).show(
            "Open the most confused pair", "compare"
        )
    figure = charts.heatmap(
        shades,
        names,
        columns,
        figures=[[str(count or "") for count in row] for row in counts.tolist()],
        mistakes=True,
    )
    if cell := charts.clicked_cell(figure, key="confusion", height=min(720, 90 + 52 * len(shown))):
        row, column = cell
        links.link(
            "compare", first=shown[row], second=shown[column] if column not in (row, len(shown)) else None
        ).follow()


def _contrast(study: Study, first: str, second: str, labels: dict[str, str]) -> None:
    selections = [usual_selection(study, first)]
    selections.append(usual_selection(study, second, selections[0].recipe))
    grouping = grouping_for(selections[0].recipe)
    found = need(contrast, study, *selections, grouping, grouping)
    sides = [grouped_run(study, selection, grouping) for selection in selections]
    names, notes = [labels[first], labels[second]], [class_notes(study, side) for side in sides]
    major = [
        entry for entry in found.concepts if not sides[entry.side].found.concepts[entry.concept].is_minor
    ]
    vague = [entry for entry in major if not entry.other.searchable]
    major = [entry for entry in major if entry.other.searchable]
    top = next((entry for entry in major if not entry.shared), None)
    tags = [shortcut_tags(study, side) for side in sides]
    _confused_photos(study, selections)

    def card(entry: Difference) -> None:
        own, other = names[entry.side], names[1 - entry.side]
        with st.container(border=True, gap="xsmall"):
            concept_title(
                notes[entry.side],
                entry.concept,
                text.tag("top difference") if entry is top else "",
                tags[entry.side].get(entry.concept, ""),
            )
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                for label, share, found in (
                    (own, entry.own, entry.own_photos),
                    (other, entry.other.share, entry.other),
                ):
                    text.hint(f"In {share:.0%} of {label}")
                    if found:
                        name, key = (
                            notes[entry.side].name(entry.concept),
                            f"share-{entry.side}-{entry.concept}-{label == own}",
                        )
                        share_button(study, name, label, found, entry.concept, key=key)
            target = thumbnails.concept_link(study, sides[entry.side], entry.concept)
            tiles = need(thumbnails.concept_tiles, study, sides[entry.side], entry.concept, slice(4), target)
            gallery(tiles, key=f"side-{entry.side}-{entry.concept}", columns=4)

    for shared in (False, True):
        for side, column in enumerate(st.columns(2, gap="medium")):
            own, other = names[side], names[1 - side]
            entries = [entry for entry in major if (entry.side, entry.shared) == (side, shared)]
            with column:
                text.heading(f"In {own}, and shared" if shared else f"Typical of {own}")
                for entry in sorted(entries, key=lambda entry: entry.concept) if shared else entries:
                    card(entry)
                if not entries:
                    usual = (
                        f"{'None' if shared else 'Each'} of the concepts that can be searched for "
                        f"turns up in {other}."
                    )
                    text.hint(sides[side].found.why_none or usual)
    if vague:
        text.heading("Too vague to compare")
        text.hint(
            "A forward pass finds these in under half of their own photos, so neither class was "
            "searched for them."
        )
        covers = [
            thumbnails.concept_cover(
                study, sides[one.side], one.concept, notes[one.side].name(one.concept), names[one.side]
            )
            for one in vague
        ]
        gallery(covers, key="vague", width=140)


def _confused_photos(study: Study, selections: list[Selection]) -> None:
    summaries = summarise_classes(study)
    tiles = [
        Tile(
            thumbnails.plain(study, file),
            links.class_link("image", own.label, file=file),
            badge=f"→ {output_name(study, other.target)}",
            hint=file,
        )
        for own, other in (selections, selections[::-1])
        for file, output in summaries[own.label].predictions.items()
        if output == other.target != own.target
    ]
    if tiles:
        text.hint(
            f"The model takes one for the other in {text.count(len(tiles), 'photo')}. Click one to see why."
        )
        gallery(tiles[:CONFUSED_PHOTOS], key="confused", columns=CONFUSED_PHOTOS)


def two_models(study: Study) -> None:
    if study.record.model.weights == str(demo.WEIGHTS) and may_change():
        need(open_demo, reader(), True)
    others = {
        other.id: _dated(other)
        for other in saved_studies(reader())[0]
        if other.record.images == study.record.images and other.scope != study.scope
    }
    if not others:
        text.callout(
            "Did retraining fix it? Open a second study with the new checkpoint and the same "
            "photos, then come back here."
        )
        links.Link("studies").show("Open another study", "add")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        other = need(follow_code, load_study(links.choose("other", "Compare with", others, width=420)))
        is_swapped = "swapped" in st.query_params
        st.button(
            "Swap before and after", on_click=links.change, kwargs={"swapped": None if is_swapped else 1}
        )
    earlier, later = sorted((study, other), key=lambda one: one.record.created, reverse=is_swapped)
    text.say("Before: ", text.bold(_dated(earlier)), "\u2003→\u2003After: ", text.bold(_dated(later)))
    views = {"behaviour": "Behaviour", "concepts": "A class's concepts"}
    if links.views(views, name="by") == "behaviour":
        proof_view(earlier, later)
    else:
        _concept_changes(study, other, earlier, later)


def _concept_changes(study: Study, other: Study, earlier: Study, later: Study) -> None:
    selection, grouping = class_heading(study, level=2)
    target = selection.target if other.record.outputs == study.record.outputs else None
    alike = {"limit": selection.limit, "recipe": selection.recipe, "split": selection.split}
    selections = {study.id: selection, other.id: need(select, other, selection.label, target=target, **alike)}
    before, after = (need(grouped_run, one, selections[one.id], grouping) for one in (earlier, later))
    text.hint(
        "This says where each model looks, not what it depends on. A model can still look at a stamp that "
        "no longer sways it; Behaviour tests that."
    )
    change = concept_change(before, after)
    # Each row holds earlier concepts and their later counterparts.
    sections: dict[str, list[tuple[list[int], list[int]]]] = {
        "Only before": [([old], []) for old in change.lost],
        "Only after": [([], [new]) for new in change.gained],
        "In both": change.kept_groups,
    }
    sides = [(earlier, before, class_notes(earlier, before)), (later, after, class_notes(later, after))]
    for title, groups in sections.items():
        major = [
            group
            for group in groups
            if any(
                not side[1].found.concepts[n].is_minor
                for side, own in zip(sides, group, strict=True)
                for n in own
            )
        ]
        text.heading(
            title, text.quiet(text.count(len(major), "main concept") if major else "no main concept")
        )
        for group in major:
            _change_row(sides, group)


def _dated(study: Study) -> str:
    return f"{study.record.title} ({text.moment(study.record.created)})"


def _change_row(
    sides: list[tuple[Study, GroupedRun, ClassNotes]], group: tuple[list[int], list[int]]
) -> None:
    side = 0 if group[0] else 1
    (owner, result, notes), (concept, *merged) = sides[side], group[side]
    before, after = (
        percent(sum(found.found.concepts[n].share for n in own)) if own else "none"
        for (_, found, _), own in zip(sides, group, strict=True)
    )

    def about() -> None:
        concept_title(notes, concept, text.tag("new") if side else "")
        together = f"With {text.few([notes.name(n) for n in merged])}: " if merged else ""
        text.hint(f"{together}{before} of the relevance before, {after} after")

    link = thumbnails.concept_link(owner, result, concept)
    concept_row(owner, result, concept, about, key=f"change-{side}-{concept}", link=link)
