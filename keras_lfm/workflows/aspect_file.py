"""The TOML file of aspects, which `discover` drafts, people edit and `label` reads."""

import json
import os
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keras_lfm.data import names
from keras_lfm.data.examples import LABELLED_BY_COLUMN, match_key
from keras_lfm.data.labels import check_aspect_names
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError
from keras_lfm.files.source import Text, open_source
from keras_lfm.files.writing import replacing
from keras_lfm.messages import quote

MOST_ASPECTS = 250  # OpenAI allows a schema 1,000 enum values, and an aspect takes four.

_FORM = (
    "Write the line [aspects], and below it a line for each aspect with straight quotes, as in: "
    '"customer service" = "help from staff, by any channel"'
)
_INVITATION = """\
A draft: edit it. Delete the aspects that you would not act on, merge those that are one, rename \
them, and add what is missing. Whoever labels the texts sees only the names and the descriptions, \
so say in each description what belongs to the aspect. Then run `keras-lfm label` on this file."""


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


def read_aspects(source: str | os.PathLike[str] | Mapping[str, str]) -> dict[str, str]:
    """Return each aspect's name and description, from a file or a mapping, once checked."""
    if isinstance(source, Mapping):
        return _checked(source, "The mapping")
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"aspects must be a file, or map names to descriptions. Received: {source}")
    with open_source(source) as opened:
        text = "".join(Text(opened, ReadOptions()).lines())
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise DataError(f"{source} is not a TOML file of aspects: {error}. {_FORM}") from None
    if stray := document.keys() - {"aspects"}:
        raise DataError(f"{source} has {quote(min(stray))} outside [aspects]. {_FORM}")
    return _checked(document.get("aspects"), os.fspath(source))


def _checked(aspects: object, source: str) -> dict[str, str]:
    if not isinstance(aspects, Mapping) or not aspects:
        raise DataError(f"{source} has no aspects. {_FORM}")
    if len(aspects) > MOST_ASPECTS:
        raise DataError(
            f"{source} has {len(aspects):,} aspects, and the limit is {MOST_ASPECTS}. Merge some."
        )
    taken = {"", "text", LABELLED_BY_COLUMN}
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


def write_draft(drafts: Sequence[DraftAspect], target: str) -> None:
    """Write a new file, with each aspect's share and quotes as comments above it."""
    lines = [*(f"# {line}" for line in textwrap.wrap(_INVITATION, 96)), "", "[aspects]"]
    for draft in drafts:
        lines += ["", f"# {draft.share:.1%} of the texts, such as:"]
        lines += [f"#   {one_line(passage)}" for passage in draft.quotes]
        lines.append(f"{_toml_string(draft.name)} = {_toml_string(draft.description)}")
    with replacing(target, overwrite=False) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def one_line(text: str) -> str:
    """Replace line breaks and control characters, which would end a comment or break the file."""
    controls = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *range(0xD800, 0xE000)], " ")
    return " ".join(text.translate(controls).split())


def _toml_string(text: str) -> str:
    # Without control characters, a string is written alike in JSON and TOML.
    return json.dumps(one_line(text), ensure_ascii=False)
