"""Models on the Hugging Face hub: their pinned revisions, their files and their failures.

The hub's client does the waiting and retrying. A file in its cache is used without asking the hub.
"""

from pathlib import Path
from typing import Any

from keras_lfm.common.messages import logger
from keras_lfm.errors import DownloadError

REVISIONS = {
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-MiniLM-L12-v2": "a50ef00143b4d5391434df20ae11632588ac25be",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}
"""The commit of each default model, so that a change upstream cannot change a training."""

_CURE = (
    "Use --embeddings none to train without a download, or --embeddings with a folder or file "
    'on this machine (in Python: embeddings="none").'
)
# An encoder needs one file of each group.
_ENCODER_FILES = (
    ("config.json",),
    ("model.safetensors", "pytorch_model.bin"),
    ("tokenizer.json", "vocab.txt", "spm.model"),
)


def fetch(repository: str, filename: str) -> Path | None:
    """Return a model's file from the cache, downloaded if need be. `None` if it has none such."""
    from huggingface_hub import errors, hf_hub_download

    try:
        if (cached := _look_in_cache(repository, filename)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        logger.info("Downloading %s of %s, once.", filename, repository)
        return Path(hf_hub_download(repository, filename, revision=REVISIONS.get(repository)))
    except errors.RemoteEntryNotFoundError:
        return None
    # The hub's client lets its HTTP library's errors through, and has changed that library twice.
    except Exception as error:
        raise DownloadError(f"{describe_failure(repository, error)} {_CURE}") from error


def pretrained_options(repository: str) -> dict[str, Any]:
    """Return the arguments for `from_pretrained` that pin a model, and spare a cached one the hub.

    Left to itself, `transformers` waits for an unreachable hub once for each optional file.
    """
    is_cached = _look_in_cache(repository, "tokenizer_config.json") is not None and all(
        any(isinstance(_look_in_cache(repository, filename), str) for filename in group)
        for group in _ENCODER_FILES
    )
    return {"revision": REVISIONS.get(repository, "main"), "local_files_only": is_cached}


def describe_failure(repository: str, error: BaseException) -> str:
    """Say why a model could not be fetched, also where another library has wrapped the error."""
    from huggingface_hub import errors

    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    if any(isinstance(cause, errors.GatedRepoError) for cause in causes):
        return (
            f"{repository} is a gated model. Ask for access on its page on the Hugging Face hub, "
            "then run `hf auth login` or set HF_TOKEN."
        )
    if any(
        isinstance(c, errors.HFValidationError | errors.RepositoryNotFoundError) for c in causes
    ):
        return (
            f"{repository} is no file or folder here, and no model that you may read on the "
            "Hugging Face hub. Check its spelling."
        )
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return f"Cannot get {repository} from the Hugging Face hub ({reason})."


def _look_in_cache(repository: str, filename: str) -> object:
    """Return the file's path, a marker if the model is known to lack it, or else `None`."""
    from huggingface_hub import try_to_load_from_cache

    return try_to_load_from_cache(repository, filename, revision=REVISIONS.get(repository))
