"""Pretrained helpers within a study's work."""

from pathlib import Path

from fieldmarks.models.helpers import Helper
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import Progress


def helper_state(study: Study, helper: Helper) -> str:
    return study.remembered(helper.variable, lambda: helper.identity)


def is_at_hand(study: Study, helper: Helper) -> bool:
    """For an exported study: whether it was where the results were computed."""
    return bool(study.remembered(helper.title, lambda: "here" if helper.local_folder() else ""))


def helper_folder(study: Study, helper: Helper) -> Path:
    study.session.require_computing()
    if not (helper.is_off or helper.local_folder()):
        study.session.report(
            Progress(f"Downloading the {helper.title}, {helper.download}", 0, 1, is_news=True)
        )
    folder = helper.fetched()
    study.seen.stamps[helper.title] = "here"
    return folder
