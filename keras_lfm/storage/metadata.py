"""metadata.json: everything about a classifier but its weights and its vocabulary."""

import importlib.metadata
import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from keras_lfm.errors import ModelError
from keras_lfm.metrics import Scores
from keras_lfm.settings import Settings
from keras_lfm.version import __version__

FILE_NAME = "metadata.json"
FORMAT = "keras-lfm"
FORMAT_VERSION = 3

# What a classifier was trained with, if it is older than the setting.
_BEFORE_THE_SETTING = {
    "calibrate": False,
    "refit": False,
    "context": False,
    "segments": False,
    "preset": "none",
    "complaint_precision": None,
}


@dataclass(frozen=True)
class Metadata:
    """What training decided.

    Attributes:
        vocabulary: The name of the word vectors' source.
        best_epoch: None if there were no labels to validate on.
        validation_scores: None then, too.
        complaint_thresholds: For each aspect, what P(negative) must reach, if that was asked for.
        knows_what_it_saw: False once the network has been changed other than by this package.
        labelled_by: The language models that wrote some of the validation labels.
        descriptions: What it learned from beside labels, or in their place, by aspect.
        general: The described aspect that stands for the thing as a whole.
        guessed_aspects: Those that it learned from a description, and from no label.
    """

    aspects: tuple[str, ...]
    thresholds: tuple[float, ...]
    settings: Settings
    vocabulary: str
    best_epoch: int | None
    validation_scores: Scores | None
    complaint_thresholds: tuple[float, ...] | None = None
    knows_what_it_saw: bool = True
    labelled_by: tuple[str, ...] = ()
    descriptions: dict[str, str] = field(default_factory=dict)
    general: str | None = None
    guessed_aspects: tuple[str, ...] = ()


def damaged(folder: Path, problem: str) -> ModelError:
    return ModelError(
        f"The classifier in {folder} is damaged: {problem}. Copy the whole folder again from "
        "where it was saved, or train it again."
    )


def write_metadata(
    folder: Path, metadata: Metadata, checksums: dict[str, str], backend: str
) -> None:
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **asdict(metadata),
        "checksums": checksums,
        "backend": backend,
        "versions": {
            "keras-lfm": __version__,
            **{name: importlib.metadata.version(name) for name in ("keras", "numpy", "tokenizers")},
        },
    }
    if metadata.settings.embeddings not in ("auto", metadata.vocabulary):
        # No path of this machine is stored, and a bare name could be taken for one on the hub.
        document["settings"]["embeddings"] = f"./{metadata.vocabulary}"
    if metadata.settings.preset not in ("auto", "none", "english"):
        document["settings"]["preset"] = f"./{metadata.vocabulary}"
    text = json.dumps(document, indent=2)
    (folder / FILE_NAME).write_text(text + "\n", encoding="utf-8")


def read_document(folder: Path) -> dict[str, Any]:
    """The metadata of a saved classifier of any format version, as plain JSON."""
    try:
        document = json.loads((folder / FILE_NAME).read_bytes())
    except (FileNotFoundError, NotADirectoryError) as error:
        problem = f"it has no {FILE_NAME}" if folder.is_dir() else "there is no such folder"
        raise ModelError(
            f"{folder} is not a saved classifier: {problem}. Give the folder that "
            "`keras-lfm train --out` or `save` wrote."
        ) from error
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(folder, f"{FILE_NAME} cannot be read ({error})") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise damaged(folder, f"{FILE_NAME} is not the one that keras-lfm writes")
    return document


def read_metadata(folder: Path) -> tuple[Metadata, dict[str, str]]:
    """The metadata, and the checksums of the folder's other files."""
    document = read_document(folder)
    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise damaged(folder, f"its format_version is {version!r}")
    if version > FORMAT_VERSION:
        raise ModelError(
            f"The classifier in {folder} has format_version {version}, which is newer than the "
            f"{FORMAT_VERSION} that keras-lfm {__version__} reads. Upgrade keras-lfm."
        )
    try:
        return _parse(document), dict(document["checksums"])
    except KeyError as error:
        raise damaged(folder, f"{FILE_NAME} lacks {error}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise damaged(folder, f"{FILE_NAME} has a wrong value ({error})") from error


def _parse(document: dict[str, Any]) -> Metadata:
    aspects, thresholds = document["aspects"], document["thresholds"]
    if not isinstance(aspects, list) or not all(isinstance(name, str) for name in aspects):
        raise ValueError("aspects must be a list of names")
    if len(set(aspects)) < len(aspects):
        raise ValueError("aspects must all differ")
    for_complaints = document.get("complaint_thresholds")
    for own in (thresholds, thresholds if for_complaints is None else for_complaints):
        if len(own) != len(aspects) or not all(0 <= value <= 1 for value in own):
            raise ValueError("thresholds must be one number from 0 to 1 for each aspect")
    scores = document["validation_scores"]
    return Metadata(
        aspects=tuple(aspects),
        thresholds=tuple(thresholds),
        settings=_record(Settings, {**_BEFORE_THE_SETTING, **document["settings"]}),
        vocabulary=document["vocabulary"],
        best_epoch=document["best_epoch"],
        validation_scores=None if scores is None else Scores.from_dict(scores),
        complaint_thresholds=for_complaints and tuple(for_complaints),
        knows_what_it_saw=document.get("knows_what_it_saw", True),
        labelled_by=tuple(document.get("labelled_by", ())),
        descriptions=dict(document.get("descriptions", {})),
        general=document.get("general"),
        guessed_aspects=tuple(document.get("guessed_aspects", ())),
    )


def _record(kind: Any, values: dict[str, Any]) -> Any:
    """The dataclass `kind`. Unknown names are passed over, and no missing one gets a default.

    A later default need not be what an older classifier was trained with, so a release that adds
    a field must supply its value for older folders.
    """
    return kind(**{each.name: values[each.name] for each in fields(kind)})
