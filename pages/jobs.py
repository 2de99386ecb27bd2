"""The work that is running or waiting, and the store."""

from fieldmarks.study.study import saved_studies
from fieldmarks.ui import text
from fieldmarks.ui.context import reader
from fieldmarks.ui.views.job_list import job_list, store_usage

text.heading("Jobs", level=1)
job_list({study.id: study.record.title for study in saved_studies(reader())[0]})
store_usage()
