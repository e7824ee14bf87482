"""Shares as the pages and the terminal write them."""

from keras_lfm.metrics import Estimate


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def interval(estimate: Estimate) -> str:
    return f"{percent(estimate.low)}–{percent(estimate.high)}"
