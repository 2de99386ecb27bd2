"""A study's classes."""

from fieldmarks.ui.context import current_study
from fieldmarks.ui.views import classes

study = current_study()
classes.study_heading(study)
classes.background_work(study)
classes.class_gallery(study)
