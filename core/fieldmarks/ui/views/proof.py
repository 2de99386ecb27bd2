"""Two models judged by behaviour."""

import streamlit as st

from fieldmarks.analyses.audit.review import full_review, review
from fieldmarks.analyses.audit.running import model_audit
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.repair.proof import Proof, Retrial, prove
from fieldmarks.analyses.repair.reliance import SHOWN_CONCEPTS, later_concepts
from fieldmarks.drawing import data_url
from fieldmarks.models.outputs import readable
from fieldmarks.reports import proof as shown
from fieldmarks.reports.findings import shot_caption, shot_picture
from fieldmarks.study.study import Study
from fieldmarks.tasks.task import if_stored
from fieldmarks.ui import charts, links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.waiting import await_stored, wait

_TONES: dict[str, text.Tone] = {"fixed": "good", "reduced": "warning", "untested": "plain"}


def proof_view(study: Study, later: Study) -> Proof | None:
    if (proof := wait(prove, study, later.id)) is None:
        return None
    audit = model_audit.stored(later)
    moved = shown.new_problems(full_review(study), review(later, audit), proof) if audit else None
    found = shown.conclusion(proof, later, moved)
    text.callout(
        text.bold(f"{found.headline}."),
        f" {found.accuracy}",
        " Whether it has moved to another shortcut is still being tested." if moved is None else "",
        tone="good" if found.is_fix else "warning",
    )
    if caveats := shown.caveats(proof):
        text.hint(" ".join(caveats))
    for retrial in proof.retrials:
        _retrial(study, later, retrial)
    accuracy, changes = st.columns([1, 1.35], gap="large")
    with accuracy:
        text.heading("Accuracy", level=3)
        text.table(["Class", "Split", "Photos", "Before", "After"], shown.accuracy_rows(proof))
    with changes:
        for title, files in (("Now wrong", proof.lost), ("Now right", proof.gained)):
            text.heading(title, text.quiet(text.count(len(files), "held-out photo")), level=3)
            tiles = [
                Tile(
                    thumbnails.plain(study, file),
                    caption=readable(study.catalogue.labels[file][0]),
                    hint=file,
                )
                for file in files[: shown.SHOWN_CHANGES]
            ]
            gallery(tiles, key=title.replace(" ", "-"), columns=6)
    text.heading("What it relies on in its place")
    with st.container():
        if moved is None:
            await_stored(model_audit, later)
        else:
            for finding in moved:
                text.callout(text.bold("New: "), finding.text, f" {finding.size}", tone="warning")
            if not moved:
                text.say("The later model's own audit found no new shortcut.")
            links.Link("audit", {"study": later.id}).show("See its audit", "fact_check")
    _concepts(study, later, proof, is_audited=moved is not None)
    if moved is not None and if_stored(later_concepts, study, later, proof) is not None:
        st.download_button(
            "Download the before-and-after report",
            lambda: shown.render_proof(study, later, proof, moved),
            text.file_name(f"{study.record.title} before and after", "html"),
            "text/html",
            icon=":material/description:",
            on_click="ignore",
        )
    return proof


def _retrial(study: Study, later: Study, retrial: Retrial) -> None:
    with st.container(border=True):
        facts, pictures = st.columns([1, 1.35], gap="medium")
        with facts:
            text.say(text.tag(retrial.verdict, _TONES.get(retrial.verdict, "bad")), text.tag(retrial.kind))
            text.heading(retrial.text, level=3)
            if found := retrial.dependence:
                text.hint("Held-out photos whose answer the cue changes")
                sides = (("Before", found.before.mean, "#D55E00"), ("After", found.after.mean, charts.ACCENT))
                text.bars((name, share, f"{share:.0%}", colour) for name, share, colour in sides)
            text.hint(shown.retrial_text(retrial))
        tiles = [
            Tile(
                data_url(shot_picture(one.before)),
                caption=f"was {shot_caption(study, one.before)}\nnow {shot_caption(later, one.after)}",
                hint=one.file,
            )
            for one in retrial.examples
        ]
        with pictures:
            gallery(tiles, key=f"retrial-{retrial.finding}", columns=4)


def _concepts(study: Study, later: Study, proof: Proof, *, is_audited: bool) -> None:
    found = wait(later_concepts, study, later, proof) if is_audited else None
    for number, (label, one) in enumerate((found or {}).items()):
        text.hint(one.title(label))
        notes = class_notes(later, one.result)
        tiles = [
            thumbnails.concept_cover(later, one.result, n, notes.name(n), words)
            for n, words in one.captions.items()
        ]
        gallery(tiles, key=f"later-{number}", columns=SHOWN_CONCEPTS)
