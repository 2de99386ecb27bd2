"""The audit of the whole model, with its findings as they arrive."""

from collections import Counter
from dataclasses import replace

import streamlit as st

from fieldmarks.analyses.audit.review import Review, forget, review
from fieldmarks.analyses.audit.running import Audit, audit_so_far, model_audit
from fieldmarks.analyses.classes import summarise_classes
from fieldmarks.audit.findings import KIND_NAMES, KINDS, Finding
from fieldmarks.models.outputs import readable
from fieldmarks.reports import findings as shown
from fieldmarks.reports.audit import render_audit
from fieldmarks.study.study import Study
from fieldmarks.ui import links, text
from fieldmarks.ui.failures import on_click
from fieldmarks.ui.gallery import gallery
from fieldmarks.ui.views.classes import class_tiles
from fieldmarks.ui.views.findings import LISTING, finding_card, finding_detail
from fieldmarks.ui.views.model_check import background_work
from fieldmarks.ui.views.repair import origin_notice
from fieldmarks.ui.views.study_heading import study_heading
from fieldmarks.ui.waiting import await_stored, job_for, may_change

PAGE_SIZE, SIDE_CLASSES = 8, 6
ARRIVAL_SECONDS = 1.0


def audit_page(study: Study) -> None:
    finished = model_audit.stored(study)
    reviewed = review(study, finished or audit_so_far(study))
    if wanted := st.query_params.get("finding"):
        links.link("audit", *LISTING, finding=None, **{"class": None}).show("All findings", "arrow_back")
        if found := [one for one in (*reviewed.findings, *reviewed.dismissed) if one.id == wanted]:
            finding_detail(study, reviewed, found[0])
            return
        text.callout("This audit doesn't have that finding. The photos or the model may have changed.")
    study_heading(study)
    origin_notice(study)
    main, side = st.columns([4.4, 1], gap="medium")
    with main:
        with st.container():  # so that the findings keep their places when the wait ends
            if finished:
                _verdict(study, reviewed)
                background_work(study)
            else:
                _progress(study, reviewed)
        for finding in _listed(reviewed.findings):
            finding_card(study, reviewed, finding)
        _set_aside(study, reviewed)
        if finished:
            not_tested(study, reviewed)
    with side:
        _classes(study, reviewed)


def _listed(findings: list[Finding]) -> list[Finding]:
    """A page of them. Many can be narrowed to a kind, or to a class."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if len(findings) <= PAGE_SIZE:
            return findings
        counts = Counter(finding.kind for finding in findings)
        kinds = {"": "All kinds"} | {
            kind: f"{KIND_NAMES[kind]} ({counts[kind]:,})" for kind in KINDS if counts[kind]
        }
        resets = ("findings_page",)
        kind = links.choose("kind", "Kind", kinds, resets=resets, label_visibility="collapsed", width=220)
        wanted = links.typed("find", "Find a class", resets=resets).casefold()
        matching = [
            finding
            for finding in findings
            if kind in ("", finding.kind) and wanted in " ".join(map(readable, finding.labels)).casefold()
        ]
        if not matching:
            text.hint("No finding matches.")
        return links.paged(matching, PAGE_SIZE, "findings_page")


def _verdict(study: Study, reviewed: Review) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(shown.headline(reviewed))
        st.download_button(
            "Download the report",
            lambda: render_audit(study, reviewed),
            text.file_name(f"{study.record.title} audit", "html"),
            "text/html",
            icon=":material/description:",
            on_click="ignore",
        )
    if not reviewed.findings:
        links.link("classes").show("Next, see what the model looks at in each class", "arrow_forward")


def _progress(study: Study, reviewed: Review) -> None:
    await_stored(model_audit, study)
    if (job := job_for(model_audit, study)) and job.is_active:
        text.hint(
            "Findings appear here as they arrive. Look at the classes meanwhile; the audit steps aside."
        )
        st.fragment(_await_findings, run_every=ARRIVAL_SECONDS)(
            study, audit_so_far.key(study), _seen(reviewed.audit)
        )


def _await_findings(study: Study, key: str, seen: object) -> None:
    if (now := study.session.store.get(Audit, key)) and _seen(now) != seen:
        links.refresh()


def _seen(audit: Audit) -> object:
    return [(finding.id, finding.level) for finding in audit.findings]


def not_tested(study: Study, reviewed: Review) -> None:
    gaps = [f"\n• {shown.gap_text(gap)}" for gap in reviewed.audit.gaps]
    text.callout(shown.coverage_text(study, reviewed), *([text.bold("\nNot tested"), *gaps] if gaps else ()))


def _set_aside(study: Study, reviewed: Review) -> None:
    for number, decision in enumerate(reviewed.earlier if reviewed.audit.photos else ()):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            text.say(text.tag("confirmed earlier"), decision.text, text.quiet("This audit has not found it."))
            if may_change():
                with st.popover("Forget"):
                    st.button(
                        "Forget it for good",
                        key=f"forget-{number}",
                        on_click=on_click(forget, study, decision),
                    )
    if reviewed.dismissed:
        with (
            box := st.expander(f"{len(reviewed.dismissed):,} dismissed", key="dismissed", on_change="rerun")
        ):
            for finding in links.paged(reviewed.dismissed, PAGE_SIZE, "dismissed_page") if box.open else ():
                finding_card(study, reviewed, finding)


def _classes(study: Study, reviewed: Review) -> None:
    summaries = sorted(summarise_classes(study).values(), key=lambda summary: not reviewed.of(summary.label))
    if summaries:
        links.link("classes").show(f"All {text.count(len(summaries), 'class')}", "grid_view")
        tiles = class_tiles(study, summaries[:SIDE_CLASSES], reviewed)
        brief = [replace(tile, caption=tile.caption.partition("\n")[0]) for tile in tiles]
        gallery(brief, key="side_classes", width=130)
