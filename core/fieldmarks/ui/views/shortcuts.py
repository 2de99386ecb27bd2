"""Is the model cheating? The audit's findings on a class, and the evidence on each of its concepts."""

import streamlit as st

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.conclusion import statements
from fieldmarks.analyses.notes import ClassNotes, class_notes
from fieldmarks.analyses.removal import Removal
from fieldmarks.analyses.shortcuts import Evidence, shortcuts
from fieldmarks.analyses.suspects import suspects
from fieldmarks.drawing import concept_colour
from fieldmarks.models.outputs import readable
from fieldmarks.study.study import Study
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.audit import not_tested
from fieldmarks.ui.views.concept_rows import ROWS, concept_row, concept_title, no_concepts, note_button
from fieldmarks.ui.views.findings import finding_line
from fieldmarks.ui.views.presence import class_shares
from fieldmarks.ui.waiting import need, wait

SIGHTINGS = 8
_TONES: dict[str, text.Tone] = {"spurious": "warning", "shortcut": "warning", "overruled": "plain"}
CLEAR_DROP = 0.05  # in probability, beyond the control's


def shortcut_ranking(study: Study, result: GroupedRun) -> None:
    if not result.found.concepts:
        no_concepts(result)
        return
    notes = class_notes(study, result)
    with st.container():
        found = wait(suspects, study, result)
        if found:
            for finding in found.findings:
                finding_line(study, found.review, finding)
            if not found.findings:
                text.heading("The audit found nothing in this class", level=3)
            not_tested(study, found.review)
        elif study.is_exported:
            text.callout("This export holds no audit, so nothing here says whether a concept is a shortcut.")
    text.heading("What each concept does")
    tested = need(shortcuts, study, result.run.selection, result.grouping, study.record.annotations)
    tested = found.ranked(tested) if found else tested
    for statement in statements(notes, tested, found):
        text.callout(text.bold(statement.name), f" {statement.words}", tone=_TONES[statement.kind])
    order = {"spurious": 0, None: 1, "valid": 2}
    ranking = sorted(tested.ranking, key=lambda evidence: order[notes.verdict(evidence.concept)])
    for evidence in links.paged(ranking, ROWS):

        def about(evidence: Evidence = evidence) -> None:
            removal = evidence.removal
            concept_title(notes, evidence.concept)
            text.say(text.tag(_weight(removal)), text.tag("shortcut", "bad") if evidence.flagged else "")
            text.hint(
                f"Removed from its {text.count(removal.photos, 'photo')}:\n"
                f"probability {removal.probability:.0%} → {removal.probability - removal.drop.mean:.0%}\n"
                f"accuracy {removal.accuracy:.0%} → {removal.accuracy_without:.0%}",
                *(("\n", text.term("log-odds"), f" −{removal.effect.mean:.1f}") if removal.matters else ()),
            )
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                note_button(study, result, notes, evidence.concept)
                links.link("concepts", concept=evidence.concept).show("Details")

        concept_row(study, result, evidence.concept, about, key=f"suspect-{evidence.concept}")


def _weight(removal: Removal) -> str:
    if not removal.matters:
        return "no clear effect"
    if f"{removal.probability:.0%}" == f"{removal.probability - removal.drop.mean:.0%}":
        return "used, but not needed"  # only the log-odds show it
    return "matters" if removal.drop.mean - removal.control_drop.mean >= CLEAR_DROP else "matters slightly"


def details(study: Study, result: GroupedRun, notes: ClassNotes, evidence: Evidence) -> None:
    removal, colour = evidence.removal, concept_colour(evidence.concept)
    effect, place, others = st.columns([1.25, 1, 1], gap="large")
    with effect:
        text.say(text.bold("The class's probability"))
        without, control = (removal.probability - drop.mean for drop in (removal.drop, removal.control_drop))
        rows = [
            ("The photo as it is", removal.probability, charts.MUTED),
            ("Without the concept", without, colour),
        ]
        rows.append((text.safe("Without a ", text.term("control", "random region")), control, charts.MUTED))
        text.bars((label, value, f"{value:.0%}", shade) for label, value, shade in rows)
        text.hint(
            f"It drops by {removal.drop:.0%}, against {removal.control_drop:.0%} for the random region. The ",
            text.term("log-odds"),
            f" fall by {removal.effect:.1f} more. In brackets are 95% intervals.",
        )
    with place:
        text.say(text.bold("Where it lies"))
        shares = {
            "Outside the object": evidence.outside,
            "At a fixed place": evidence.fixed,
            "On the border": evidence.border,
        }
        text.bars(
            (label, share, f"{share:.0%}", colour) for label, share in shares.items() if share is not None
        )
        if "concept" not in st.query_params:
            links.link("concepts", concept=evidence.concept).show("Which photos have it?", "search")
    seen = sorted(
        ((label, presence) for label, presence in evidence.elsewhere.items() if presence.files),
        key=lambda pair: -pair[1].share,
    )
    with others.container(gap="xsmall"):
        text.say(text.bold("In a sample of other classes"))
        class_shares(
            study,
            notes.name(evidence.concept),
            evidence.elsewhere,
            evidence.concept,
            key=f"elsewhere-{evidence.concept}",
        )
    sightings = sorted(
        (
            (rank, label, sighting)
            for label, presence in seen
            for rank, sighting in enumerate(presence.sightings)
        ),
        key=lambda entry: entry[0],
    )
    tiles = [
        Tile(thumbnails.lit(study, one.file, one.heat, colour), caption=readable(label), hint=one.file)
        for _, label, one in sightings[:SIGHTINGS]
    ]
    if tiles:
        text.say(text.bold("Its closest matches in other classes"))
    gallery(tiles, key=f"elsewhere-{evidence.concept}", columns=SIGHTINGS)
