"""A finding: as a card, and with all its photos."""

import json
from dataclasses import replace

import streamlit as st

from fieldmarks.analyses.audit.raised import raised_finding
from fieldmarks.analyses.audit.review import Review, decide, is_about
from fieldmarks.analyses.concepts import grouped_run
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.repair.repairing import default_findings
from fieldmarks.audit.findings import Finding
from fieldmarks.drawing import data_url
from fieldmarks.reports import findings as shown
from fieldmarks.study.decisions import Choice
from fieldmarks.study.study import Study
from fieldmarks.tables import write_csv
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import known_view, opening_view
from fieldmarks.ui.failures import in_place, on_click
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.repair import proof_link, repair_link, repairs_of
from fieldmarks.ui.waiting import may_change, may_compute, wait

COLUMNS, PAGE_SIZE = 4, 48
LISTING = ("kind", "find", "findings_page")  # the place in the list of findings, for the way back


def finding_link(finding: Finding) -> links.Link:
    """With its class, so that the next step of the path leads to that class's concepts."""
    return links.class_link("audit", finding.label, *LISTING, finding=finding.id, split=None)


def finding_card(study: Study, review: Review, finding: Finding, *, is_open: bool = False) -> None:
    """`is_open` on its own page."""
    with st.container(border=True):
        facts, pictures = st.columns([1, 1.35], gap="medium")
        with facts.container(gap="small"):
            text.say(*_tags(review, finding))
            text.heading(finding.text, level=3)
            text.say(finding.size, " ", shown.reason_text(finding))
            lines = shown.prevalence_lines(study, finding)
            text.hint(
                "Photos concerned",
                *(text.safe("\n", text.bold(name), f": {counts}") for name, counts in lines),
                "" if finding.is_complete else "\nOther photos may have it too.",
            )
            text.hint(text.bold("Next: "), finding.next_step)
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                _repair_button(study, review, finding)
                _decision_buttons(study, review, finding, confirms=not (is_open and finding.kind == "labels"))
                if not is_open:
                    finding_link(finding).show(_its_photos(finding), "photo_library")
        with pictures.container(gap="xsmall"):
            _pictures(study, finding, is_open)
        if (note := review.raised.get(finding.id)) and may_compute(study):
            wait(raised_finding, study, note.label, note.anchors)


def finding_line(study: Study, review: Review, finding: Finding) -> None:
    """Where the finding is not the page's subject."""
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            text.say(*_tags(review, finding), text.bold(finding.text))
            text.hint(finding.size)
        _repair_button(study, review, finding)
        finding_link(finding).show("See the evidence", "photo_library")


def _its_photos(finding: Finding) -> str:
    return "Its photo" if len(finding.photos) == 1 else f"Its {len(finding.photos):,} photos"


def _tags(review: Review, finding: Finding) -> list[text.Html]:
    level = text.tag("problem", "bad") if finding.level == "problem" else text.tag("look", "warning")
    if any(finding.id == one.id for one in review.dismissed):
        level = text.tag("dismissed")
    return [level, text.tag(finding.kind), *[text.tag("confirmed by you")] * (finding.id in review.confirmed)]


def _repair_button(study: Study, review: Review, finding: Finding) -> None:
    if finding.id not in default_findings(review) or not may_compute(study):
        return
    if repaired := next((one for one, aims in repairs_of(study).items() if finding.id in aims), None):
        proof_link(repaired).show("See its repair", "verified")
    elif st.button(
        "Repair", key=f"repair-{finding.id}", type="primary", icon=":material/build:", size="small"
    ):
        repair_link(study, [finding.id]).follow()


def _decision_buttons(study: Study, review: Review, finding: Finding, *, confirms: bool) -> None:
    def act(choice: Choice | None) -> None:
        decide(study, finding, choice)
        if choice == "dismissed":
            st.toast("Dismissed. You can bring it back at the foot of the audit.")

    def button(label: str, choice: str | None, icon: str) -> None:
        action = on_click(act, choice)
        st.button(
            label, key=f"{label}-{finding.id}", icon=f":material/{icon}:", size="small", on_click=action
        )

    if not may_change():
        return
    if any(finding.id == one.id for one in review.dismissed):
        button("Bring it back", None, "undo")
        return
    if finding.id in review.confirmed:
        st.button(
            "Confirmed", key=f"confirmed-{finding.id}", icon=":material/check:", size="small", disabled=True
        )
    elif confirms:
        button("Confirm", "confirmed", "check")
    button("Dismiss", "dismissed", "close")


