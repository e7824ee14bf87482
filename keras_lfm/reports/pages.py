"""Filling a template, with everything escaped."""

from typing import Any

import jinja2

from keras_lfm.reports.excerpts import excerpt
from keras_lfm.reports.percentages import interval, percent
from keras_lfm.version import __version__

LEADING_ASPECTS = 12
"""Any further aspects are folded away."""


def render(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_lfm.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, interval=interval, number="{:,}".format)
    environment.globals.update(
        excerpt=excerpt, leading_aspects=LEADING_ASPECTS, version=__version__
    )
    page = environment.get_template(template).render(values)
    # A file's name, or a text from Python, can hold half a character.
    return page.encode(errors="replace")
