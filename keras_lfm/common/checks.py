"""Argument checks that the layers and the settings share. Each states the rule, then the value."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from keras_lfm.errors import SettingsError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise SettingsError(f"{name} must be one of {', '.join(choices)}. Received: {value!r}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise SettingsError(f"{name} must be true or false. Received: {value!r}")


def check_integer(name: str, value: object, *, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise SettingsError(f"{name} must be an integer of at least {minimum}. Received: {value!r}")


def check_number(
    name: str, value: object, *, below: float = math.inf, allow_zero: bool = True
) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and 0 <= float(value) < below and (allow_zero or value)):  # type: ignore[arg-type]
        lower = "at least 0" if allow_zero else "above 0"
        upper = f" and below {below:g}" if math.isfinite(below) else ""
        raise SettingsError(f"{name} must be a number {lower}{upper}. Received: {value!r}")


def check_chunks(num_chunks: int, width: int, width_name: str) -> None:
    """`num_chunks` must divide `width`; the error lists the nearest counts that do."""
    if width % num_chunks == 0:
        return
    small = [count for count in range(1, math.isqrt(width) + 1) if width % count == 0]
    divisors = sorted({*small, *(width // count for count in small)})
    nearest = [
        *[count for count in divisors if count < num_chunks][-2:],
        *[count for count in divisors if count > num_chunks][:2],
    ]
    raise SettingsError(
        f"num_chunks must divide {width_name} = {width}; the nearest that do are "
        f"{', '.join(map(str, nearest))}. Received: {num_chunks}"
    )
