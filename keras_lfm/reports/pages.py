"""Filling the pages' templates, so that users' text stays text and a page needs no other file."""

import base64
import functools
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from keras_lfm.common.classes import CLASSES
from keras_lfm.common.messages import counted
from keras_lfm.files.writing import replacing
from keras_lfm.metrics.intervals import percent
from keras_lfm.scoring.explanations import Phrase
from keras_lfm.version import __version__

if TYPE_CHECKING:
    import jinja2

_LONGEST_EXCERPT = 600
_COMPACT_JSON: dict[str, Any] = {"ensure_ascii": False, "separators": (",", ":")}
_SENTENCE_END = re.compile(r"[.!?]\s+|[\n。！？]|(?<=[a-z])[.!?](?=[A-Z])")
_AFTER_A_JOINT = re.compile(r"(?<=[#_/])(?=\w)")


def render(template: str, **values: Any) -> str:
    """Fill one of the files in `templates`."""
    return _environment().get_template(template).render(values)


def save_page(page: str, path: str | os.PathLike[str]) -> None:
    with replacing(os.fspath(path)) as file:
        # A file's name, or a text from Python, can hold half a character.
        file.write(page.encode(errors="replace"))


def bytes_in_page(value: Any) -> int:
    """Measure `value` as the templates' `tojson` writes it."""
    from jinja2.utils import htmlsafe_json_dumps

    return len(htmlsafe_json_dumps(value, **_COMPACT_JSON).encode(errors="replace"))


def share(value: float) -> str:
    """Write a share for a sentence, such as "1.5%" or "76%"."""
    return f"{value:.1%}" if 0 < value < 0.0995 or 0.995 <= value < 1 else f"{value:.0%}"


def excerpt(
    text: str, phrases: Sequence[Phrase], longest: int = _LONGEST_EXCERPT
) -> Iterator[tuple[str, bool]]:
    """Cut a text into pieces, each with whether it is evidence, for a template to escape and mark.

    Of a long text, only the part around its heaviest phrase is kept: whole sentences, if they fit.
    """
    start, end = (phrases[0].start, phrases[0].end) if phrases else (0, 0)
    position = max(0, min(start, (start + end - longest) // 2, len(text) - longest))
    stop = min(position + longest, len(text))
    if position and (before := _SENTENCE_END.search(text, position, start + 1)):
        position = min(before.end(), start)
    elif position:
        position = text.find(" ", position, start) + 1 or position
        yield "…", False
    ends = [each.start() + 1 for each in _SENTENCE_END.finditer(text, max(end - 1, 0), stop)]
    is_cut = stop < len(text) and not ends
    if stop < len(text):
        stop = ends[-1] if ends else max(text.rfind(" ", end, stop), 0) or stop
    for phrase in sorted(phrases, key=lambda phrase: phrase.start):
        start, end = max(phrase.start, position), min(phrase.end, stop)
        if start < end:
            yield text[position:start], False
            yield text[start:end], True
            position = end
    yield text[position:stop] + ("…" if is_cut else ""), False


def _name(name: str) -> str:
    """Set a user's name in its own direction, and let "LAPTOP#PRICE" wrap only at its joint."""
    from markupsafe import Markup

    return Markup("<bdi>{}</bdi>").format(Markup("<wbr>").join(_AFTER_A_JOINT.split(name)))


def _digest(script: str) -> str:
    """Give the hash by which a page's security policy allows this script and no other."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_lfm.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = _COMPACT_JSON
    environment.filters.update(
        counted=counted,
        digest=_digest,
        interval=lambda estimate: f"{percent(estimate.low)}–{percent(estimate.high)}",
        name=_name,
        number="{:,}".format,
        percent=percent,
        share=share,
    )
    environment.globals.update(classes=CLASSES, excerpt=excerpt, version=__version__)
    return environment
