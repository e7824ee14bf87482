"""Read a column of groups, in which a cell may hold several tags."""

import ast
import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from keras_lfm.common.messages import listing, quote
from keras_lfm.data.names import tidy_name
from keras_lfm.errors import DataError
from keras_lfm.files.table import Table, cell_text, match_key

BLANK_GROUP = "(blank)"
MAX_GROUPS = 1_000

_SEMICOLON = re.compile(r"(?<!&amp);")


def read_groups(table: Table, column: int) -> list[tuple[str, ...]]:
    """Each row's groups, named as they are first spelled."""
    cells = table.strings(column)
    tags = {cell: _listed(cell) for cell in dict.fromkeys(cells)}
    for mark in ",|":
        if _parts_tags({tag for own in tags.values() for tag in own}, mark):
            tags = {cell: [p for tag in own for p in tag.split(mark)] for cell, own in tags.items()}
    spellings: dict[str, str] = {}
    groups = {}
    for cell, own in tags.items():
        named = [name for name in map(tidy_name, own) if name] or [BLANK_GROUP]
        groups[cell] = tuple(dict.fromkeys(spellings.setdefault(_key(n), n) for n in named))
    if len(spellings) > MAX_GROUPS:
        raise DataError(
            f"Column {quote(table.title(column))} of {table.name} has {len(spellings):,} values "
            f"({listing(spellings.values(), 3)}), and the limit is {MAX_GROUPS:,}. Give --by a "
            "column of categories, such as a site or a product."
        )
    return [groups[cell] for cell in cells]


def _listed(cell: str) -> list[str]:
    """The items of a list, as JSON or Python writes it or with semicolons between them."""
    if cell.startswith("["):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return [cell_text(item) for item in ast.literal_eval(cell)]
    return _SEMICOLON.split(cell)


def _parts_tags(names: Collection[str], mark: str) -> bool:
    """Whether a mark stands between tags, which recur and change places, as "Texas" does not."""
    split = {tuple(_key(part) for part in name.split(mark)) for name in names}
    several = [parts for parts in split if len(set(parts)) > 1]
    later = {part for parts in several for part in parts[1:]}
    joined = later | {parts[0] for parts in several}
    uses = Counter(part for parts in split for part in set(parts))
    moves = 2 * len(later & {parts[0] for parts in split}) > len(later)
    return moves and 2 * sum(uses[part] > 1 for part in joined) > len(joined)


def _key(name: str) -> str:
    """Ignore case, spacing, width and a last full stop, but not signs: A+ is not A-."""
    return match_key(unicodedata.normalize("NFKC", name)).removesuffix(".")
