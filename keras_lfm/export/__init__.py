"""A trained classifier as files that run without this package. docs/export.md describes them.

This module has the table of formats, and the steps that make an export appear whole or not at all.
"""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keras_lfm.common.checks import check_choice
from keras_lfm.errors import ModelError
from keras_lfm.export import convert
from keras_lfm.extras import require
from keras_lfm.files.atomic import check_writable, drafting, publish, writing_folder
from keras_lfm.files.writing import refuse_existing
from keras_lfm.storage.folder import Trained

Write = Callable[[Path], None]


@dataclass(frozen=True)
class Export:
    """A kind of export.

    Attributes:
        module: The module with its `write(trained, folder)` and `verify(trained, folder)`.
        publish: Lets a function fill a folder at or in the user's path, and returns that folder.
            Its third argument says whether an earlier export may be replaced.
        summary: What it takes and where it goes, for the command's help.
        packages: The optional packages that it needs, from the extra of the format's name.
    """

    module: str
    publish: Callable[[Path, Write, bool], Path]
    summary: str
    packages: tuple[str, ...] = ()


def publish_version(path: Path, write: Write, overwrite: bool = False) -> Path:
    """Let `write` fill the next numbered folder in `path`. No version is ever replaced."""
    if (path / "saved_model.pb").exists():
        raise ModelError(
            f"{path} is itself a SavedModel. Give the folder that holds the numbered versions, or "
            "a new one."
        )
    # TensorFlow Serving passes over the draft, whose name is no number.
    with drafting(path / "version") as draft:
        draft.mkdir(parents=True)
        write(draft)
        while True:
            with suppress(FileExistsError):  # another export has just taken this number
                publish(draft, version := path / str(_last_version(path) + 1))
                return version


def publish_folder(path: Path, write: Write, overwrite: bool = False) -> Path:
    """Let `write` fill a folder, which becomes `path`. Only an earlier export can be replaced."""
    check_writable(path, folder=True)
    if is_export := any(path.glob("model.onnx")):
        refuse_existing(path, overwrite=overwrite)
    with suppress(FileExistsError):
        if is_export or not path.exists() or not any(path.iterdir()):
            with writing_folder(path, overwrite=is_export) as draft:
                write(draft)
            return path
    raise ModelError(
        f"{path} is in use, so it is left alone. Choose a new folder, or remove that one yourself."
    )


EXPORTS = {
    "savedmodel": Export(
        "keras_lfm.export.savedmodel",
        publish_version,
        "takes text, and becomes the next numbered version in --out",
    ),
    "onnx": Export(
        "keras_lfm.export.onnx",
        publish_folder,
        "takes token ids, and needs a new or empty --out",
        packages=("tf2onnx", "onnxruntime"),
    ),
}


def export_classifier(
    trained: Trained, path: Path, format: str, *, overwrite: bool = False
) -> Path:
    """Export from any backend, and return the folder, which appears only when whole and checked."""
    check_choice("format", format, EXPORTS)
    chosen = EXPORTS[format]
    for package in chosen.packages:
        require(package, extra=format)

    def write(folder: Path) -> None:
        # Not in `folder`: TensorFlow reads brackets in a path as a pattern, and needs it in UTF-8.
        # Windows cannot delete what the check has left open.
        with tempfile.TemporaryDirectory(
            prefix="keras-lfm-", ignore_cleanup_errors=True
        ) as scratch:
            convert.write_and_verify(trained, Path(scratch), chosen.module)
            for entry in Path(scratch).iterdir():
                copy = shutil.copytree if entry.is_dir() else shutil.copyfile
                copy(entry, folder / entry.name)

    try:
        return chosen.publish(path.expanduser(), write, overwrite)
    except OSError as error:
        raise ModelError(
            f"Cannot export to {path}: {error}. Choose another folder, which you may write in and "
            "which has free space."
        ) from error


def _last_version(path: Path) -> int:
    names = (entry.name for entry in path.iterdir())
    return max((int(name) for name in names if name.isascii() and name.isdecimal()), default=0)
