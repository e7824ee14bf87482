"""Errors that a user can mend. Each message names the cause and the cure."""


class Error(Exception):
    """Base of every error that the command line reports without a traceback."""


class DataError(Error, ValueError):
    """Texts, labels or the file that holds them cannot be used as they are."""


class SettingsError(Error, ValueError):
    """A setting, argument or flag has a value that is not allowed."""


class ModelError(Error):
    """A classifier is not trained yet, or cannot be opened or saved."""


class DownloadError(Error):
    """A dataset or pretrained vectors could not be fetched."""


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""
