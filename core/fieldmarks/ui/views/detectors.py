"""A basis's detectors: the gallery, one in detail, and those behind a class, a photo or a concept."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import streamlit as st

from fieldmarks.analyses.bases import exploring
from fieldmarks.analyses.bases.labelling import Labelling, label_bases
from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.notes import class_notes
from fieldmarks.analyses.targets import output_name
from fieldmarks.analyses.words.names import detector_words, name_detectors
from fieldmarks.basis.twins import fold_twins
from fieldmarks.drawing import detector_heat, over
from fieldmarks.errors import FieldmarksError
from fieldmarks.study.bases import Bases, BasisId, find_bases, name_detector
from fieldmarks.study.notes import MAX_NAME
from fieldmarks.study.study import Study
from fieldmarks.tasks.task import if_stored
from fieldmarks.ui import charts, dialogs, links, text, thumbnails
from fieldmarks.ui.gallery import Tile, gallery
from fieldmarks.ui.views import words
from fieldmarks.ui.views.bases import current_basis
from fieldmarks.ui.waiting import may_change, wait
from fieldmarks.words.naming import Suggestion

PAGE_SIZE, PATCHES, STRONGEST, TWINS = 18, 4, 8, 12
COLOUR = "#F0E442"
CLEAR_IOU = 0.15
FAINTEST = 0.005  # smaller figures would show as 0.00


@dataclass
class Browser:
    """One basis, with all that is known of its detectors."""

    study: Study
    bases: Bases
    which: BasisId
    found: exploring.Detectors

    @cached_property
    def labelling(self) -> Labelling | None:
        source = self.study.record.annotations
        with suppress(FieldmarksError):  # the annotations have moved, which the Basis page reports
            return if_stored(label_bases, self.study, self.bases.id, source) if source else None
        return None

    def own_name(self, detector: int) -> str:
        return self.bases.names.get(self.which.kind, {}).get(detector, "")

    def name(self, detector: int) -> str:
        if name := self.own_name(detector):
            return f"{name} · {detector}"
        if guess := self.suggestion(detector).name:
            return f"{guess}? · {detector}"
        if self.labelling and (label := self.labelling.label(self.which.kind, detector)):
            is_weak = self.labelling.scores[self.which.kind].label_iou[detector] < CLEAR_IOU
            return f"{label}{'?' if is_weak else ''} · {detector}"
        return f"Detector {detector}"

    def suggestion(self, detector: int) -> Suggestion:
        """Empty for one that has the user's name, or none computed."""
        found = None if self.own_name(detector) else detector_words.stored(self.study, self.which, detector)
        return found or Suggestion([], False)

    def offer_names(self, detector: int) -> None:
        accept = partial(name_detector, self.study, self.which, detector, replaces="")
        words.accept_buttons(self.suggestion(detector), accept, key=f"detector-{detector}")

    def facts(self, detector: int) -> str:
        fires = f"fires on {self.found.firing[detector]:.2%} of patches"
        if self.labelling and (label := self.labelling.label(self.which.kind, detector)):
            return (
                f"IoU {self.labelling.scores[self.which.kind].label_iou[detector]:.2f} with {label} · {fires}"
            )
        return fires

    def folded(self, order: list[int]) -> dict[int, list[int]]:
        labels = [
            self.own_name(n) or (self.labelling.label(self.which.kind, n) if self.labelling else None)
            for n in range(self.bases.detectors)
        ]
        return fold_twins(order, labels, self.found.top, self.found.distances)

    def tiles(self, detector: int, count: int, among: exploring.Detectors | None = None) -> list[Tile]:
        target = links.link("basis", basis=self.which.bases, kind=self.which.kind, detector=detector)
        regions = list((among or self.found).regions(detector).items())[:count]
        return [
            Tile(thumbnails.lit(self.study, file, detector_heat(distances), COLOUR), target, hint=file)
            for file, distances in regions
        ]

    def strip(self, ranked: exploring.PerDetector, caption: str, *, key: str, row: int = 0) -> None:
        """The strongest detectors, each where it fires most in those photos. `caption` formats its figure."""
        tiles = [
            replace(tile, title=self.name(detector), caption=caption.format(value))
            for detector, value in ranked.strongest(STRONGEST, row)
            for tile in self.tiles(detector, 1, ranked.seen)
            if value >= FAINTEST
        ]
        gallery(tiles, key=key, columns=STRONGEST)
        if not tiles:
            text.hint("No detector fires there.")


