"""A trained classifier as files that run without this package. docs/export.md describes them."""

from keras_lfm.export.formats import FORMATS, export_classifier

__all__ = ["FORMATS", "export_classifier"]
