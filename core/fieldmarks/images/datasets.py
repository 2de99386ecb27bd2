"""Public data sets that download on request."""

import hashlib
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.images.staging import staged


@dataclass(frozen=True)
class Dataset:
    title: str
    url: str  # of a tar archive
    checksum: str  # MD5, which is what the publishers give
    size: int  # of the archive, in bytes
    licence: str


DATASETS = {
    "imagenette": Dataset(
        title="Imagenette (320 px)",
        url="https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-320.tgz",
        checksum="3df6f0d01a2c9592104656642f5e78a3",
        size=341_663_724,
        licence="Ten ImageNet classes chosen by fast.ai. ImageNet's terms apply: non-commercial research "
        "and education.",
    ),
    "cub": Dataset(
        title="CUB-200-2011",
        url="https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
        checksum="97eceeb196236b17998738112f37df78",
        size=1_150_585_339,
        licence="200 bird species by Wah et al. (2011), Caltech. For non-commercial research and education.",
    ),
}


def download_dataset(dataset: Dataset, folder: Path, *, progress: Callable[[int, int], None]) -> Path:
    """Download and unpack into a subfolder of `folder`, unless it is there already. Returns that subfolder.

    `progress` gets the bytes received and expected, also while unpacking. It cancels by raising.
    """
    from http.client import HTTPException

    target = folder / dataset.url.rpartition("/")[2].partition(".")[0]
    if target.is_dir():
        return target
    try:
        with staged(target) as stage:
            archive = stage.with_name("archive")
            _fetch(dataset, archive, progress)
            with tarfile.open(archive) as tar:
                for member in tar:
                    progress(dataset.size, dataset.size)
                    if member.isfile():
                        tar.extract(member, stage, filter="data")
    except (OSError, HTTPException, tarfile.TarError) as error:
        raise FieldmarksError(
            f"{dataset.title} could not be downloaded: {error}. Try again, or fetch {dataset.url} yourself "
            "and open the unpacked folder."
        ) from error
    return target


def _fetch(dataset: Dataset, archive: Path, progress: Callable[[int, int], None]) -> None:
    from urllib.request import Request, urlopen

    digest = hashlib.md5(usedforsecurity=False)
    request = Request(dataset.url, headers={"User-Agent": "fieldmarks"})
    with urlopen(request, timeout=30) as response, archive.open("wb") as out:
        while out.tell() <= dataset.size and (chunk := response.read(1 << 18)):
            out.write(chunk)
            digest.update(chunk)
            progress(min(out.tell(), dataset.size), dataset.size)
    if digest.hexdigest() != dataset.checksum:
        raise FieldmarksError(
            f"The download of {dataset.title} is incomplete or altered: its checksum is wrong. Try again."
        )
