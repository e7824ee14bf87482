"""The teacher's part: trained once, and opened only if a text still lacks its label."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from keras_lfm.data.examples import Examples
from keras_lfm.messages import logger
from keras_lfm.text.sources import is_english
from keras_lfm.training.distillation.fine_tuning import fine_tune
from keras_lfm.training.distillation.labelling import label
from keras_lfm.training.distillation.plan import ENGLISH_TEACHER, MULTILINGUAL_TEACHER, Distillation
from keras_lfm.training.distillation.teacher import Teacher
from keras_lfm.training.distillation.workspace import file_facts, reading, stage_name, writing
from keras_lfm.training.targets import Targets
from keras_lfm.version import __version__


class Teaching:
    """Fine-tunes on construction, unless `cache` holds that teacher already."""

    def __init__(
        self, train: Examples, plan: Distillation, seed: int, cache: Path, *, verbose: bool
    ) -> None:
        if plan.teacher == "auto":
            name = ENGLISH_TEACHER if is_english(train.texts) else MULTILINGUAL_TEACHER
            plan = replace(plan, teacher=name)
        self._verbose = verbose
        self.folder = cache / stage_name(
            "teacher",
            __version__,
            (train.texts, train.aspects, train.labels.tolist()),
            (plan.teacher, file_facts(plan.teacher)),
            (plan.teacher_epochs, plan.teacher_learning_rate, seed),
        )
        if self.folder.exists():
            logger.info("Teacher: %s, already fine-tuned in %s.", plan.teacher, self.folder)
            return
        logger.info("Teacher: fine-tuning %s.", plan.teacher)
        checkpoint = self.folder.with_suffix(".pt")
        teacher = fine_tune(train, plan, seed, checkpoint, verbose=verbose)
        with writing(self.folder) as path:
            teacher.save(path)
        checkpoint.unlink()

    def label(self, texts: Sequence[str]) -> Targets:
        return label(texts, self._predict, self.folder / "labels", verbose=self._verbose)

    def _predict(self, texts: Sequence[str]) -> Targets:
        return self._teacher.predict_proba(texts)

    @cached_property
    def _teacher(self) -> Teacher:
        with reading(self.folder):
            teacher = Teacher.open(self.folder)
        return teacher.on_best_device()
