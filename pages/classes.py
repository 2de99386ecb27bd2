"""A study's classes."""

from fieldmarks.ui.context import current_study
from fieldmarks.ui.views.classes import class_gallery
from fieldmarks.ui.views.model_check import background_work
from fieldmarks.ui.views.study_heading import study_heading

study = current_study()
study_heading(study)
background_work(study)
class_gallery(study)
