"""Lets Keras open our `.keras` files, whether it is imported before or after this package.

Keras finds a saved class only if that was registered, which takes importing Keras. Programs that
only predict must not wait for that, so the layers are imported as soon as someone else has.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register_layers_with_keras() -> None:
    """Import the layers now if Keras is loaded, and otherwise right after it is."""
    if sys.modules.get("keras") is None:
        sys.meta_path.insert(0, _AfterKeras())
    else:
        importlib.import_module("keras_lfm.layers")


class _AfterKeras:
    """An import hook that finds Keras as the later hooks do, and adds one step to its loading."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "keras":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == "keras":  # The modules of a zip file share their loader.
                    importlib.import_module("keras_lfm.layers")

            spec.loader.exec_module = execute_and_register
        return spec
