"""The page of `keras-lfm report`."""

from collections import Counter

from keras_lfm.classes import CLASSES
from keras_lfm.reports.assessment import Assessment
from keras_lfm.reports.pages import render
from keras_lfm.reports.plots import calibration_plot
from keras_lfm.reports.verdicts import RULES


def assessment_page(assessment: Assessment, *, model: str, data: str) -> bytes:
    """One HTML file that needs no other. `model` and `data` are names to show."""
    verdicts = Counter(quality.verdict for quality in assessment.aspects.values())
    return render(
        "assessment.html",
        assessment=assessment,
        model=model,
        data=data,
        classes=CLASSES,
        verdicts=[(each, verdicts[each], rule) for each, rule in RULES.items() if verdicts[each]],
        calibration_plot=calibration_plot(assessment.calibration),
    )
