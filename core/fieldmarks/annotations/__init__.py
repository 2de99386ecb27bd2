"""Features that people marked on photos, read from the usual annotation tools into one form."""

from fieldmarks.annotations.images import AnnotatedImage, Annotations, summarise
from fieldmarks.annotations.matching import Matching, match_images
from fieldmarks.annotations.outlines import Outline, outlines_to_coco
from fieldmarks.annotations.recognition import read_annotations

__all__ = [
    "AnnotatedImage",
    "Annotations",
    "Matching",
    "Outline",
    "match_images",
    "outlines_to_coco",
    "read_annotations",
    "summarise",
]
