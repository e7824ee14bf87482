"""What a user can tell the readers, where a guess would be unsafe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keras_lfm.errors import SettingsError
from keras_lfm.files.options import FileOptions
from keras_lfm.files.table import cell_text


@dataclass(frozen=True, kw_only=True)
class ReadOptions(FileOptions):
    """The arguments of `read_examples` and `read_reviews`, which describe them. Each is a flag."""

    text_column: str | Sequence[str] | None = None
    pros: str | Sequence[str] | None = None
    cons: str | Sequence[str] | None = None
    as_written: bool = False
    labels: Mapping[Any, str] | str | None = None
    aspects: Sequence[str] | str | None = None
    aspect_column: str | None = None
    polarity_column: str | None = None
    opinions_column: str | None = None
    partly_labelled: Sequence[str] | str | None = None
    rename: Mapping[str, str | None] | str | None = None

    def text_columns(self) -> list[str]:
        """Every column that is named as holding texts."""
        return [*each_of(self.text_column), *each_of(self.pros), *each_of(self.cons)]

    def label_columns(self) -> list[str]:
        """Every column that is named as holding labels."""
        others = self.opinions_column, self.aspect_column, self.polarity_column
        return [*split_names(self.aspects), *filter(None, others)]

    def paths(self) -> list[str]:
        """Every column that is named. Each may be a dotted path to a nested field."""
        return [*self.text_columns(), *self.label_columns()]


def each_of(option: Any) -> list[Any]:
    """The values of an option that may be left out, given once or repeated."""
    return [] if option is None else list(option) if isinstance(option, list | tuple) else [option]


def split_names(option: Sequence[str] | str | None) -> list[str]:
    """The names in an option that is a list, or a string with commas."""
    parts = option.split(",") if isinstance(option, str) else () if option is None else option
    return [str(part).strip() for part in parts]


def split_pairs(option: Any, flag: str, example: str) -> list[tuple[str, str]]:
    """The pairs in an option that is a mapping, or a string such as "a=b,c=d"."""
    if option is None or isinstance(option, Mapping):
        return [(cell_text(key), cell_text(value)) for key, value in (option or {}).items()]
    if isinstance(option, str):
        parts = [part.rpartition("=") for part in split_names(option) if part]
        if all(equals for _, equals, _ in parts):
            return [(key.strip(), value.strip()) for key, _, value in parts]
    raise SettingsError(f"{flag} takes pairs, as in {flag}={example}. Received: {option!r}")
