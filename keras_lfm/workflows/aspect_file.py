"""The TOML file of aspects, which `discover` drafts, people edit, and `train` and `label` read."""

import json
import os
import re
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keras_lfm.common.messages import listing, quote
from keras_lfm.data import names
from keras_lfm.data.examples import LABELLED_BY_COLUMN
from keras_lfm.data.label_sheet import CHECKED_COLUMN
from keras_lfm.data.labels import check_aspect_names
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError
from keras_lfm.files.source import Text, open_source
from keras_lfm.files.table import match_key
from keras_lfm.files.writing import replacing

MOST_ASPECTS = 250  # OpenAI allows a schema 1,000 enum values, and an aspect takes four.

Aspects = str | os.PathLike[str] | Mapping[str, str]
"""A file of aspects, or their names and descriptions."""

_GENERAL = "general"
_GENERAL_NAME = re.compile(r"(overall|general)([ _]?(experience|opinion|impression|satisfaction))?")
_GENERAL_DESCRIPTION = re.compile(r"overall\b|[^,;:]*\bas a whole\b")
_FORM = (
    "Write the line [aspects], and below it a line for each aspect with straight quotes, as in: "
    '"customer service" = "help from staff, by any channel"'
)
_INVITATION = """\
A draft: edit it. Delete the aspects that you would not act on, merge those that are one, rename \
them, and add what is missing. A description lists what belongs to the aspect, in the words that \
people use, with commas between them. `keras-lfm analyze`, `train` and `label` read this file."""


@dataclass(frozen=True)
class DraftAspect:
    """A subject that `discover` found.

    Attributes:
        name: A short name.
        description: What belongs to it.
        share: The share of the distinct texts that speak of it, from 0 to 1.
        quotes: Three typical passages.
    """

    name: str
    description: str
    share: float
    quotes: tuple[str, ...]


def read_aspects(source: Aspects) -> dict[str, str]:
    """Return each aspect's name and description, from a file or a mapping, once checked."""
    return _read(source)[0]


def read_descriptions(source: Aspects) -> tuple[dict[str, str], str | None]:
    """Return the aspects to learn from, and the one for the thing as a whole, if there is one."""
    aspects, general = _read(source)
    if blank := [name for name, text in aspects.items() if not any(map(str.isalnum, text))]:
        raise DataError(
            f"The description of {listing(blank)} is empty. List what belongs to the aspect, as "
            'in: delivery = "delivery, couriers, parcels, tracking"'
        )
    named = [name for name in aspects if _GENERAL_NAME.fullmatch(name.lower())]
    evident = named or [
        k for k, text in aspects.items() if _GENERAL_DESCRIPTION.match(text.lower())
    ]
    if not general and len(evident) > 1:
        raise DataError(
            f"Each of {listing(evident)} reads like the aspect for the thing as a whole. Reword "
            f"them, or say which one it is in a line such as: general = {_toml_string(evident[0])}"
        )
    return aspects, general or next(iter(evident), None)


def _read(source: Aspects) -> tuple[dict[str, str], str | None]:
    """Return the aspects, and the one that is marked as general."""
    if isinstance(source, Mapping):
        return _marked(source, None, "The mapping")
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"aspects must be a file, or map names to descriptions. Received: {source}")
    with open_source(source) as opened:
        text = "".join(Text(opened, ReadOptions()).lines())
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise DataError(f"{source} is not a TOML file of aspects: {error}. {_FORM}") from None
    if stray := document.keys() - {"aspects", _GENERAL}:
        raise DataError(f"{source} has {quote(min(stray))} outside [aspects]. {_FORM}")
    return _marked(document.get("aspects"), document.get(_GENERAL), os.fspath(source))


def _marked(entries: object, mark: object, source: str) -> tuple[dict[str, str], str | None]:
    aspects = _checked(entries, source)
    spellings = {match_key(name): name for name in aspects}
    # In a mapping, or typed at the end of a file, the mark stands among the aspects.
    if mark is None and match_key(aspects.get(_GENERAL, "")) in spellings.keys() - {_GENERAL}:
        mark = aspects.pop(_GENERAL)
    general = spellings.get(match_key(str(mark)))
    if mark is not None and general is None:
        raise DataError(
            f"{source} marks {quote(str(mark))} as general, but its aspects are "
            f"{listing(aspects)}. Name one of them, or delete that line."
        )
    return aspects, None if mark is None else general


def _checked(aspects: object, source: str) -> dict[str, str]:
    if not isinstance(aspects, Mapping) or not aspects:
        raise DataError(f"{source} has no aspects. {_FORM}")
    if len(aspects) > MOST_ASPECTS:
        raise DataError(
            f"{source} has {len(aspects):,} aspects, and the limit is {MOST_ASPECTS}. Merge some."
        )
    taken = {"", "text", LABELLED_BY_COLUMN, CHECKED_COLUMN}
    for name, description in aspects.items():
        if not isinstance(name, str) or not isinstance(description, str):
            raise DataError(f"{source} gives {quote(str(name))} no text as description. {_FORM}")
        if (
            match_key(name) in taken
            or names.is_overall_name(name)
            or names.is_prediction_name(name)
        ):
            raise DataError(
                f"{source} has an aspect {quote(name)}. That name is blank, is used twice, or has "
                "another meaning in a sheet of labels. Rename it."
            )
        taken.add(match_key(name))
    check_aspect_names(map(one_line, aspects), source)
    return {one_line(name): one_line(description) for name, description in aspects.items()}


def write_draft(drafts: Sequence[DraftAspect], target: str, *, overwrite: bool = False) -> None:
    """Write the file, with each aspect's share and quotes as comments above it."""
    lines = [*(f"# {line}" for line in textwrap.wrap(_INVITATION, 96)), "", "[aspects]"]
    for draft in drafts:
        lines += ["", f"# {draft.share:.1%} of the texts, such as:"]
        lines += [f"#   {one_line(passage)}" for passage in draft.quotes]
        lines.append(f"{_toml_string(draft.name)} = {_toml_string(draft.description)}")
    with replacing(target, overwrite=overwrite) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def one_line(text: str) -> str:
    """Replace line breaks and control characters, which would end a comment or break the file."""
    controls = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *range(0xD800, 0xE000)], " ")
    return " ".join(text.translate(controls).split())


def _toml_string(text: str) -> str:
    # Without control characters, a string is written alike in JSON and TOML.
    return json.dumps(one_line(text), ensure_ascii=False)
