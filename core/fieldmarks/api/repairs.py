"""Two models side by side, of which the later may be a repair."""

from pathlib import Path
from typing import Any

from fieldmarks.analyses.audit.review import full_review
from fieldmarks.analyses.audit.running import model_audit
from fieldmarks.analyses.repair.checkpoints import write_checkpoint
from fieldmarks.analyses.repair.proof import Proof, prove
from fieldmarks.api.current import current
from fieldmarks.audit.findings import Finding
from fieldmarks.reports.proof import conclusion, describe_proof, new_problems, render_proof
from fieldmarks.storage.files import write_atomically
from fieldmarks.study.study import Study


class Comparison:
    """`study` is the earlier model's, and `later` the other's."""

    def __init__(self, study: Study, later: Study) -> None:
        self.study, self.later = study, later
        study.relatives[later.id] = later
        self.proof: Proof = prove(study, later.id)

    def __repr__(self) -> str:
        return f"<Comparison: {conclusion(self.proof, self.later, self._moved()).headline}>"

    @property
    def is_fix(self) -> bool:
        """Whether each cue that was to go is gone, at no cost in accuracy or in a known new shortcut."""
        return conclusion(self.proof, self.later, self._moved()).is_fix

    @current
    def new_problems(self) -> list[Finding]:
        """Audits the later model, and gives the problems that the earlier one didn't have."""
        return new_problems(full_review(self.study), full_review(self.later), self.proof)

    def as_dict(self) -> dict[str, Any]:
        return describe_proof(self.proof, self.later, self._moved())

    def save(self, path: str | Path) -> None:
        """Write the repaired checkpoint. It never replaces a file that is there."""
        write_checkpoint(self.later, Path(path))

    @current
    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML file. It audits the later model."""
        page = render_proof(self.study, self.later, self.proof, self.new_problems())
        write_atomically(Path(path), page.encode())

    def _moved(self) -> list[Finding] | None:
        return self.new_problems() if model_audit.stored(self.later) else None
