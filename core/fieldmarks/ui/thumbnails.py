"""Pictures for tiles, as data URLs that are drawn once for all sessions."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial

import numpy as np
import streamlit as st
from PIL import Image

from fieldmarks.analyses.concepts import GroupedRun
from fieldmarks.analyses.discovery import component_pixels
from fieldmarks.analyses.photos import picture
from fieldmarks.audit.findings import Finding
from fieldmarks.drawing import concept_colour, data_url, fitted_size, spotlight
from fieldmarks.errors import FieldmarksError
from fieldmarks.reports.findings import photo_picture
from fieldmarks.study.photos import photo_state
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import OutOfDateError
from fieldmarks.ui import links
from fieldmarks.ui.context import view_parameters
from fieldmarks.ui.gallery import Tile
from fieldmarks.ui.waiting import need

BLANK = data_url(Image.new("RGBA", (1, 1)))


@lru_cache(4000)
def _slot(_key: Hashable) -> list[str]:
    return []


def drawn(study: Study, file: str, how: Hashable, draw: Callable[[Image.Image], Image.Image]) -> str:
    """`how` tells this drawing of the photo from others. A photo that can't be read is left blank."""
    try:
        slot = _slot((study.scope, study.id, photo_state(study, file), file, how))
        if not slot:
            slot.append(data_url(draw(picture(study, file))))
    except OutOfDateError:
        raise
    except FieldmarksError:
        return BLANK
    return slot[0]


def plain(study: Study, file: str) -> str:
    return drawn(study, file, None, lambda photo: photo.resize(fitted_size(photo)))


def concerned(study: Study, finding: Finding, file: str) -> str:
    """One of a finding's photos, with its box."""
    photo = finding.photos[file]
    return drawn(study, file, ("finding", photo.box), partial(photo_picture, concerned=photo))


def lit(
    study: Study,
    file: str,
    heat: np.ndarray,
    colour: str,
    *,
    zoom: bool = False,
    mask: np.ndarray | None = None,
) -> str:
    how = (hash(heat.tobytes()), colour, zoom, mask is not None and hash(mask.tobytes()))
    return drawn(study, file, how, lambda photo: spotlight(photo, heat, colour, zoom=zoom, mask=mask))


def concept_tiles(
    study: Study, result: GroupedRun, concept: int, shown: slice, link: links.Link | None = None
) -> list[Tile]:
    """The concept in its most typical photos. Each opens that photo, unless another `link` is given."""
    run, colour = result.run, concept_colour(concept)

    def tile(image: int, component: int) -> Tile:
        file = files[image]

        def draw(photo: Image.Image) -> Image.Image:
            return spotlight(
                photo,
                result.found.regions(component_pixels(study, run, file), concept, image),
                colour,
                zoom=True,
            )

        how = (run.key, colour, tuple(result.found.labels[image] == concept))
        is_wrong = run.selection.target not in run.images[file].found
        target = link or links.link("image", file=file, component=component)
        return Tile(
            drawn(study, file, how, draw), target, hint=file, caption="misclassified" if is_wrong else ""
        )

    files = run.files
    return [tile(*exemplar) for exemplar in result.found.concepts[concept].exemplars[shown]]


def concept_link(study: Study, result: GroupedRun, concept: int) -> links.Link:
    finding = st.query_params.get("finding") if study.id == st.query_params.get("study") else None
    view = view_parameters(result.run.selection, result.grouping)
    return links.link("concepts", study=study.id, concept=concept, finding=finding, **view)


def concept_cover(study: Study, result: GroupedRun, concept: int, name: str, caption: str = "") -> Tile:
    """The concept in its most typical photo. It opens the concept."""
    (best,) = need(concept_tiles, study, result, concept, slice(1))
    return Tile(
        best.picture, concept_link(study, result, concept), name, caption, colour=concept_colour(concept)
    )
