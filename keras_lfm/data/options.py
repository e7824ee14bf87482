"""What a user can tell the readers, where a guess would be unsafe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_examples`, which describes them. Each is also a flag."""

    text_column: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    labels: Mapping[Any, str] | str | None = None
    aspects: Sequence[str] | str | None = None
    aspect_column: str | None = None
    polarity_column: str | None = None
    opinions_column: str | None = None
