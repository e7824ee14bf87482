"""What a user can tell the readers, where a guess would be unsafe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keras_lfm.data import names
from keras_lfm.data.labels import is_polarity_word
from keras_lfm.files.table import match_key

_OPINIONS = re.compile(
    r"^-?\d+,-?\d+ \S+ \d "
    r"|\w['\"]?(?:[#:=,] ?| ?\()['\"]?(pos(itive)?|neg(ative)?|neu(tral)?)\b['\"]?([;,|)}\]]|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_examples`, which describes them. Each is also a flag.

    `skip_bad_rows` is set by `predict_file`, and is None where a user cannot ask for it. The
    methods are those of `files.options.ReadHints`.
    """

    text_column: str | Sequence[str] | None = None
    pros: str | Sequence[str] | None = None
    cons: str | Sequence[str] | None = None
    as_written: bool = False
    sheet: str | int | Sequence[str | int] | None = None
    encoding: str | None = None
    labels: Mapping[Any, str] | str | None = None
    aspects: Sequence[str] | str | None = None
    aspect_column: str | None = None
    polarity_column: str | None = None
    opinions_column: str | None = None
    partly_labelled: Sequence[str] | str | None = None
    rename: Mapping[str, str | None] | str | None = None
    header_rows: int | None = None
    skip_bad_rows: bool | None = None

    @property
    def skip_advice(self) -> str:
        advice = " To go on without such rows, add --skip-bad-rows."
        return advice if self.skip_bad_rows is False else ""

    def text_columns(self) -> list[str]:
        """Every column that is named as holding texts."""
        return [*each_of(self.text_column), *each_of(self.pros), *each_of(self.cons)]

    def paths(self) -> list[str | None]:
        aspects = self.aspects.split(",") if isinstance(self.aspects, str) else self.aspects or ()
        columns = [self.aspect_column, self.polarity_column, self.opinions_column]
        return [*self.text_columns(), *columns, *(str(aspect).strip() for aspect in aspects)]

    def names_texts(self, cell: str) -> bool:
        wanted = {match_key(str(name)) for name in self.text_columns() if not str(name).isdigit()}
        return match_key(cell) in wanted or names.is_plain_text_name(cell)

    def may_name_texts(self, cell: str) -> bool:
        return self.names_texts(cell) or names.is_text_name(cell)

    def is_common_name(self, cell: str) -> bool:
        has_letters = any(map(str.isalpha, cell))
        return self.may_name_texts(cell) or (has_letters and names.is_bookkeeping_name(cell))

    def is_label(self, cell: str) -> bool:
        return is_polarity_word(cell)

    def holds_labels(self, cells: Sequence[str]) -> bool:
        return any(cell == "+" or self.is_label(cell) or _OPINIONS.search(cell) for cell in cells)


def each_of(option: Any) -> list[Any]:
    """The values of an option that may be left out, given once or repeated."""
    return [] if option is None else list(option) if isinstance(option, list | tuple) else [option]
