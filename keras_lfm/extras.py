"""Optional dependencies."""

import importlib.util

from keras_lfm.errors import MissingExtraError


def require(module: str, *, extra: str) -> None:
    """Raise an error that names `extra` unless `module` is installed. Imports nothing."""
    if importlib.util.find_spec(module) is None:
        raise MissingExtraError(
            f"This needs the package {module}, which is not installed. Install keras-lfm with "
            f'its "{extra}" extra: pip install ".[{extra}]" in the project\'s folder.'
        )
