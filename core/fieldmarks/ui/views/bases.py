"""Learning, importing and scoring a study's bases."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from fieldmarks.analyses.bases.exploring import detectors
from fieldmarks.analyses.bases.importing import import_basis
from fieldmarks.analyses.bases.labelling import Labelling, can_label, label_bases
from fieldmarks.analyses.bases.streams import basis_layers
from fieldmarks.analyses.bases.training import learn_bases, search_bases
from fieldmarks.basis.settings import PRESETS
from fieldmarks.drawing import concept_colour
from fieldmarks.study.bases import Bases, BasisId, BasisPlan, Losses, export_basis, saved_bases
from fieldmarks.study.study import Study
from fieldmarks.study.uploads import store_uploads
from fieldmarks.tasks import queue
from fieldmarks.tasks.task import Task, if_stored
from fieldmarks.ui import charts, links, text
from fieldmarks.ui.failures import attempt, in_place, notice, taken_upload
from fieldmarks.ui.waiting import may_compute, need, show_unasked, wait

KIND_NAMES = {"uibe+ccl": "UIBE + classifier loss", "uibe": "UIBE", "natural": "Natural"}
MATRIX_SIDE = 25


def running_work(study: Study) -> bool:
    """Show the latest job that makes a basis, unless it is done. Says whether it is still going."""
    tasks = [task.name for task in (learn_bases, search_bases, import_basis)]
    job = next(
        (job for job in queue.all_jobs() if job.request.study == study.id and job.request.task in tasks), None
    )
    if st.session_state.pop("known_basis", None):
        st.toast(
            "The study has that very basis already. Here it is.", icon=":material/check:", duration="long"
        )
    show_unasked(job, lambda previews: loss_curves(previews[-1]))
    return bool(job and job.is_active)


def label_detectors(study: Study, bases: Bases) -> None:
    source = study.record.annotations
    with st.container(), in_place():
        if not bases.is_of_this_model:
            text.callout(
                "This basis's file doesn't say which model it was learned for. If it was another, its "
                "detectors and their names mean nothing here: check the names against the pictures.",
                tone="warning",
            )
        if source and can_label(study, source, bases.plan):
            wait(label_bases, study, bases.id, source)
        elif source:
            text.hint("The detectors get labels once two photos are annotated.")


def learning_form(study: Study) -> None:
    if not may_compute(study):
        text.callout("A basis can't be learned here.")
        return
    layers, source, photos = need(basis_layers, study), study.record.annotations, len(study.catalogue.labels)
    with st.form("learn"):
        names = list(layers.shapes)[::-1]
        layer = st.selectbox(
            "Layer",
            names,
            names.index(layers.default),
            lambda name: f"{name} · {layers.shapes[name][0]} channels",
            help="Later layers hold whole objects and parts; earlier ones, textures and colours.",
        )
        with st.expander("Expert settings"), st.container(horizontal=True):
            preset = st.selectbox(
                "Preset", list(PRESETS), help="The paper's presets train for up to 300 epochs."
            )
            limit = st.number_input("Photos", 1, photos, photos)
            seeds = {one.plan.settings.seed for one in saved_bases(study) if one.plan}
            about = "Another seed gives another basis of the same layer."
            seed = st.number_input("Seed", 0, 10**6, next(n for n in count() if n not in seeds), help=about)
            trials = st.number_input(
                "Search trials",
                0,
                500,
                0,
                disabled=source is None,
                help=(
                    "Search the loss weights for the best S2 first. It needs annotations, and "
                    "each trial learns a basis."
                ),
            )
        if st.form_submit_button("Learn the bases", type="primary"):
            plan = BasisPlan(
                layer, replace(PRESETS[preset], seed=seed), source, limit if limit < photos else None
            )
            with attempt("basis"):
                if trials:
                    _make(search_bases, study, plan, trials)
                else:
                    _make(learn_bases, study, plan)
    with st.expander("Import a basis"):
        if file := taken_upload("basis", "A basis that Fieldmarks exported", ["safetensors"]):
            with attempt("basis"):
                path = store_uploads([(file.name, file)])
                _make(import_basis, study, str(path))
    notice("basis")


def _make(task: Task[..., Bases], study: Study, *arguments: object) -> None:
    if known := if_stored(task, study, *arguments):
        st.session_state["known_basis"] = known.id
    else:
        queue.submit(task.request(study, *arguments))
    links.link("basis", basis=known and known.id).follow()


def current_basis(study: Study) -> tuple[Bases, BasisId] | None:
    """The basis that the URL names, or else the newest."""
    if not (saved := saved_bases(study)):
        return None
    bases = next((bases for bases in saved if bases.id == st.query_params.get("basis")), saved[0])
    kind = next((kind for kind in bases.kinds if kind == st.query_params.get("kind")), bases.kinds[-1])
    return bases, BasisId(bases.id, kind)


def basis_chooser(study: Study, bases: Bases, which: BasisId) -> None:
    def name(one: Bases) -> str:
        return f"{one.layer} · " + (
            f"seed {one.plan.settings.seed} · {one.id[:4]}" if one.plan else f"imported · {one.id[:4]}"
        )

    look: dict[str, Any] = {"label_visibility": "collapsed", "resets": ("detector", "page")}
    if len(saved := saved_bases(study)) > 1:
        links.choose(
            "basis", "Layer", {one.id: name(one) for one in saved}, default=bases.id, width=260, **look
        )
    links.choose(
        "kind",
        "Basis",
        {kind: shown for kind, shown in KIND_NAMES.items() if kind in bases.kinds},
        default=which.kind,
        width=210,
        **look,
    )
    st.download_button(
        "Export",
        lambda: export_basis(study, which),
        text.file_name(f"{study.record.title} {bases.layer} {which.kind}", "safetensors"),
        icon=":material/download:",
        on_click="ignore",
        help="This basis, with its detectors' names.",
    )


def loss_curves(losses: dict[str, list[Losses]]) -> None:
    for column, (kind, epochs) in zip(st.columns(2, gap="large"), losses.items(), strict=False):
        figure = go.Figure()
        for number, name in enumerate(epochs[0]):
            if any(values := [epoch[name] for epoch in epochs]):
                shown = {"name": name.replace("_", " "), "line_color": concept_colour(number)}
                figure.add_scatter(x=list(range(1, len(epochs) + 1)), y=values, **shown)
        with column:
            text.say(text.bold(KIND_NAMES[kind]))
            charts.show(
                figure.update_xaxes(title="Epoch", automargin=True).update_yaxes(
                    title="Loss", automargin=True
                ),
                key=f"losses-{kind}",
                height=260,
            )


def quality(study: Study, bases: Bases, which: BasisId, labelling: Labelling | None) -> None:
    text.hint(
        "Natural is the layer's own channels. ",
        text.term("UIBE"),
        " rotates them so that few detectors fire on each patch; "
        "the classifier loss also ties them to what the model uses.",
    )
    rows = []
    for kind in bases.kinds:
        if (usage := wait(detectors, study, BasisId(bases.id, kind))) is None:
            return
        figures = (
            (f"{one.s1:.2f}", f"{one.s2:.2f}", f"{one.s3:.4f}")
            if labelling and (one := labelling.scores[kind])
            else ()
        )
        rows.append([text.bold(KIND_NAMES[kind]), len(usage.dead), f"{usage.explained:.0%}", *figures])
    text.table(
        [
            "Basis",
            text.term("dead", "Dead detectors"),
            text.term("explained", "Patches explained"),
            *(map(text.term, ("S1", "S2", "S3"), ("S1 ↑", "S2 ↑", "S3 ↓")) if labelling else ()),
        ],
        rows,
    )
    if labelling is None:
        text.hint("With annotations, the detectors get labels and scores. Add them under Scores.")
    else:
        best = max(labelling.scores, key=lambda kind: labelling.scores[kind].s2)
        text.say(
            text.bold(KIND_NAMES[best]),
            " matches the annotated features best here, by S2. "
            f"Labelled on {text.count(labelling.training, 'photo')} and scored on "
            f"{labelling.validation:,} others.",
        )
        _categories(labelling)
        _label_matrix(labelling, which)
    if bases.losses:
        with st.expander("Loss curves"):
            loss_curves(bases.losses)


def _categories(labelling: Labelling) -> None:
    def cell(detectors: int, features: int) -> str:
        return f"{text.count(detectors, 'detector')} for {text.count(features, 'feature')}"

    text.heading("Detectors and distinct features, by category")
    scores = labelling.scores
    categories = [
        name
        for name in next(iter(scores.values())).by_category
        if any(one.by_category[name][0] for one in scores.values())
    ]
    text.table(
        ["Category", *map(KIND_NAMES.get, scores)],
        (
            [
                name,
                *(cell(*one.by_category[name]) for one in scores.values()),
            ]
            for name in categories
        ),
    )


def _label_matrix(labelling: Labelling, which: BasisId) -> None:
    text.heading("Which detector finds which feature")
    score = labelling.scores[which.kind]
    best: dict[int, int] = {}
    for detector in np.argsort(-score.label_iou, kind="stable").tolist():
        if score.label_iou[detector] > 0 and len(best) < MATRIX_SIDE:
            best.setdefault(int(score.labels[detector]), detector)
    if not best:
        text.hint("No detector overlaps a feature.")
        return
    text.hint(
        "The best detector of each of the best-found features, with its ",
        text.term("IoU"),
        " on the scoring photos. Click a cell to open the detector.",
    )
    rows, values = list(best.values()), score.iou[list(best.values())][:, list(best)].astype(float)
    figures = [[f"{iou:.2f}" if iou >= 0.02 else "" for iou in row] for row in values]
    figure = charts.heatmap(
        values, [f"Detector {n}" for n in rows], [labelling.features[n] for n in best], figures=figures
    )
    if cell := charts.clicked_cell(figure, key="labels", height=110 + 24 * len(rows)):
        links.link("basis", "basis", "kind", detector=rows[cell[0]]).follow()