def browser(study: Study) -> Browser | None:
    """None if the study has no basis, or while its patches are being found."""
    if (current := current_basis(study)) is None:
        return None
    found = wait(exploring.detectors, study, current[1])
    return Browser(study, *current, found) if found else None


def detector_gallery(basis: Browser) -> None:
    orders = {"iou": "Best match first"} if basis.labelling else {}
    orders |= {"firing": "Most common first", "named": "Named first", "number": "By number"}
    with st.container(horizontal=True, vertical_alignment="center"):
        text.hint(
            f"{len(basis.found.firing) - len(basis.found.dead):,} live ",
            text.term("detector", "detectors"),
            ", each with the ",
            text.term("patch", "patches"),
            " where it fires most.",
        )
        wanted = links.typed("search", "Search", placeholder="Search names and labels")
        order = links.choose(
            "order", "Order", orders, resets=("page",), label_visibility="collapsed", width=190
        )
        keys = {
            "iou": lambda n: -basis.labelling.scores[basis.which.kind].label_iou[n] if basis.labelling else 0,
            "firing": lambda n: -basis.found.firing[n],
            "named": lambda n: not basis.own_name(n),
            "number": lambda n: n,
        }
        live = np.flatnonzero(basis.found.firing > 0).tolist()
        matching = [
            n
            for n in live
            if not wanted
            or wanted.casefold() in f"{basis.name(n)} {basis.facts(n).partition('fires')[0]}".casefold()
        ]
        ranked = sorted(matching, key=keys[order])
        twins: dict[int, list[int]] = (
            {n: [] for n in ranked} if wanted or order == "number" else basis.folded(ranked)
        )
        shown = links.paged(list(twins), PAGE_SIZE)
    if not shown:
        text.hint("No detector has that name or label.")
    with st.container():
        words.with_encoder(name_detectors, basis.study, basis.which, shown, what="suggested names")
    with st.grid(3, min_column_width=320):
        for detector in shown:
            with st.container(border=True, gap="xsmall"):
                text.heading(basis.name(detector), level=3)
                text.hint(basis.facts(detector))
                gallery(basis.tiles(detector, PATCHES), key=f"detector-{detector}", columns=PATCHES)
                basis.offer_names(detector)
                if alike := twins[detector]:
                    with st.expander(f"{len(alike)} more like it"):
                        tiles = [
                            replace(tile, caption=str(twin))
                            for twin in alike[:TWINS]
                            for tile in basis.tiles(twin, 1)
                        ]
                        gallery(tiles, key=f"twins-{detector}", columns=PATCHES)


