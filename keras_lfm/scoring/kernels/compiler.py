"""Compiling kernels with Numba, once for each machine.

Numba's own cache misses a change in a function that another file holds, trusts damaged files, and
fails without a writable folder. So its files only pass through a scratch folder, and are kept in
our cache under a name that changes with anything they depend on.
"""

import hashlib
import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import cache as remember
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba

from keras_lfm.common import options
from keras_lfm.scoring import cache
from keras_lfm.scoring.first_use import FIRST_USE
from keras_lfm.text import segments

# Kernels allocate nothing, so they need no reference counts, which threads would contend for.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def helper(function: Callable[..., Any]) -> Any:
    """Decorates a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class Kernel:
    """Decorates a function that Python calls, and that runs without the GIL.

    It is compiled for each dtype of its first argument, which must settle all the other types.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled.get(arguments[0].dtype) or self._prepare(*arguments))(*arguments)

    def _prepare(self, *arguments: Any) -> Callable[..., Any]:
        if getattr(numba.config, "DISABLE_JIT", False):
            return self._function
        dtype = arguments[0].dtype
        with FIRST_USE:
            if dtype not in self._compiled:
                signature = tuple(map(numba.typeof, arguments))
                try:
                    dispatcher = self._through_cache(signature)
                except OSError:  # there is no scratch folder, or no room in it
                    dispatcher = self._compile(signature, None)
                self._compiled[dtype] = dispatcher
        return self._compiled[dtype]

    def _through_cache(self, signature: tuple[Any, ...]) -> Any:
        dispatcher = None
        with tempfile.TemporaryDirectory(prefix="keras-lfm-") as scratch:

            def build() -> Iterator[bytes]:
                nonlocal dispatcher
                dispatcher = dispatcher or self._compile(signature, scratch)
                yield _zip(Path(scratch))

            name = self._function.__qualname__
            key = hashlib.sha256(f"{_environment()} {name} {signature}".encode()).hexdigest()
            content = cache.fetch("kernel", key[:32], build)
            if dispatcher is None:
                zipfile.ZipFile(io.BytesIO(content)).extractall(scratch)
            return dispatcher or self._compile(signature, scratch)

    def _compile(self, signature: tuple[Any, ...], folder: str | None) -> Any:
        """Numba loads the machine code from `folder` if it is there, and else leaves it there."""
        dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(self._function)
        if folder:
            config: Any = numba.config
            usual, config.CACHE_DIR = config.CACHE_DIR, folder
            try:
                dispatcher.enable_caching()
            except RuntimeError as error:  # the package is installed without its sources
                raise OSError(error) from error
            finally:
                config.CACHE_DIR = usual
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher


def _zip(folder: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in folder.rglob("*.nb[ci]"):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


@remember
def _environment() -> str:
    """All that machine code depends on, and all for which Numba would call it stale."""
    constants = [Path(str(module.__file__)) for module in (options, segments)]
    sources = [*sorted(Path(__file__).parent.glob("*.py")), *constants]
    processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features()
    return repr(
        [
            [(path, path.read_bytes()) for path in sources],
            (sys.version, numba.__version__, llvmlite.__version__),
            numba.config.CPU_NAME or (processor[0], processor[1].flatten()),
            sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_")),
        ]
    )
