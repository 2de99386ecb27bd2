"""The public data sets, kept among the user's data."""

from pathlib import Path

from fieldmarks.images import DATASETS, download_dataset
from fieldmarks.paths import home_folder
from fieldmarks.tasks.session import Progress, Session


def downloaded(session: Session, name: str) -> Path:
    folder = home_folder() / "datasets" / name
    if not any(folder.glob("[!.]*")):
        session.require_computing()

    def report(done: int, total: int) -> None:
        session.report(Progress(f"Downloading {DATASETS[name].title} (MB)", done // 10**6, total // 10**6))

    return download_dataset(DATASETS[name], folder, progress=report)
