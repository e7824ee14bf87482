"""`distill`: distillation's stages in their order, each taken from the cache if it is there."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from keras_lfm.classifier import AspectClassifier, load
from keras_lfm.data import Examples, read_examples
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.streaming import stream_texts
from keras_lfm.errors import SettingsError
from keras_lfm.extras import require
from keras_lfm.messages import logger
from keras_lfm.metrics import Scores
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import save_folder
from keras_lfm.text.inputs import as_texts, check_column
from keras_lfm.training.corpus import Corpus, prepare_corpus
from keras_lfm.training.distillation import lessons
from keras_lfm.training.distillation.plan import Distillation
from keras_lfm.training.distillation.workspace import holding, stage_name
from keras_lfm.training.targets import Targets, as_targets
from keras_lfm.version import __version__

_BATCH = 10_000


@dataclass(frozen=True)
class Distilled:
    """The student, and how three models do on the same validation texts.

    Attributes:
        classifier: The student: an ordinary classifier, which needs no teacher.
        teacher: The teacher's scores, or `None` if labels from elsewhere stood in for it.
        student: The student's.
        plain: Those of the same network, trained on the true labels alone.
    """

    classifier: AspectClassifier
    teacher: Scores | None
    student: Scores
    plain: Scores


def distill(
    data: Any,
    unlabelled: str | os.PathLike[str] | Iterable[str] | None = None,
    *,
    teacher_labels: Any = None,
    validation: Any = None,
    plan: Distillation | None = None,
    settings: Settings | None = None,
    cache: str | os.PathLike[str] = "model.distill",
    verbose: bool = True,
) -> Distilled:
    """Fine-tune a transformer, have it label more texts, and train our model on those too.

    Args:
        data: `Examples`, or anything that `read_examples` reads.
        unlabelled: A file of texts, or any iterable of them. It is read once, in flat memory.
            Without it, texts are made from the labelled ones.
        teacher_labels: Labels from elsewhere, given like `data`, in place of a teacher.
        validation: Given like `data`. By default a part of that is held out.
        plan: The teacher, the budget and the numbers of epochs.
        settings: The network and its training, as for `AspectClassifier`.
        cache: The folder for finished stages. The same call goes on where it was stopped.
        verbose: Show progress on standard error.
    """
    plan, settings = plan or Distillation(), AspectClassifier(settings).settings
    _check(plan, unlabelled, teacher_labels)
    # No model may see the validation texts, or the three could not be compared on them.
    settings = replace(settings, refit=False)
    examples = _read(data, "train")
    held_out = None if validation is None else _read(validation, "validation")
    corpus = prepare_corpus(examples, held_out, settings)
    # Before any training, so that a fault in a file shows at once.
    given, candidates = None, []
    if teacher_labels is not None:
        given = _read(teacher_labels, "train")
        given = lessons.choose_given(given, corpus, plan.budget, settings.seed)
    elif unlabelled is not None:
        batches = _batches(unlabelled)
        candidates = lessons.draw_candidates(batches, corpus, plan.budget, settings.seed)

    with holding(Path(cache).expanduser()) as folder:
        stages = _Stages(corpus, plan, settings, folder, verbose)
        # The quickest stage first, so that a fault in the settings does not wait for the teacher.
        plain = stages.plain().validation_scores
        if given is None:
            texts, targets, teacher_scores = stages.teach(candidates)
            student = stages.student(texts, targets, count_as_seen=False)
        else:
            teacher_scores = None
            student = stages.student(given.texts, as_targets(given.labels), count_as_seen=True)
    if student.validation_scores.micro_f1 < plain.micro_f1:
        logger.warning(
            "The student does worse than the plain model on the validation texts. Try unlabelled "
            "texts that are more like the labelled ones, or another teacher, or use `train`."
        )
    return Distilled(student, teacher_scores, student.validation_scores, plain)


@dataclass(frozen=True)
class _Stages:
    corpus: Corpus
    plan: Distillation
    settings: Settings
    cache: Path
    verbose: bool

    def plain(self) -> AspectClassifier:
        folder = self._folder("plain", self.settings)
        if not folder.exists():
            from keras_lfm.training.fit import fit_corpus

            logger.info("Plain model: training on the true labels alone.")
            save_folder(fit_corpus(self.corpus, self.settings, verbose=self.verbose), folder)
        return load(folder, precision="exact")

    def teach(self, candidates: Sequence[str]) -> tuple[list[str], Targets, Scores]:
        from keras_lfm.training.distillation.teaching import Teaching
        from keras_lfm.training.validation import score_at_best_threshold

        corpus, seed = self.corpus, self.settings.seed
        teaching = Teaching(corpus.train, self.plan, seed, self.cache, verbose=self.verbose)
        answers = teaching.label(corpus.validation.texts)
        scores = score_at_best_threshold(answers, corpus.validation)[1]
        logger.info("The teacher's validation micro-F1 is %.1f.", 100 * scores.micro_f1)
        predict = self.plain().predict_proba
        texts = lessons.choose_texts(candidates, corpus, self.plan.budget, predict, seed)
        return texts, teaching.label(texts), scores

    def student(
        self, texts: Sequence[str], targets: Targets, *, count_as_seen: bool
    ) -> AspectClassifier:
        """Texts count as seen if someone gave their labels: scores on those would mislead."""
        import keras

        from keras_lfm.training.distillation.student import fit_student, recipe, student_settings

        settings = student_settings(
            self.settings, self.plan.student_epochs, len(texts) + len(self.corpus.train)
        )
        folder = self._folder("student", settings, texts, hashlib.sha256(targets.data).hexdigest())
        if not folder.exists():
            logger.info("Student: %s more texts, with %s.", f"{len(texts):,}", recipe(settings))
            # Each backend keeps the state of its random numbers in its own form.
            checkpoint = folder.with_suffix(f".{keras.config.backend()}.npz")
            trained = fit_student(
                self.corpus, texts, targets, settings, checkpoint, verbose=self.verbose
            )
            if count_as_seen:
                seen = np.union1d(trained.fingerprints, fingerprint(texts))
                trained = replace(trained, fingerprints=seen)
            save_folder(trained, folder)
            checkpoint.unlink()
        return load(folder, precision="exact")

    def _folder(self, stage: str, settings: Settings, *facts: object) -> Path:
        return self.cache / stage_name(
            stage, __version__, self.corpus.digest, asdict(settings), *facts
        )


def _check(plan: Distillation, unlabelled: object, teacher_labels: object) -> None:
    if not isinstance(plan, Distillation):
        raise SettingsError(f"plan must be a keras_lfm.Distillation. Received: {plan!r}")
    if teacher_labels is None:
        for module in ("transformers", "torch"):
            require(module, extra="distill")
    elif unlabelled is not None or plan.teacher != Distillation.teacher:
        raise SettingsError(
            "Labels from elsewhere stand in for the teacher and for the unlabelled texts. Leave "
            "out --teacher and --unlabelled, or leave out --teacher-labels."
        )


def _read(source: Any, split: str) -> Examples:
    examples = source if isinstance(source, Examples) else read_examples(source, split=split)
    as_texts(examples.texts)
    return examples


def _batches(unlabelled: str | os.PathLike[str] | Iterable[str]) -> Iterator[list[str]]:
    if isinstance(unlabelled, str | os.PathLike):
        yield from stream_texts(unlabelled, ReadOptions())
        return
    check_column(unlabelled)
    texts, start = iter(unlabelled), 0
    while batch := as_texts(islice(texts, _BATCH), start=start):
        yield batch
        start += len(batch)