def _pictures(study: Study, finding: Finding, is_open: bool) -> None:
    if not (is_open and finding.examples):
        files = finding.files[
            : COLUMNS if finding.examples or is_open or len(finding.photos) < 2 * COLUMNS else 2 * COLUMNS
        ]
        tiles = [
            replace(_tile(study, finding, file), link=None if is_open else finding_link(finding))
            for file in files
        ]
        gallery(tiles, key=f"photos-{finding.id}", columns=COLUMNS, wraps=False)
    for title, side in zip(shown.example_titles(finding), ("before", "after"), strict=True):
        if shots := [(example.file, getattr(example, side)) for example in finding.examples]:
            text.hint(title)
            tiles = [
                Tile(data_url(shown.shot_picture(shot)), caption=shown.shot_caption(study, shot), hint=file)
                for file, shot in shots
            ]
            gallery(tiles, key=f"{side}-{finding.id}", columns=COLUMNS, wraps=False)
    if finding.kind == "errors" and finding.regions:
        text.hint("What they have or lack")
        regions = list(finding.regions.items())[:COLUMNS]
        tiles = [
            Tile(thumbnails.lit(study, file, heat, shown.MARK_COLOUR), hint=file) for file, heat in regions
        ]
        gallery(tiles, key=f"regions-{finding.id}", columns=COLUMNS)


def _tile(study: Study, finding: Finding, file: str) -> Tile:
    concerned, labels = finding.photos[file], study.catalogue.labels.get(file)
    url = thumbnails.concerned(study, finding, file)
    link = (
        links.class_link("image", labels[0], file=file, finding=finding.id)
        if labels and may_compute(study)
        else None
    )
    return Tile(url, link, caption=shown.photo_caption(study, file, concerned), hint=file)


def finding_detail(study: Study, review: Review, finding: Finding) -> None:
    finding_card(study, review, finding, is_open=True)
    if finding.kind in ("mark", "background") and finding.label:
        with st.container(), in_place():
            _concepts(study, finding, finding.label)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(_its_photos(finding))
        files = links.paged(finding.files, PAGE_SIZE)
        downloads = {
            "CSV": (lambda: write_csv(shown.photo_rows(study, finding)), "csv", "text/csv"),
            "COCO": (lambda: json.dumps(shown.as_coco(study, finding)), "json", "application/json"),
        }
        for name, (content, suffix, kind) in downloads.items():
            st.download_button(
                name, content, f"{finding.id}.{suffix}", kind, icon=":material/download:", on_click="ignore"
            )
    if finding.kind == "labels" and may_change():
        _label_choices(study, review, finding, files)
    else:
        gallery([_tile(study, finding, file) for file in files], key="concerned", width=140)


def _label_choices(study: Study, review: Review, finding: Finding, files: list[str]) -> None:
    is_confirmed = finding.id in review.confirmed
    spared = {file for file in finding.photos if is_confirmed and file not in review.corrections}
    with st.form("labels", border=False):
        with st.grid(8, min_column_width=130):
            for number, file in enumerate(files):
                with st.container(gap="xsmall"):
                    gallery(
                        [replace(_tile(study, finding, file), link=None)], key=f"label-{number}", columns=1
                    )
                    is_wrong = st.checkbox(
                        "Wrong label", file not in spared, key=f"wrong-{finding.id}-{file}"
                    )
                    spared = spared - {file} if is_wrong else spared | {file}
        if st.form_submit_button("Confirm the ticked ones", type="primary"):
            decide(
                study,
                finding,
                "confirmed" if len(spared) < len(finding.photos) else "dismissed",
                spared=spared,
            )
            st.rerun()


def _concepts(study: Study, finding: Finding, label: str) -> None:
    view = wait(opening_view, study, label) if may_compute(study) else known_view(study, label)
    result = view and wait(grouped_run, study, *view)
    if result and (
        found := [n for n in range(len(result.found.concepts)) if is_about(finding, result.sketches(n))]
    ):
        text.heading("Its concept" if len(found) == 1 else "Its concepts")
        notes = class_notes(study, result)
        gallery(
            [thumbnails.concept_cover(study, result, n, notes.name(n)) for n in found],
            key="concepts",
            width=140,
        )
