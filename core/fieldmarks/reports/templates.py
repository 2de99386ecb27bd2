"""The reports' templates, in which every value is text."""

import jinja2

from fieldmarks.statistics import percent

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("fieldmarks.reports", ""), autoescape=True)
_TEMPLATES.filters["percent"] = percent


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values)
