"""Choosing what to repair, the repair, and its proof."""

import streamlit as st

from fieldmarks.analyses.audit.review import Review, full_review
from fieldmarks.analyses.repair.checkpoints import checkpoint_bytes, download_name
from fieldmarks.analyses.repair.corrected import corrected_zip
from fieldmarks.analyses.repair.repairing import default_findings, is_repairable, repair_model
from fieldmarks.audit.findings import Finding
from fieldmarks.models.outputs import readable
from fieldmarks.reports.proof import conclusion
from fieldmarks.storage.files import digest
from fieldmarks.study.study import Study, saved_studies
from fieldmarks.ui import links, text, thumbnails
from fieldmarks.ui.context import load_study, reader
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views.proof import proof_view
from fieldmarks.ui.waiting import may_compute, need, wait

PAGE_SIZE, PICTURES, PICTURE_WIDTH = 20, 3, 80
CUE_NAMES = {
    "mark": "this mark",
    "background": "the surroundings",
    "whole-image": "this look",
    "source": "the source",
}


def repair_link(study: Study, ids: list[str], wrong_labels: str | None = None) -> links.Link:
    options = {"wrong_labels": wrong_labels} if wrong_labels else {}
    return links.Link("repair", {"study": study.id, "findings": ",".join(sorted(ids)), **options})


def proof_link(repaired: Study) -> links.Link:
    assert repaired.record.origin is not None
    return links.Link("repair", {"study": repaired.record.origin.study, "repaired": repaired.id})


def repairs_of(study: Study) -> dict[Study, list[str]]:
    """The newest first, each with the findings that it was for."""
    origins = ((one, one.record.origin) for one in saved_studies(reader())[0])
    return {one: origin.findings for one, origin in origins if origin and origin.study == study.id}


def origin_notice(study: Study) -> None:
    if study.record.origin:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.callout("This model is a repair of another.")
            proof_link(study).show("See its proof", "verified")


def repair_page(study: Study) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        is_proof = {"findings", "repaired"} & {*st.query_params}
        text.heading("Proof" if is_proof else "Repair", text.quiet(study.record.title), level=1)
        if is_proof:
            links.Link("repair", {"study": study.id}).show("Other repairs", "arrow_back")
        actions = st.container(horizontal=True, vertical_alignment="center", width="content")
    if later_id := st.query_params.get("repaired"):
        later = load_study(later_id)
    elif ids := st.query_params.get("findings"):
        need(full_review, study)
        wrong_labels = "drop" if st.query_params.get("wrong_labels") == "drop" else "correct"
        if (made := wait(repair_model, study, ids.split(","), wrong_labels, whole=True)) is None:
            text.hint("A copy of the model learns from counter-examples. Your own checkpoint stays as it is.")
            return
        later = load_study(made.id)
    else:
        _choices(study)
        return
    if (proof := proof_view(study, later)) and later.record.origin:
        is_fix = conclusion(proof, later).is_fix
        actions.download_button(
            "Download the checkpoint" if is_fix else "Download it all the same",
            lambda: checkpoint_bytes(later),
            download_name(later),
            type="primary" if is_fix else "secondary",
            icon=":material/download:",
            on_click="ignore",
        )


def _choices(study: Study) -> None:
    origin_notice(study)
    with st.container():
        review = wait(full_review, study)
    if review:
        _form(study, review)
    links.link("compare", view="models").show("Compare with a model that you have retrained", "compare")
    if repairs := repairs_of(study):
        text.heading("Earlier repairs")
    texts = {finding.id: finding.text for finding in (review.audit.findings if review else ())}
    for repaired, aims in repairs.items():
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            about = (
                texts[aims[0]] if len(aims) == 1 and aims[0] in texts else text.count(len(aims), "finding")
            )
            text.say(text.bold(text.moment(repaired.record.created)), text.quiet(about))
            proof_link(repaired).show("See its proof", "verified")


def _ticked(study: Study, offered: list[Finding], usual: list[str]) -> list[Finding]:
    """Those on other pages of a long list count too."""
    # A change in the review, such as a finding confirmed since, starts the ticks afresh.
    ticks: dict[str, bool] = st.session_state.setdefault(
        f"ticks:{digest(st.query_params['study'], usual)}", {}
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        shown, count = links.paged(offered, PAGE_SIZE), st.container()
        if len(shown) < len(offered) and st.button("Untick all", type="tertiary"):
            ticks.update((finding.id, False) for finding in offered)
            st.session_state.update({f"repair-{finding.id}": False for finding in shown})
    for finding in shown:
        st.session_state.setdefault(key := f"repair-{finding.id}", ticks.get(finding.id, finding.id in usual))
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(width=PICTURE_WIDTH * PICTURES):
                tiles = [
                    Tile(thumbnails.concerned(study, finding, file)) for file in finding.files[:PICTURES]
                ]
                gallery(tiles, key=f"cue-{finding.id}", columns=PICTURES)
            with st.container(gap="xsmall"):
                ticks[finding.id] = st.checkbox(text.literal(_action(finding)), key=key)
                text.hint(finding.text)
    chosen = [finding for finding in offered if ticks.get(finding.id, finding.id in usual)]
    if len(shown) < len(offered):
        with count:
            text.hint(f"{len(chosen):,} of {len(offered):,} are ticked.")
    return chosen


def _action(finding: Finding) -> str:
    classes = text.few([*map(readable, finding.labels)])
    if finding.kind == "labels":
        return f"Correct the label of {text.count(len(finding.photos), 'photo')} of {classes}"
    return f"Ignore {CUE_NAMES[finding.kind]} of {classes}"


def _form(study: Study, review: Review) -> None:
    if not (offered := [finding for finding in review.findings if is_repairable(finding)]):
        text.callout(
            "The audit has found nothing to repair. If a concept doesn't belong, mark it as spurious."
        )
        links.link("classes").show("See the classes", "grid_view")
        return
    if not may_compute(study):
        text.callout("A repair needs the model, and a dashboard that may change things.")
        return
    text.hint("A copy of the model learns what you tick. It needs no clean photos and no training script.")
    chosen = _ticked(study, offered, default_findings(review))
    drops = (review.corrections or any(one.kind == "labels" for one in chosen)) and st.toggle(
        "Leave out the photos with wrong labels, instead of correcting them"
    )
    ids = sorted(finding.id for finding in chosen)
    if st.button("Repair the model", type="primary", icon=":material/build:", disabled=not ids):
        repair_link(study, ids, "drop" if drops else None).follow()
    text.heading("Or train it again yourself")
    text.hint(
        "A table with the labels corrected and the duplicates dropped, masks of each cue, and the "
        "counter-examples as image files. Then open your new checkpoint, and compare the two models."
    )
    if zipped := wait(corrected_zip, study, ids, button="Prepare the corrected data set"):
        st.download_button(
            "Download the corrected data set",
            zipped.content.tobytes,
            "corrected.zip",
            "application/zip",
            icon=":material/download:",
            on_click="ignore",
        )
