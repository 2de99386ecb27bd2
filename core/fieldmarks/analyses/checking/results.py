"""What the model check says."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "failed", "skipped"]
Verdict = Literal["ok", "warning", "unsupported"]

HEADLINES = {
    "ok": "The maps passed their tests. That says nothing about whether the model itself is sound.",
    "warning": "Something in the set-up or in the maps needs a look before you rely on them.",
    "unsupported": "The maps of this model cannot be trusted.",
}


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    text: str
    value: float | None = None


@dataclass(frozen=True)
class ModelCheck:
    checks: list[Check]

    @property
    def verdict(self) -> Verdict:
        statuses = {check.status for check in self.checks}
        return "unsupported" if "failed" in statuses else "warning" if "warning" in statuses else "ok"

    @property
    def headline(self) -> str:
        skipped = [check.name.lower() for check in self.checks if check.status == "skipped"]
        return HEADLINES[self.verdict] + (f" Not tested: {'; '.join(skipped)}." if skipped else "")

    @property
    def problems(self) -> list[Check]:
        return [check for check in self.checks if check.status in ("warning", "failed")]


def refusal(error: Exception) -> Check:
    return Check("Rules", "failed", str(error))
