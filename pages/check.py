"""Can the model's maps be trusted?"""

from fieldmarks.ui import text
from fieldmarks.ui.context import current_study
from fieldmarks.ui.views.model_check import full_check

study = current_study()
text.heading("Model check", level=1)
text.hint(
    f"{study.record.title} · Relevance maps can look plausible and be wrong. These tests say "
    "whether this model's hold up, not whether the model is right."
)
full_check(study)
