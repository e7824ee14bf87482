"""The XML of SemEval 2014, 2015 and 2016 and of MAMS, labelled by sentence or by review."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from keras_lfm.common.classes import CLASSES, UNKNOWN
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.common.messages import logger
from keras_lfm.data.examples import Examples, Opinion
from keras_lfm.data.labels import POLARITIES, check_aspect_names
from keras_lfm.errors import DataError
from keras_lfm.files.options import FileOptions
from keras_lfm.files.source import Source, Text

MAX_DEPTH = 32
"""The format nests six elements deep."""

_MAX_LISTED_FAULTS = 20
_OPINION_TAGS = ("aspectcategory", "opinion")
_POLARITIES = {CLASSES[label]: label for label in POLARITIES} | {"conflict": UNKNOWN, "": UNKNOWN}
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.-]{1,40})["']""")


class _Record(NamedTuple):
    """A sentence, or a review where whole reviews are labelled."""

    place: str
    element: Element
    text: str


def read_semeval(source: Source, encoding: str | None = None) -> Examples:
    """Read the labelled sentences or reviews of a file.

    Those with no opinion and repeated ones are kept; only those marked `OutOfScope` are left out.
    An aspect marked `conflict`, or given two polarities or none, is unknown.
    """
    records, name = _read_records(source, encoding), source.name
    in_scope = [r for r in records if r.element.get("outofscope", "").casefold() != "true"]
    faults: list[str] = []
    opinions = [list(_opinions(record, faults)) for record in in_scope]
    _raise_faults(faults, name)
    if not any(opinions):
        raise DataError(
            f"{name} holds no aspect categories. Label its sentences with elements such as "
            '<Opinion category="food" polarity="positive"/> or <aspectCategory .../>; '
            "<aspectTerm> elements alone name no category."
        )
    if left_out := len(records) - len(in_scope):
        logger.info("%s: left out %d of %d texts, marked OutOfScope.", name, left_out, len(records))
    if bare := sum(not e.get("polarity") for r in in_scope for e in _opinion_elements(r.element)):
        logger.info("%s: opinions with no polarity are read as unknown. Found %d.", name, bare)
    examples = Examples.from_opinions([record.text for record in in_scope], opinions)
    check_aspect_names(examples.aspects, name)
    return replace(examples, places=[record.place for record in in_scope])


def read_semeval_texts(source: Source, encoding: str | None = None) -> list[str]:
    """Read every sentence or review of a file, whatever its labels."""
    return [record.text for record in _read_records(source, encoding)]


def _read_records(source: Source, encoding: str | None) -> list[_Record]:
    content, name = source.whole(), source.name
    # Editors save a file as UTF-8 and leave its declaration, so that counts only if they did not.
    declared = _DECLARED_ENCODING.match(content)
    if declared and "\ufffd" in content.decode(errors="replace"):
        encoding = encoding or declared[1].decode()
    root = _parse(Text(source, FileOptions(encoding=encoding)).whole(), name)
    by_review = any(
        review.find("opinions") is not None or _sentences(review) == [review]
        for review in root.iter("review")
        if review.find(".//text") is not None
    )
    tag = "review" if by_review else "sentence"
    faults: list[str] = []
    records = []
    for number, element in enumerate(root.iter(tag), 1):
        place = _place(element, number)
        records.append(_Record(place, element, _text(element, place, faults)))
    if not records:
        raise DataError(
            f"{name} holds no <sentence> elements. XML must be laid out as SemEval's is; "
            "save other data as a table, such as CSV."
        )
    _raise_faults(faults, name)
    if _count_contents(root) != sum(_count_contents(record.element) for record in records):
        raise DataError(f"{name} has a text or an opinion outside any <{tag}>. Move it into one.")
    return records


def _text(element: Element, place: str, faults: list[str]) -> str:
    sentences = _sentences(element)
    text = " ".join("".join(part.itertext()).strip() for part in element.iter("text"))
    if element.find(f".//{element.tag}") is not None:
        faults.append(f"{place} holds another <{element.tag}>. Close each before the next.")
    elif any(len(sentence.findall("text")) != 1 for sentence in sentences):
        faults.append(f"{place} needs exactly one <text> in each <{sentences[0].tag}>.")
    elif len(text) > MAX_TEXT_CHARACTERS:
        faults.append(
            f"{place} has {len(text):,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}. "
            "Split it."
        )
    return text


def _sentences(element: Element) -> list[Element]:
    """A review that is not cut into sentences holds its text itself."""
    return list(element.iter("sentence")) or [element]


def _opinions(record: _Record, faults: list[str]) -> Iterator[Opinion]:
    for element in _opinion_elements(record.element):
        category, polarity = element.get("category"), element.get("polarity", "")
        if not category:
            faults.append(f'{record.place} has an opinion with no category. Add category="...".')
        elif polarity.casefold() not in _POLARITIES:
            faults.append(
                f"{record.place} has the polarity {polarity[:40]!r}. "
                "Use positive, negative, neutral or conflict."
            )
        else:
            yield category, _POLARITIES[polarity.casefold()]


def _opinion_elements(element: Element) -> Iterator[Element]:
    return (child for child in element.iter() if child.tag in _OPINION_TAGS)


def _count_contents(element: Element) -> int:
    return sum(child.tag in ("text", *_OPINION_TAGS) for child in element.iter())


def _place(element: Element, number: int) -> str:
    identifier = element.get("id") or element.get("rid")
    return f"{element.tag} {number}" + (f" (id {identifier[:60]!r})" if identifier else "")


def _raise_faults(faults: list[str], name: str) -> None:
    if faults:
        lines = [f"{name} cannot be read:", *faults[:_MAX_LISTED_FAULTS]]
        if len(faults) > _MAX_LISTED_FAULTS:
            lines.append(f"... and {len(faults) - _MAX_LISTED_FAULTS} more.")
        raise DataError("\n  ".join(lines))


def _parse(document: str, name: str) -> Element:
    """Give the root of a tree whose names are in lower case and free of namespaces."""
    # XML allows no blank before its declaration, so move the declaration before the blanks.
    document = re.sub(r"\A(\s+)(<\?xml[^>]*>)", r"\2\1", document)
    place, depth, sentences = "before its first sentence", 0, 0
    try:
        for event, element in iterparse(io.StringIO(document), ("start", "end"), forbid_dtd=True):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise DataError(
                    f"{name} nests elements more than {MAX_DEPTH} deep, {place}. "
                    "Check that each is closed."
                )
            if event == "start":
                element.tag = _plain(element.tag)
                element.attrib = {_plain(key): value.strip() for key, value in element.items()}
                if element.tag == "sentence":
                    place = f"in or after {_place(element, sentences := sentences + 1)}"
    except DefusedXmlException:
        raise DataError(
            f"{name} has a <!DOCTYPE>, and entities are never expanded. Remove it, and write the "
            "characters themselves."
        ) from None
    except (ParseError, UnicodeError) as error:
        raise DataError(
            f"{name} is damaged {place}: {error}. Check that the file is complete, and "
            "that & and < in a text are written &amp; and &lt;."
        ) from None
    return element  # The root is the last to end.


def _plain(name: str) -> str:
    return name.rpartition("}")[2].lower()
