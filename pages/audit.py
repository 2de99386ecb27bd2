"""What is wrong with the model?"""

from fieldmarks.ui.context import current_study
from fieldmarks.ui.views.audit import audit_page

audit_page(current_study())
