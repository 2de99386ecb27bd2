"""Public data sets that download on request."""

import shutil
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.images.staging import staged

_CHUNK = 1 << 18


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
    import pooch

    target = folder / dataset.url.rpartition("/")[2].partition(".")[0]
    if target.is_dir():
        return target
    try:
        with staged(target) as stage:
            downloader = pooch.HTTPDownloader(
                _Meter(dataset.size, progress), _CHUNK, timeout=30, headers={"User-Agent": "fieldmarks"}
            )
            archive = pooch.retrieve(
                dataset.url, f"md5:{dataset.checksum}", "archive", stage.parent, downloader=downloader
            )
            with tarfile.open(archive) as tar:
                for member in tar:
                    progress(dataset.size, dataset.size)
                    if member.isfile():
                        _extract(tar, member, stage)
    except (OSError, ValueError, tarfile.TarError) as error:
        cause = "it is incomplete or altered, as its checksum is wrong" if "MD5 hash" in str(error) else error
        raise FieldmarksError(
            f"{dataset.title} could not be downloaded: {cause}. Try again, or fetch {dataset.url} yourself "
            "and open the unpacked folder."
        ) from error
    return target


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """The content alone. Python has tarfile's own safeguards only from 3.11.4 on."""
    path, content = (folder / member.name).resolve(), tar.extractfile(member)
    if content is None or not path.is_relative_to(folder.resolve()):
        raise ValueError(f"{member.name} would lie outside its folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)


class _Meter:
    """Passes pooch's count of bytes on."""

    total = received = 0

    def __init__(self, expected: int, progress: Callable[[int, int], None]) -> None:
        self.expected, self.progress = expected, progress

    def update(self, count: int) -> None:
        self.received += count
        if self.received > self.expected + _CHUNK:
            raise ValueError("it is larger than the published archive")
        self.progress(min(self.received, self.expected), self.expected)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        pass
