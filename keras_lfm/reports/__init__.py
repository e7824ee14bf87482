"""How far a classifier can be trusted, and what reviews say: as figures and as HTML pages."""

from keras_lfm.reports.assessment import Assessment, assess
from keras_lfm.reports.slices import Slice
from keras_lfm.reports.summary import Summary, summarize

__all__ = ["Assessment", "Slice", "Summary", "assess", "summarize"]
