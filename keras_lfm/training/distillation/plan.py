"""The settings that distillation adds to those of the model."""

import os
from dataclasses import dataclass

from keras_lfm.checks import check_integer, check_number
from keras_lfm.errors import SettingsError

ENGLISH_TEACHER = "sentence-transformers/all-MiniLM-L12-v2"
MULTILINGUAL_TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True, kw_only=True)
class Distillation:
    """How the teacher is trained, and how much it teaches.

    Attributes:
        teacher: An encoder on the Hugging Face hub, or its folder. "auto" is a 12-layer MiniLM,
            English or multilingual as the texts need.
        teacher_epochs: The teacher's passes over the labelled texts. By default 5, or more for
            few texts.
        teacher_learning_rate: Its peak. By default it follows from the encoder's size.
        budget: The most unlabelled texts for the teacher to label. By default 60,000, or fewer
            where they are longer than sentences.
        student_epochs: The student's passes over them. By default 4, or more for few texts.
    """

    teacher: str = "auto"
    teacher_epochs: int | None = None
    teacher_learning_rate: float | None = None
    budget: int | None = None
    student_epochs: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.teacher, os.PathLike):
            object.__setattr__(self, "teacher", os.fspath(self.teacher))
        if not isinstance(self.teacher, str) or not self.teacher:
            raise SettingsError(
                f"teacher must be auto, a name or a folder. Received: {self.teacher!r}"
            )
        for name in ("teacher_epochs", "budget", "student_epochs"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        if (rate := self.teacher_learning_rate) is not None:
            check_number("teacher_learning_rate", rate, allow_zero=False)
