"""Take a cue out of the model, and prove it."""

from fieldmarks.ui.context import current_study
from fieldmarks.ui.views.repair import repair_page

repair_page(current_study())
