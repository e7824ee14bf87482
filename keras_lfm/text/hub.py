"""Files of a model on the Hugging Face hub."""

from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from keras_lfm.errors import DownloadError
from keras_lfm.messages import logger

TIMEOUT_SECONDS = 10.0

_CURE = (
    "Use --embeddings none to train without a download, or --embeddings with a folder or file "
    'on this machine (in Python: embeddings="none").'
)


def fetch(repository: str, filename: str) -> Path | None:
    """The cached file, downloaded if need be. `None` if the model has no such file."""
    try:
        cached = hub.try_to_load_from_cache(repository, filename)
        if cached is not None:
            return Path(cached) if isinstance(cached, str) else None
        # A download retries for minutes when there is no network, so first ask just once.
        url = hub.hf_hub_url(repository, filename)
        size = hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS).size or 0
        logger.info("Downloading %s of %s (%.1f MB), once.", filename, repository, size / 1e6)
        return Path(hub.hf_hub_download(repository, filename))
    except errors.RemoteEntryNotFoundError:
        return None
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise DownloadError(
            f"{repository} is no file or folder here, and no model that you may read on the "
            f"Hugging Face hub. Check its spelling. {_CURE}"
        ) from error
    # The hub's client lets its HTTP library's errors through, and has changed that library twice.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise DownloadError(
            f"Cannot get the word vectors of {repository} from the Hugging Face hub ({reason}). "
            f"{_CURE}"
        ) from error
