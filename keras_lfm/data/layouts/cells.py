"""The opinions, or the list of names, in one cell: as JSON, as Python prints them, or as typed."""

import ast
import functools
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from keras_lfm.common.classes import NIL
from keras_lfm.common.messages import quote
from keras_lfm.data import names
from keras_lfm.data.labels import (
    GRADES,
    POLARITIES,
    UNKNOWN_CELL,
    LabelMap,
    is_polarity_word,
    likely_meaning,
)
from keras_lfm.files.table import cell_text

Pair = tuple[str, str]
"""An aspect's name and its label word."""

TAG_KEYS = ("labels", "choices", "taxonomy", "hypertextlabels", "paragraphlabels", "label")
"""The fields in which labelling tools put the names that were given to a text or a region."""

_OPINION = r"""
    (?:\d{1,2}[.)]\ |[\W_])*+                                   # brackets and bullets
    (?: (?:(positive|negative|neutral) \s*[:=]\s*)? (%(name)s)
        (?(1)                                                   # positive: food
          | (?: [-\s#,|/_.(\[>:='"]{1,6}? (%(words)s)           # food#positive
              | ['"]?\ ?[:=#,.(]['"\s]{0,3} ([+-]?\d+)          # food: -1
              | \ ?([+-])                                       # food+
              | ['"]?\ ?[:=] (%(name)s|\ %(name)s)))            # food: an unknown word
        (?=['"]?(?:\s*?(?:[;,|)\]}\n#/.]|(?<!-)>|$) | \s++[^\s;,|]{1,100}[:=#]))
      | ([^\W_]+(?:&[^\W_]+)*) (?=\s*(?:[;}\n]|$)))             # {OTHERS}
"""
_NAME = r"""[^\W_][^;,|:=\n()\[\]{}<>"]{0,100}?"""
_WORD_CHARACTER = re.compile(r"[^\W_]")
_TUPLE = re.compile(r'\(((?:"[^"]{0,500}"|[^()"])*+)\)')
_FIELD = re.compile(r'(?:"[^"]{0,500}"|[^,])+')
# (aspect, polarity) positions to try in a tuple of each length. Triples are (target, category,
# polarity) or (category, polarity, target); quadruples have an opinion too.
_POSITIONS = {2: [(0, 1), (1, 0)], 3: [(1, 2), (0, 1)], 4: [(1, 2), (1, 3)]}
_OFFSET = re.compile(r"-1|\d+")
_RANGE = re.compile(r"(-1|\d+)[,:-](-1|\d+)")
_QUOTES = " \t\r\n'\"‘’“”"
_TO_ASCII = str.maketrans("（）［］｛｝【】「」《》«»，；：＃、→–—", "()[]{}[][]<><>,;:#,>--")
# NumPy prints arrays without commas, and Python would join the strings in them.
_ARRAY_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\]})])(\s+(?=['"{\[(]))?""")
_DEEPEST = 16
_TOO_DEEP = "its brackets are nested too deeply"


class UnreadableCellError(ValueError):
    """What is wrong with a cell, and its `position` among the row's cells of labels."""

    def __init__(self, problem: str, position: int = -1) -> None:
        super().__init__(problem)
        self.position = position


class Entry(NamedTuple):
    """One place in a list: a name, or the names given to one region and its offsets."""

    names: list[str]
    span: tuple[str, ...] = ()


def read_pairs(cell: str, labels: LabelMap) -> list[Pair]:
    """Read a cell that lists opinions. An aspect that has no polarity gets `UNKNOWN_CELL`."""
    pairs = list(_pairs(cell, labels, 0))
    if any(aspect.strip().casefold() in ("", "null") for aspect, _ in pairs):
        raise UnreadableCellError("it has terms and no categories, such as food or service")
    return pairs


def read_entries(cell: str) -> list[Entry]:
    """Read a cell that lists only aspects, or only polarities."""
    if (value := _literal(cell := cell.strip())) is None:
        if re.match(r'\[?\s*\{\s*"', cell):
            raise UnreadableCellError(f"this row's {quote(cell)} is not valid JSON")
        cell = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "{}", "()") else cell
        cell = cell.translate(_TO_ASCII).rstrip(",;| ")
        parts = re.split("[;|\n]" if re.search("[;|\n]", cell) else ",", cell) if cell else []
        value = [part.strip(_QUOTES) for part in parts]
    items = [value] if isinstance(value, dict) else value
    return [(isinstance(x, dict) and _tagged(x)) or Entry([cell_text(x)]) for x in items]


def _pairs(value: Any, labels: LabelMap, depth: int) -> Iterator[Pair]:
    if depth > _DEEPEST:
        raise UnreadableCellError(_TOO_DEEP)
    if isinstance(value, dict):
        yield from _from_object(value, labels, depth)
    elif isinstance(value, list | tuple):
        if any(isinstance(item, str) for item in value):
            value = [item for item in value if not _is_nested_span(item)]
        if not any(isinstance(item, dict | list | tuple) for item in value):
            fields = _without_offsets([cell_text(item) for item in value])
            if pair := _from_tuple(fields, labels):
                yield pair
                return
            value = [", ".join(fields)]
        for item in value:
            yield from _pairs(item, labels, depth + 1)
    elif (text := cell_text(value).strip()) != "-" and labels.get(text) != NIL:
        if (nested := _literal(text)) is None:
            nested = _tuples(text := text.translate(_TO_ASCII))
        yield from _scan(text, labels) if nested is None else _pairs(nested, labels, depth + 1)


def _scan(text: str, labels: LabelMap) -> Iterator[Pair]:
    """Match one opinion after the other, so that no word between them is passed over."""
    pattern, position = _opinion_pattern(labels.words), 0
    while rest := _WORD_CHARACTER.search(text, position):
        match = pattern.match(text, position)
        first, aspect, *words, bare = match.groups("") if match else [""] * 3
        # In "food not positive" or "food pos service neg", the words before the label are no name.
        parts = re.split(r"[\W_]+", aspect.casefold())
        is_phrase = parts[-1] in GRADES or any(map(is_polarity_word, parts[1:]))
        is_stray = bare and (labels.may_be(bare) or "," in text[position : rest.start()])
        if not match or is_stray or (is_phrase and ":" not in match[0]):
            problem = f"{quote(text[rest.start() :])} is not an aspect with a known label"
            raise UnreadableCellError(problem)
        word = next(filter(None, [first, *words]), UNKNOWN_CELL)
        yield (aspect or bare).strip(_QUOTES), word.strip(_QUOTES)
        position = match.end()


@functools.lru_cache(maxsize=16)
def _opinion_pattern(words: frozenset[str]) -> re.Pattern[str]:
    escaped = (re.escape(word).replace(r"\ ", "[ _]") for word in sorted(words, reverse=True))
    return re.compile(_OPINION % {"name": _NAME, "words": "|".join(escaped)}, re.I | re.X)


def _from_object(fields: dict[Any, Any], labels: LabelMap, depth: int) -> Iterator[Pair]:
    """Read `{"aspect": "food", "polarity": "positive"}`, `{"food": "positive"}` or a region."""
    aspects = [key for key in fields if names.is_aspect_name(str(key))]
    aspects = [key for key in aspects if names.is_category_name(str(key))] or aspects
    polarity = _polarity_key(fields) or ("value" if aspects and "value" in fields else None)
    if not aspects and polarity in (None, "label") and (entry := _tagged(fields)):
        yield from _pairs(entry.names, labels, depth + 1)
    elif polarity is None or (polarity == "value" and len(fields) > 2):
        for aspect, value in fields.items():
            word = value.get(_polarity_key(value), value) if isinstance(value, dict) else value
            yield from ((cell_text(aspect), each) for each in _as_strings(word))
    else:
        aspects = aspects or [key for key in ("name", "label") if key in fields and key != polarity]
        if len(aspects) > 1:
            raise UnreadableCellError(f"an object needs one field named aspect beside {polarity!r}")
        named = _as_strings(fields[aspects[0]] if aspects else None)
        if len(named) != len(words := _as_strings(fields[polarity])):
            raise UnreadableCellError("the lists of aspects and polarities differ in length")
        yield from zip(named, words, strict=True)


def _polarity_key(fields: dict[Any, Any]) -> Any:
    keys = [key for key in fields if names.is_polarity_name(str(key))]
    return min(keys, key=lambda key: key == "label", default=None)


def _as_strings(value: Any) -> list[str]:
    return [cell_text(item) for item in (value if isinstance(value, list) else [value])]


def _tagged(fields: dict[Any, Any]) -> Entry | None:
    """The entry in an object that a labelling tool wrote for a region, or for a whole text."""
    ends = ("start", "end", "start_offset", "end_offset", "startOffset", "endOffset")
    span = tuple(cell_text(fields[key]) for key in ends if key in fields)
    tags = next((fields[key] for key in TAG_KEYS if key in fields), None)
    if not tags or not (span or fields.keys() <= {"choices", "taxonomy"}):
        return None
    paths = tags if isinstance(tags, list) else [tags]
    return Entry(["#".join(_as_strings(path)) for path in paths], span)


def _from_tuple(fields: Sequence[str], labels: LabelMap) -> Pair | None:
    """The one opinion in two to four fields, if that is what they are."""
    if len(fields) == 4 and labels.may_be(fields[1]):
        return None  # Two pairs in a row.
    for test in (lambda word: labels.get(word) in POLARITIES, labels.may_be, likely_meaning):
        for aspect, polarity in _POSITIONS.get(len(fields), []):
            if test(fields[polarity]):
                return fields[aspect], fields[polarity]
    return None


def _is_nested_span(item: Any) -> bool:
    """Whether an item among a tuple's strings says where the opinion is, as `[4, 8]` does."""
    words = re.findall(r"[^\W_]+", cell_text(item))
    return isinstance(item, dict | list | tuple) and not any(map(is_polarity_word, words))


def _without_offsets(fields: list[str]) -> list[str]:
    """Drop "4:8", and a start with its end. A number that stands alone may be a label's code."""
    fields = [field for field in fields if not _RANGE.fullmatch(field)] or fields
    # The outer ends come first, since a code stands next to its aspect.
    for i in (0, -2, 1, 2, 0, -2):
        pair = fields[i:][:2]
        if len(fields) > 2 and len(pair) == 2 and all(map(_OFFSET.fullmatch, pair)):
            fields = fields[:i] + fields[i:][2:]
    return fields


def _tuples(text: str) -> list[list[str]] | None:
    """The fields of a text that is nothing but tuples without quotes: (soup, food, positive)."""
    if "(" not in text or _WORD_CHARACTER.search(_TUPLE.sub("", text)):
        return None
    return [[f.strip(_QUOTES) for f in _FIELD.findall(each)] for each in _TUPLE.findall(text)]


def _literal(text: str) -> Any:
    """The list, tuple or dict that `text` spells in JSON or Python, or None."""
    if not text.startswith(("[", "{", "(")):
        return None
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise UnreadableCellError(_TOO_DEEP) from None
    except UnreadableCellError:
        raise
    except ValueError:
        text = _ARRAY_ITEM.sub(lambda match: match[1] + ("," if match[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):  # Of stray backslashes.
            tree = ast.parse(text, mode="eval").body
        value = ast.literal_eval(tree)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
    if isinstance(tree, ast.Dict) and len(value) < len(tree.keys):
        raise UnreadableCellError("an object has the same key twice")
    return value if isinstance(value, list | tuple | dict) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise UnreadableCellError("an object has the same key twice")
    return fields
