"""A study's audit, and the user's decisions on it."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fieldmarks.analyses.audit.review import Review, decide, full_review
from fieldmarks.api.current import current
from fieldmarks.audit.findings import Finding, Gap
from fieldmarks.reports.audit import render_audit
from fieldmarks.reports.findings import as_coco, describe_review, headline, photo_rows
from fieldmarks.storage.files import write_atomically
from fieldmarks.study.decisions import Choice
from fieldmarks.study.study import Study
from fieldmarks.tables import write_csv


class ModelAudit:
    """Calls take a finding or its id."""

    def __init__(self, study: Study, review: Review) -> None:
        self.study, self.review = study, review

    def __repr__(self) -> str:
        return f"<ModelAudit: {headline(self.review)}>"

    @property
    def findings(self) -> list[Finding]:
        """The confirmed ones first, then the worst. Dismissed ones are left out."""
        return self.review.findings

    @property
    def problems(self) -> list[Finding]:
        return self.review.problems

    @property
    def not_tested(self) -> list[Gap]:
        return self.review.audit.gaps

    def as_dict(self) -> dict[str, Any]:
        return describe_review(self.study, self.review)

    def confirm(self, finding: Finding | str, *, spared: Collection[str] = ()) -> None:
        """For wrong labels, it agrees to each likely label but those of the `spared` files."""
        self._decide(finding, "confirmed", spared)

    def dismiss(self, finding: Finding | str) -> None:
        self._decide(finding, "dismissed")

    def reopen(self, finding: Finding | str) -> None:
        self._decide(finding, None)

    def write_photos(self, finding: Finding | str, path: str | Path) -> None:
        """The photos that it concerns, with their boxes: as COCO if the path ends in `.json`, or else CSV."""
        found, is_coco = self._found(finding), Path(path).suffix.lower() == ".json"
        content = (
            json.dumps(as_coco(self.study, found)) if is_coco else write_csv(photo_rows(self.study, found))
        )
        write_atomically(Path(path), content.encode())

    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML file."""
        write_atomically(Path(path), render_audit(self.study, self.review).encode())

    def _found(self, finding: Finding | str) -> Finding:
        return self.review.find(finding if isinstance(finding, str) else finding.id)

    @current
    def _decide(self, finding: Finding | str, choice: Choice | None, spared: Collection[str] = ()) -> None:
        decide(self.study, self._found(finding), choice, spared=spared)
        self.review = full_review(self.study)
