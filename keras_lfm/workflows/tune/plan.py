"""Which settings a search may try and for how long, and whether it has a chief and workers."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from keras_lfm.common import options
from keras_lfm.common.checks import check_choice, check_integer, check_number
from keras_lfm.errors import SettingsError
from keras_lfm.settings import Settings

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

METHODS = ("random", "hyperband", "bayesian")
USUAL_TRIALS = 20
ON_REQUEST: dict[str, tuple[Any, ...]] = {
    "relation": options.RELATIONS,
    "num_blocks": (1, 2, 3),
    "dropout": (0.1, 0.2, 0.3, 0.4, 0.5),
    "learning_rate": (5e-4, 1e-3, 2e-3, 4e-3),
}
MOST_VALUES = 200

_VARIABLES = ("KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID")


@dataclass(frozen=True, kw_only=True)
class SearchSpace:
    """The values that a search tries. Only pairs in which C divides 3 Kn are proposed.

    Attributes:
        num_kernels: Values of Kn.
        num_chunks: Values of C.
        also: Other settings to search: relation, num_blocks, dropout, learning_rate.
    """

    num_kernels: Sequence[int] = (24, 48, 64, 100, 140)
    num_chunks: Sequence[int] = (1, 2, 3, 4, 6, 10, 15, 20)
    also: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("num_kernels", "num_chunks"):
            values = getattr(self, name)
            if not hasattr(values, "__len__") or not 0 < len(values) <= MOST_VALUES:
                raise SettingsError(
                    f"{name} must list 1 to {MOST_VALUES} values to try. Received: {values!r:.60}"
                )
            for value in values:
                check_integer(f"Each of {name}", value)
            object.__setattr__(self, name, tuple(sorted({int(value) for value in values})))
        also = [self.also] if isinstance(self.also, str) else self.also
        for name in also:
            check_choice("A further setting to search", name, ON_REQUEST)
        object.__setattr__(self, "also", tuple(name for name in ON_REQUEST if name in also))

    def chunks_by_kernels(self, base: Settings) -> dict[int, tuple[int, ...]]:
        """Map each Kn to the values of C that go with it. A Kn without any is left out."""
        if base.variant not in options.CHUNKED_VARIANTS:
            counts = self.num_chunks if base.variant == "independent_view" else [base.num_chunks]
            return dict.fromkeys(self.num_kernels, tuple(counts))
        valid = {}
        for kernels in self.num_kernels:
            features = len(options.KERNEL_SIZES) * kernels
            if chunks := tuple(count for count in self.num_chunks if features % count == 0):
                valid[kernels] = chunks
        if not valid:
            raise SettingsError(
                f"num_chunks must divide 3 x num_kernels, and none of {self.num_chunks} does for "
                f"any of {self.num_kernels}. Give other values; 1 and 3 always do."
            )
        return valid

    def count(self, base: Settings) -> int:
        """Count the different trials that there can be."""
        pairs = sum(map(len, self.chunks_by_kernels(base).values()))
        return pairs * math.prod(len(ON_REQUEST[name]) for name in self.also)

    def draw(self, hp: "HyperParameters", base: Settings) -> Settings:
        """Return `base` with the values in `hp`, and declare this space to a new `hp`."""

        def choose(name: str, values: Sequence[Any], usual: Any, **condition: Any) -> Any:
            default = usual if usual in values else None
            return hp.Choice(name, list(values), default=default, **condition)

        valid = self.chunks_by_kernels(base)
        kernels = choose("num_kernels", list(valid), base.num_kernels)
        if len(set(valid.values())) == 1:
            chunks = choose("num_chunks", valid[kernels], base.num_chunks)
        else:
            # KerasTuner forgets a value whose name an inactive hyperparameter shares.
            chunks = {
                parent: choose(
                    f"num_chunks_for_{parent}",
                    counts,
                    base.num_chunks,
                    parent_name="num_kernels",
                    parent_values=[parent],
                )
                for parent, counts in valid.items()
            }[kernels]
        others = {name: choose(name, ON_REQUEST[name], getattr(base, name)) for name in self.also}
        return replace(base, num_kernels=kernels, num_chunks=chunks, **others)


@dataclass(frozen=True, kw_only=True)
class SearchPlan:
    """A search's method and budget. The default settings are the first trial, and count in it.

    Attributes:
        method: random, hyperband or bayesian.
        trials: The most trials.
        minutes: No trial starts once the finished ones have taken this long in all.
        finalists: How many of the best trials are rerun, beside the default settings.
        seeds: On how many seeds, the first included, the finalists are compared.
    """

    method: str = "random"
    trials: int | None = None
    minutes: float | None = None
    finalists: int = 3
    seeds: int = 3

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_integer("finalists", self.finalists)
        check_integer("seeds", self.seeds)
        if self.trials is not None:
            check_integer("trials", self.trials)
        if self.minutes is not None:
            check_number("minutes", self.minutes, allow_zero=False)

    def is_spent(self, trials: int, seconds: float) -> bool:
        # Hyperband's schedule ends by itself, and its last rounds are the point of it.
        has_an_end = self.minutes is not None or self.method == "hyperband"
        most_trials = self.trials or (math.inf if has_an_end else USUAL_TRIALS)
        return trials >= most_trials or seconds >= 60 * (self.minutes or math.inf)


def chief_address() -> str | None:
    """Return where KerasTuner's chief listens, or `None` if this process searches alone."""
    if _VARIABLES[0] not in os.environ:
        return None
    if missing := [name for name in _VARIABLES if not os.environ.get(name)]:
        raise SettingsError(f"A search with workers needs {' and '.join(missing)} to be set too.")
    host, port = (os.environ[name] for name in _VARIABLES[:2])
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise SettingsError(f"{_VARIABLES[1]} must be from 1 to 65535. Received: {port!r}")
    return f"{host}:{port}"


def is_chief() -> bool:
    return chief_address() is not None and "chief" in os.environ[_VARIABLES[2]]


def is_worker() -> bool:
    return chief_address() is not None and not is_chief()