def detector_detail(basis: Browser, detector: int) -> None:
    study, name = basis.study, partial(output_name, basis.study)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(basis.name(detector))
        if may_change():
            st.button(
                "Name it", icon=":material/edit:", size="small", on_click=_name_dialog, args=(basis, detector)
            )
        links.link("basis", "basis", "kind").show("All detectors", "arrow_back")
    text.hint(basis.facts(detector))
    basis.offer_names(detector)
    gallery(
        [replace(tile, link=None) for tile in basis.tiles(detector, exploring.SHOWN_PHOTOS)],
        key="patches",
        columns=exploring.SHOWN_PHOTOS,
    )
    if (effect := wait(exploring.detector_effect, study, basis.which, detector)) is None:
        return
    pixels, up, down = st.columns([2, 1, 1], gap="large")
    with pixels:
        text.heading("The pixels behind it", level=3)
        tiles = [
            Tile(
                thumbnails.drawn(
                    study, file, (basis.which, detector), partial(over, signed=heat.astype(np.float32))
                ),
                hint=file,
            )
            for file, heat in effect.relevance.items()
        ]
        gallery(tiles, key="relevance", columns=exploring.MAPPED_PHOTOS)
        if not tiles:
            text.hint("This model has no relevance rules, so the patches above are as fine as it gets.")
    largest = max([1.0, *(abs(push) for _, push in (*effect.up, *effect.down))])
    for column, verb, pushes, colour in (
        (up, "raises", effect.up, charts.ACCENT),
        (down, "lowers", effect.down, "#D55E00"),
    ):
        with column:
            text.heading(text.term("logit", "Logits"), f" it {verb}", level=3)
            clear = [(output, push) for output, push in pushes if abs(push) >= FAINTEST]
            text.bars((name(output), abs(push) / largest, f"{push:+.2f}", colour) for output, push in clear)
            if not clear:
                text.hint("None to speak of.")
    flipped = sum(old != new for old, _, new, _ in effect.changes.values())
    text.heading("Without it", level=3)
    text.hint(
        f"The prediction changes in {flipped} of the "
        f"{text.count(effect.photos, 'photo')} where it fires most."
    )
    changes = sorted(effect.changes.items(), key=lambda entry: entry[1][3] - entry[1][1])[:STRONGEST]
    tiles = [
        Tile(
            thumbnails.plain(study, file),
            title=name(old),
            caption=f"{before:.0%} → {after:.0%}",
            badge=f"→ {name(new)}" if new != old else "",
            hint=file,
        )
        for file, (old, before, new, after) in changes
        if new != old or abs(before - after) >= FAINTEST
    ]
    gallery(tiles, key="changes", columns=STRONGEST)


@dialogs.dialog("Name this detector")
def _name_dialog(basis: Browser, detector: int) -> None:
    study, which = basis.study, basis.which
    with st.form("name", border=False):
        name = st.text_input("Name", basis.own_name(detector), MAX_NAME)
        dialogs.save_button(
            lambda seen: name_detector(study, which, detector, name, replaces=seen),
            seen=basis.own_name(detector),
            latest=lambda: replace(basis, bases=find_bases(study, which.bases) or basis.bases).own_name(
                detector
            ),
        )


def behind_class(basis: Browser, result: GroupedRun) -> None:
    run, notes = result.run, class_notes(basis.study, result)
    text.heading("The detectors that explain its ", text.term("logit"), level=3)
    if found := wait(
        exploring.logit_detectors,
        basis.study,
        basis.which,
        run.files[: exploring.LINKED_PHOTOS],
        run.selection.target,
    ):
        basis.strip(found, "adds {:.2f}", key="class")
    if overlap := wait(exploring.concept_detectors, basis.study, basis.which, run.selection, result.grouping):
        for concept in range(len(result.found.concepts)):
            text.heading(f"Detectors that fire where {notes.name(concept)} lies", level=3)
            own, theirs = st.columns([1, STRONGEST], gap="medium")
            with own:
                gallery(
                    [thumbnails.concept_cover(basis.study, result, concept, notes.name(concept))],
                    key=f"own-{concept}",
                    columns=1,
                )
            with theirs:
                basis.strip(overlap, "IoU {:.2f}", row=concept, key=f"linked-{concept}")


def behind_concept(study: Study, result: GroupedRun, concept: int) -> None:
    if current_basis(study):
        text.heading(text.term("detector", "Detectors"), " that fire in the same places")
        if (basis := browser(study)) and (
            overlap := wait(
                exploring.concept_detectors, study, basis.which, result.run.selection, result.grouping
            )
        ):
            basis.strip(overlap, "IoU {:.2f}", row=concept, key="linked")


def behind_photo(study: Study, file: str, target: int) -> None:
    if current_basis(study) and not study.is_exported:
        text.heading(text.term("detector", "Detectors"), " that explain this photo's ", text.term("logit"))
        if (basis := browser(study)) and (
            found := wait(exploring.logit_detectors, study, basis.which, [file], target)
        ):
            basis.strip(found, "adds {:.2f}", key="explaining")
