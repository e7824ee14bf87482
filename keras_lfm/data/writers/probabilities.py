"""A column of probabilities that is spelled out all at once, since `str` is slow on floats."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DECIMALS = 6


class Probabilities(Sequence[float | None]):
    """Numbers from 0 to 1, rounded so that every format has the same. NaN is an empty cell."""

    def __init__(self, values: NDArray[np.floating]) -> None:
        self.values = values.astype(np.float64).round(_DECIMALS)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[float | None]:
        return (None if value != value else value for value in self.values.tolist())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Probabilities(self.values[index])
        return None if np.isnan(self.values[index]) else float(self.values[index])

    def spelled(self, empty: str) -> list[str]:
        """Each as in 0.250000."""
        is_empty = np.isnan(self.values)
        rest = np.rint(np.where(is_empty, 0, self.values) * 10**_DECIMALS).astype(np.uint32)
        characters = np.full((len(self), _DECIMALS + 2), ord("."), np.uint32)
        for place in (*range(_DECIMALS + 1, 1, -1), 0):
            rest, digit = np.divmod(rest, 10)
            characters[:, place] = digit + ord("0")
        numbers = characters.view(f"U{_DECIMALS + 2}")[:, 0]
        numbers[is_empty] = empty
        return numbers.tolist()
