"""Can the model's maps be trusted?"""

from fieldmarks.ui import text
from fieldmarks.ui.context import current_study
from fieldmarks.ui.views.classes import VERDICT_TONES
from fieldmarks.ui.waiting import need
from fieldmarks.workflow.checking import check_study

study = current_study()
text.heading("Model check", level=1)
text.hint(
    f"{study.record.title} · Relevance maps can look plausible and be wrong. These tests say "
    "whether this model's hold up."
)
check = need(check_study, study)
text.callout(text.bold(check.headline), tone=VERDICT_TONES[check.verdict])
text.table(
    ["Test", "Result", "What was found"],
    (
        (text.bold(found.name), text.tag(found.status, VERDICT_TONES[found.status]), found.text)
        for found in check.findings
    ),
)
