# SHIM
from keras_lfm.messages import Tally, counted, listing, quote

__all__ = ["Tally", "counted", "listing", "quote"]
