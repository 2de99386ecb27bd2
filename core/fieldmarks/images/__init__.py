"""Finding, reading and preparing a study's photos."""

from fieldmarks.images.collection import Collection, Photo
from fieldmarks.images.datasets import DATASETS, Dataset, download_dataset
from fieldmarks.images.decoding import UnreadableImageError, load_photo, upright_size
from fieldmarks.images.files import IMAGE_SUFFIXES
from fieldmarks.images.layouts import open_collection
from fieldmarks.images.preprocessing import Preprocessing, View
from fieldmarks.images.uploads import save_uploads

__all__ = [
    "DATASETS",
    "IMAGE_SUFFIXES",
    "Collection",
    "Dataset",
    "Photo",
    "Preprocessing",
    "UnreadableImageError",
    "View",
    "download_dataset",
    "load_photo",
    "open_collection",
    "save_uploads",
    "upright_size",
]
