"""Which photos a repair learns from, chooses its settings on, and is judged on."""

import hashlib
from dataclasses import dataclass

from fieldmarks.study.catalogue import UNSPLIT, Catalogue

JUDGED_SHARE, INNER_SHARE = 0.4, 0.15


@dataclass(frozen=True)
class Parts:
    learned: list[str]
    inner: list[str]
    judged: list[str]
    is_seeded: bool  # or else the study's own splits say what is held out


def parts_of(catalogue: Catalogue, files: list[str]) -> Parts:
    """A photo's part doesn't depend on the other photos, so adding some later moves none."""
    splits = set(catalogue.splits)
    source = next((split for split in ("train", UNSPLIT) if split in splits), None)
    is_seeded = source is None or splits == {source}

    def is_judged(file: str) -> bool:
        if source and catalogue.split_of[file] != source:
            return True
        return is_seeded and _draw(file, b"judged") < JUDGED_SHARE

    seen = [file for file in files if not is_judged(file)]
    return Parts(
        [file for file in seen if _draw(file, b"inner") >= INNER_SHARE],
        [file for file in seen if _draw(file, b"inner") < INNER_SHARE],
        [file for file in files if is_judged(file)],
        is_seeded,
    )


def _draw(file: str, purpose: bytes) -> float:
    name = "/".join(file.split("/")[-2:]).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(name, digest_size=4, person=purpose).digest()) / 2**32
