# SHIM
from collections.abc import Collection, Iterable

from keras_lfm.files import writing
from keras_lfm.files.writing import replacing as replacing


def check_target(target: str, sources: Iterable[str], suffixes: Collection[str]) -> None:
    writing.check_target(target, *sources, suffixes=suffixes)
