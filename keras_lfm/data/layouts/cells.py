"""The opinions or the list of names in one cell, whatever its brackets and separators."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from keras_lfm.classes import NIL
from keras_lfm.data import names
from keras_lfm.data.labels import (
    GRADES,
    POLARITIES,
    LabelMap,
    is_code,
    is_polarity_word,
    likely_meaning,
)
from keras_lfm.files.json_records import is_too_deep, without_repeated_keys
from keras_lfm.files.table import cell_text
from keras_lfm.limits import MAX_NESTING
from keras_lfm.messages import quote

Pair = tuple[str, str]
"""An aspect's name and its label word."""

NO_POLARITY = "?"
"""The label word of an aspect that is named without one."""

TAG_KEYS = ("labels", "choices", "taxonomy", "hypertextlabels", "paragraphlabels", "label")
"""The fields in which labelling tools put the names that were given to a text or a region."""

TAGGED = re.compile(r'^\[\{.*"start".*labels": ?\[|^\[?\{.*"(choices|taxonomy)": ?\[')
"""Finds Label Studio's regions and choices in the JSON of a cell."""

# (aspect, polarity) positions to try in a tuple of each length. Triples are (target, category,
# polarity) or (category, polarity, target); quadruples have an opinion too.
_POSITIONS = {2: [(0, 1), (1, 0)], 3: [(1, 2), (0, 1)], 4: [(1, 2), (1, 3)]}
_QUOTES = " \t\r\n'\"‘’“”"
_GROUP = re.compile(r'[(\[{<]((?:"[^"]{0,500}"|[^()\[\]{}<>"])*+)[)\]}>]')
_ITEM = re.compile(r'(?:"[^"]{0,500}"|[^;|\n])+')
_FIELD = re.compile(r'(?:"[^"]{0,500}"|[^,])+')
_WEAK_SEPARATOR = re.compile(r"[\s#/_>(\[-]|(?<=[^\W\d])\.")
# Doccano's CSV joins a text's labels with "#".
_HASH_AFTER_LABEL = re.compile(r"([\W_](?:pos(?:itive)?|neg(?:ative)?|neu(?:tral)?))#", re.I)
_OFFSET = re.compile(r"-1|\d+")
_RANGE = re.compile(r"(-1|\d+)[,:-](-1|\d+)")
_ANY_SEPARATOR = re.compile(r"[,;:|/.=()\[\]{}<>\r\n]| & ")
_BULLET = re.compile(r"^ *(?:[-*•]|\d{1,2}[.)]) +(?=[^\W\d])", re.MULTILINE)
_TO_ASCII = str.maketrans("（）［］｛｝【】「」《》«»，；：＃、→–—", "()[]{}[][]<><>,;:#,>--")
# NumPy prints arrays without commas, and Python would join the strings in them.
_ARRAY_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\]})])(\s+(?=['"{\[(]))?""")
_LONGEST_PAIR = 300
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"


class UnreadableCellError(ValueError):
    """What is wrong with one cell."""


class NoCategoryError(UnreadableCellError):
    """An opinion names the words that it is about, and no category."""


class Entry(NamedTuple):
    """One place in a list: a name, or the names given to one region and its offsets."""

    names: list[str]
    span: tuple[str, ...] = ()


def read_pairs(cell: Any, labels: LabelMap) -> list[Pair]:
    """The opinions in a string, or in the lists and objects of JSON, Parquet and Python."""
    if is_too_deep(cell):
        raise UnreadableCellError(_TOO_DEEP)
    pairs = [(names.tidy_name(aspect), word) for aspect, word in _pairs(cell, labels)]
    for aspect, word in pairs:
        if aspect.casefold() == "null":
            raise NoCategoryError("an opinion has no category")
        if not aspect:
            raise UnreadableCellError(f"no aspect for the label {quote(word)}")
    return pairs


def read_entries(cell: Any) -> list[Entry]:
    """The entries of a cell that lists only aspects, or only polarities."""
    if not isinstance(cell, list | tuple | dict):
        text = cell_text(cell).strip()
        if not text.startswith(("[", "{", "(")) or (cell := _literal(text)) is None:
            if re.match(r'\[?\s*\{\s*"', text):
                raise UnreadableCellError(f"this row's {quote(text)} is not valid JSON")
            text = text[1:-1] if text[:1] + text[-1:] in ("[]", "{}", "()") else text
            text = text.translate(_TO_ASCII).rstrip(",;| ")
            parts = re.split("[;|\n]" if re.search("[;|\n]", text) else ",", text) if text else []
            cell = [part.strip(_QUOTES) for part in parts]
    items = [cell] if isinstance(cell, dict) else cell
    return [(isinstance(x, dict) and _tagged(x)) or Entry([cell_text(x)]) for x in items]


def _tagged(fields: dict[Any, Any]) -> Entry | None:
    """The entry in an object that a labelling tool wrote for a region, or for a whole text."""
    ends = ("start", "end", "start_offset", "end_offset", "startOffset", "endOffset")
    span = tuple(cell_text(fields[key]) for key in ends if key in fields)
    tags = next((fields[key] for key in TAG_KEYS if key in fields), None)
    if not tags or not (span or fields.keys() <= {"choices", "taxonomy"}):
        return None
    paths = tags if isinstance(tags, list) else [tags]
    joined = ("#".join(map(cell_text, p)) if isinstance(p, list) else cell_text(p) for p in paths)
    return Entry(list(joined), span)


def _pairs(value: Any, labels: LabelMap) -> Iterator[Pair]:
    if isinstance(value, dict):
        yield from _from_object(value, labels)
    elif isinstance(value, list | tuple):
        if any(isinstance(item, str) for item in value):
            value = [item for item in value if not _is_nested_span(item)]
        if not any(isinstance(item, dict | list | tuple) for item in value):
            value = _without_offsets([cell_text(item) for item in value])
            if pair := _from_tuple(value, labels):
                yield pair
                return
            if len(value) > 1 and any(map(_is_bare, value)):
                yield from _from_fields(value, labels)
                return
        for item in value:
            yield from _pairs(item, labels)
    else:
        yield from _from_string(cell_text(value).strip(), labels)


def _is_nested_span(item: Any) -> bool:
    """Whether an item among a tuple's strings says where the opinion is, as `[4, 8]` does."""
    if not isinstance(item, dict | list | tuple):
        return False
    return not any(map(is_polarity_word, re.findall(r"[^\W_]+", cell_text(item))))


def _without_offsets(fields: list[str]) -> list[str]:
    """Drop "4:8", and a start with its end. A number that stands alone may be a label's code."""
    fields = [field for field in fields if not _RANGE.fullmatch(field)] or fields
    # The outer ends come first, since a code stands next to its aspect.
    for i in (0, -2, 1, 2, 0, -2):
        pair = fields[i:][:2]
        if len(fields) > 2 and len(pair) == 2 and all(map(_OFFSET.fullmatch, pair)):
            fields = fields[:i] + fields[i:][2:]
    return fields


def _from_object(fields: dict[Any, Any], labels: LabelMap) -> Iterator[Pair]:
    polarities = [key for key in fields if names.is_polarity_name(str(key))]
    polarities = [key for key in polarities if key != "label"] or polarities
    aspects = [key for key in fields if names.is_aspect_name(str(key))]
    aspects = [key for key in aspects if names.is_category_name(str(key))] or aspects
    if aspects and not polarities and len(fields) == 2 and "value" in fields:
        polarities = ["value"]
    polarity = polarities[0] if polarities else None
    if not aspects and polarity in (None, "label") and (entry := _tagged(fields)):
        yield from _pairs(entry.names, labels)
        return
    if polarity is not None and not aspects:
        aspects = [key for key in ("name", "label") if key in fields and key != polarity]
    if polarity is None:
        for aspect, value in fields.items():
            if isinstance(value, dict):
                value = next((v for k, v in value.items() if names.is_polarity_name(str(k))), value)
            words = value if isinstance(value, list) else [value]
            yield from ((cell_text(aspect), cell_text(word)) for word in words)
    elif "term" in fields and not aspects:
        raise NoCategoryError("an opinion has no category")
    elif len(aspects) != 1:
        raise UnreadableCellError(f"an object needs one field named aspect beside {polarity!r}")
    elif isinstance(aspect := fields[aspects[0]], list):
        words = fields[polarity]
        if not isinstance(words, list) or len(words) != len(aspect):
            raise UnreadableCellError("the lists of aspects and polarities differ in length")
        yield from zip(map(cell_text, aspect), map(cell_text, words), strict=True)
    else:
        yield cell_text(aspect) or "null", cell_text(fields[polarity])


def _from_tuple(fields: Sequence[str], labels: LabelMap) -> Pair | None:
    """The one opinion in two to four fields, if that is what they are."""
    if len(fields) == 4 and _is_label(fields[1], labels):
        return None  # Two pairs in a row.
    positions = _POSITIONS.get(len(fields), [])
    for test in (
        lambda word: labels.get(word) in POLARITIES,
        lambda word: _is_label(word, labels),
        likely_meaning,
    ):
        for aspect, polarity in positions:
            if test(fields[polarity]) and not _split_pair(fields[aspect], labels, codes=False):
                return fields[aspect], fields[polarity]
    return None


def _from_string(text: str, labels: LabelMap) -> Iterator[Pair]:
    if not text or text == "-" or labels.get(text) == NIL:
        return
    if text[0] in "[{(" and (value := _literal(text)) is not None:
        yield from _pairs(value, labels)
        return
    text = _HASH_AFTER_LABEL.sub(r"\1;", _BULLET.sub("", text.translate(_TO_ASCII)))
    try:
        yield from list(_from_groups(text, labels))
    except UnreadableCellError:
        # Where aspects and polarities take turns, it does not matter what separates them.
        parts = [part.strip(_QUOTES) for part in _ANY_SEPARATOR.split(text) if part.strip(_QUOTES)]
        aspects, words = parts[::2], parts[1::2]
        if not words or len(aspects) > len(words) or not all(map(is_polarity_word, words)):
            raise
        if any(_is_label(part, labels) for aspect in aspects for part in aspect.split()):
            raise
        yield from zip(aspects, words, strict=True)


def _from_groups(text: str, labels: LabelMap) -> Iterator[Pair]:
    is_all_groups = not re.search(r"\w", _GROUP.sub("", text))
    for group in (_GROUP.findall(text) if is_all_groups else None) or [text]:
        for item in _ITEM.findall(group):
            fields = [field.strip(_QUOTES) for field in _FIELD.findall(item) if field.strip()]
            fields = _without_offsets(fields)
            if pair := _from_tuple(fields, labels):
                yield pair
            else:
                yield from _from_fields(fields, labels)


def _literal(text: str) -> Any:
    """The list, tuple or dict that `text` spells in JSON or Python, or None."""
    try:
        try:
            value = json.loads(text, object_pairs_hook=without_repeated_keys)
        except json.JSONDecodeError:
            value = _python_literal(text)
    except RecursionError:
        raise UnreadableCellError(_TOO_DEEP) from None
    except ValueError as error:
        raise UnreadableCellError(str(error)) from None
    if is_too_deep(value):
        raise UnreadableCellError(_TOO_DEEP)
    return value if isinstance(value, list | tuple | dict) else None


def _python_literal(text: str) -> Any:
    text = _ARRAY_ITEM.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of stray backslashes.
            tree = ast.parse(text, mode="eval")
        value = ast.literal_eval(tree)
    except (ValueError, TypeError, SyntaxError, MemoryError):
        return None
    if isinstance(tree.body, ast.Dict) and len(value) < len(tree.body.keys):
        raise ValueError("an object has the same key twice")
    return value


def _from_fields(fields: Sequence[str], labels: LabelMap) -> Iterator[Pair]:
    """Fields that are each a whole pair, or that take turns as aspect and label."""
    position = 0
    while position < len(fields):
        field, *following = fields[position : position + 2]
        position += 1
        spaced = [_split_pair(part, labels) for part in field.split()]
        if len(spaced) > 1 and all(spaced):
            yield from filter(None, spaced)
        elif following and _is_label(following[0], labels) and not _split_pair(field, labels):
            yield field, following[0]
            position += 1
        elif pair := _split_pair(field, labels):
            yield pair
        elif len(fields) == 1 and _is_bare(field) and not _is_label(field, labels):
            yield field, NO_POLARITY
        else:
            raise UnreadableCellError(f"{quote(field)} is not an aspect with a known label")


def _split_pair(field: str, labels: LabelMap, *, codes: bool = True) -> Pair | None:
    """Split "food: positive", "FOOD#QUALITY#neg", "food (positive)" or "food+"."""
    if len(field) > _LONGEST_PAIR:
        return None
    if match := re.fullmatch(r"([^:=]+)[:=]>?([^:=]*)", field):
        aspect, word = (part.strip(_QUOTES) for part in match.groups())
        if is_polarity_word(aspect) and not _is_label(word, labels):
            aspect, word = word, aspect
        return (aspect, word) if codes or labels.get(word) is not None else None
    if re.search("[:=]", field):
        return None
    for separator in _WEAK_SEPARATOR.finditer(field, 1):
        aspect = field[: separator.start()].rstrip("-" + _QUOTES)
        word = field[separator.end() :].strip(")]" + _QUOTES)
        if is_code(word) and not (codes and separator[0] in "#(."):
            continue  # "room 1" is a name.
        if word and _is_label(word, labels):
            parts = re.split(r"[\W_]", aspect.casefold())
            is_name = parts[-1] not in GRADES and not any(map(is_polarity_word, parts))
            return (aspect, word) if is_name else None
    if match := re.fullmatch(r"([^+-]*\w)\s*([+-])", field):
        return match[1], match[2]
    return None


def _is_label(word: str, labels: LabelMap) -> bool:
    return labels.get(word) is not None or is_code(word)


def _is_bare(field: str) -> bool:
    """Whether `field` is one word, and so cannot be a pair with a slip in its label."""
    return re.fullmatch(r"[^\W_]+(&[^\W_]+)*", field) is not None
