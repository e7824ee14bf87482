"""The settings that distillation adds to those of the model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from numpy.typing import ArrayLike

from keras_lfm.common.checks import check_choice, check_integer, check_number
from keras_lfm.errors import SettingsError

ENGLISH_TEACHER = "sentence-transformers/all-MiniLM-L12-v2"
MULTILINGUAL_TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PRECISIONS = ("auto", "float32")

# With so many texts there is little to overfit, and what guards against that only slows learning.
STUDENT_DEFAULTS = {
    "embedding_dropout": 0.0,
    "dropout": 0.1,
    "batch_size": 128,
    "learning_rate": 4e-3,
    "weight_decay": 0.3,
}
# The higher rate would undo what a preset knows.
PRETRAINED_STUDENT_DEFAULTS = STUDENT_DEFAULTS | {"learning_rate": 1.5e-3}


class Predictor(Protocol):
    """A teacher that is trained already.

    If it has `aspects`, they name its second axis. Otherwise that is in the order of the data's.
    """

    def predict_proba(self, texts: Sequence[str], /) -> ArrayLike:
        """Return probabilities of shape (texts, aspects, 4): nil, positive, negative, neutral."""


@dataclass(frozen=True, kw_only=True)
class Distillation:
    """How the teacher is trained, and how much it teaches.

    Attributes:
        teacher: An encoder on the Hugging Face hub, or its folder. "auto" is a 12-layer MiniLM,
            English or multilingual as the texts need. Or any object whose `predict_proba` takes a
            list of texts to an array of shape (texts, aspects, 4), or a saved classifier's
            folder; those are not fine-tuned.
        teacher_epochs: The teacher's passes over the labelled texts. By default 5, or more for
            few texts.
        teacher_learning_rate: Its peak. By default it follows from the encoder's size.
        teacher_precision: "auto" computes in bfloat16 where both the processor and the encoder
            can, which is about twice as fast. "float32" never does.
        budget: The most unlabelled texts for the teacher to label. By default 60,000, or fewer
            where they are longer than sentences.
        student_epochs: The student's passes over them. By default 4, or more for few texts.
    """

    teacher: str | Predictor = "auto"
    teacher_epochs: int | None = None
    teacher_learning_rate: float | None = None
    teacher_precision: str = "auto"
    budget: int | None = None
    student_epochs: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.teacher, os.PathLike):
            object.__setattr__(self, "teacher", os.fspath(self.teacher))
        is_name = isinstance(self.teacher, str) and self.teacher
        if not (is_name or hasattr(self.teacher, "predict_proba")):
            raise SettingsError(
                "teacher must be auto, a name, a folder, or an object with predict_proba. "
                f"Received: {self.teacher!r}"
            )
        check_choice("teacher_precision", self.teacher_precision, PRECISIONS)
        for name in ("teacher_epochs", "budget", "student_epochs"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        if (rate := self.teacher_learning_rate) is not None:
            check_number("teacher_learning_rate", rate, allow_zero=False)
