"""Find the columns that people wrote in, and whether each asks for praise or for faults."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from keras_lfm.common.messages import quote
from keras_lfm.data import names
from keras_lfm.data.options import ReadOptions, each_of
from keras_lfm.data.texts import find_text_column, is_reply_name
from keras_lfm.errors import SettingsError
from keras_lfm.files.table import Table, match_key

Leaning = Literal["plain", "pros", "cons"]

# The patterns read a header as `names.name_words` spells it, so "didn't" is "didn t".
_PADDING = r"(?:review|comment|feedback|text|point|thing|area|idea|suggest\w+|for|of|q?\d+)s?"


def _header(words: str, phrases: str = "(?!)") -> re.Pattern[str]:
    """Match one of `words` with nothing but padding around it, or one of `phrases` anywhere."""
    return re.compile(rf"^(?:{_PADDING} )*(?:{words})(?: {_PADDING})*$|\b(?:{phrases})\b")


_PROS = _header(
    "pros?|positives?|like[sd]?|advantages?|strengths?|praise|vorteile|avantages|ventajas",
    r"(?:what|things?|anything)\b.*\b(?:(?:did|do) you|(?<!would )(?<!n t )you) (?:\w+ly |most )?"
    r"(?:like|enjoy|love)d?(?! to\b| (?:the )?least)|liked? (?:the )?(?:most|best)"
    r"|what\b.* (?:went|works|worked|do|did|doing) well|what (?:was|is) good|best (?:part|thing)",
)
_CONS = _header(
    "cons?|negatives?|improvements?|disadvantages?|weakness(?:es)?|complaints?"
    "|nachteile|inconvenients|desventajas",
    r"dislike[sd]?|improve|be improved|(?:for|what|any) improvements?|needs? improv\w+"
    r"|(?:do|done|be|been|make \w+) (?:better|differently)|(?:not|\w+n t)(?: you)? (?:like|enjoy)"
    r"|liked? (?:the )?least|least liked?|went wrong|what (?:was|is) bad|worst (?:part|thing)",
)
_TITLE = _header("title|headline|heading|subject|summary|titel|titre|titulo")
_CLOSED_ANSWERS = frozenset({"", "yes", "no", "y", "n", "true", "false", "maybe", "na", "n/a"})


class Question(NamedTuple):
    """A column of answers."""

    column: int
    leaning: Leaning = "plain"


def find_questions(
    sample: Table, options: ReadOptions, taken: Collection[str] = ()
) -> list[Question]:
    """The columns that the user named, or else those not `taken` that hold what people wrote."""

    def by_header(column: int) -> Question:
        return Question(
            column, "plain" if options.as_written else _leaning(_wording(sample, column))
        )

    named = [by_header(sample.find(name)) for name in each_of(options.text_column)]
    pros, cons = ([*map(sample.find, each_of(side))] for side in (options.pros, options.cons))
    if both := set(pros) & set(cons):
        raise SettingsError(f"Column {quote(sample.title(min(both)))} is both --pros and --cons.")
    named += [Question(i, "pros") for i in pros] + [Question(i, "cons") for i in cons]
    if named:
        return list({question.column: question for question in named}.values())
    keys = set(map(match_key, taken))
    used = [i for i, name in enumerate(sample.header) if {match_key(name), str(i + 1)} & keys]
    if options.as_written:
        return [Question(find_text_column(sample, None, used))]

    free = [
        i
        for i, name in enumerate(sample.header)
        if i not in used and not is_reply_name(name) and not names.is_prediction_name(name)
    ]
    found = [q for q in map(by_header, free) if q.leaning != "plain" and _is_open(sample, q.column)]
    if found:
        others = set(free) - {question.column for question in found}
        found += [Question(i) for i in others if _asks_for_an_opinion(sample, i)]
    else:
        found = [Question(find_text_column(sample, None, used))]
    bodies = [question.column for question in found]
    titles = [Question(i) for i in free if i not in bodies and _is_title(sample, i, bodies)]
    return titles[:1] + sorted(found)


def _wording(sample: Table, column: int) -> str:
    """A column's question. Qualtrics names it "Q2", and words it in the row below."""
    name, caption = sample.header[column], "".join(sample.captions[column : column + 1])
    return caption if "?" in caption or (caption and re.match(r"Q\D{0,2}\d", name)) else name


def _leaning(header: str) -> Leaning:
    words = " ".join(names.name_words(header))
    is_pros, is_cons = bool(_PROS.search(words)), bool(_CONS.search(words))
    if is_pros == is_cons or re.search(r"\blike[sd]? (?:or |and )?dis", words):
        return "plain"
    return "pros" if is_pros else "cons"


def _is_open(sample: Table, column: int) -> bool:
    """Whether a column has words, unlike a count of "likes" or a question of yes or no."""
    values = {cell.strip().lower() for cell in sample.strings(column)} - _CLOSED_ANSWERS
    return 2 * sum(any(map(str.isalpha, value)) for value in values) > len(values)


def _asks_for_an_opinion(sample: Table, column: int) -> bool:
    name = _wording(sample, column)
    cells = [cell for cell in sample.strings(column) if cell.strip()]
    if names.is_text_name(name):
        return _is_open(sample, column)
    sentences = {cell for cell in cells if cell.count(" ") > 2}
    return name.rstrip().endswith("?") and 4 * len(sentences) > len(cells)


def _is_title(sample: Table, column: int, bodies: list[int]) -> bool:
    """Whether a column holds the writers' own titles. A product's or a job's title recurs."""
    if not _TITLE.search(" ".join(names.name_words(sample.header[column]))):
        return False
    rows = zip(sample.strings(column), *map(sample.strings, bodies), strict=True)
    titled = {row for row in rows if row[0]}
    return _is_open(sample, column) and 2 * len({row[0] for row in titled}) > len(titled)
