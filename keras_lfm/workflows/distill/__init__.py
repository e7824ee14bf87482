"""Distillation's stages in their order, each taken from the cache if it is there."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from keras_lfm.classifier import AspectClassifier, as_examples, load
from keras_lfm.common.classes import CLASSES
from keras_lfm.common.messages import listing, logger
from keras_lfm.data.answers import stream_texts
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import SettingsError
from keras_lfm.extras import require
from keras_lfm.files.table import match_key
from keras_lfm.metrics import Scores
from keras_lfm.settings import Settings
from keras_lfm.storage.folder import MODEL_FILE, save_folder
from keras_lfm.text.inputs import as_texts, check_column
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.meter import Meter
from keras_lfm.training.targets import Targets, as_targets
from keras_lfm.version import __version__
from keras_lfm.workflows.arguments import check_out, read_corpus, take_options
from keras_lfm.workflows.distill import lessons
from keras_lfm.workflows.distill.cache import holding, stage_name
from keras_lfm.workflows.distill.plan import STUDENT_DEFAULTS, Distillation, Predictor

_READ_AT_ONCE, _ASKED_AT_ONCE = 10_000, 512


@dataclass(frozen=True)
class Distilled:
    """The student, and how three models do on the same validation texts.

    Attributes:
        classifier: The student: an ordinary classifier, which needs no teacher.
        teacher: The teacher's scores, or `None` if labels from elsewhere stood in for it.
        student: The student's scores.
        plain: The scores of the same network, trained on the true labels alone.
        seconds: How long each stage took in this call.
    """

    classifier: AspectClassifier
    teacher: Scores | None
    student: Scores
    plain: Scores
    seconds: dict[str, float] = field(default_factory=dict, compare=False)


def distill(
    data: Any,
    unlabelled: str | os.PathLike[str] | Iterable[str] | None = None,
    *,
    teacher_labels: Any = None,
    validation: Any = None,
    plan: Distillation | None = None,
    settings: Settings | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    cache: str | os.PathLike[str] | None = None,
    verbose: bool = True,
    **changes: Any,
) -> Distilled:
    """Fine-tune a transformer, have it label more texts, and train our model on those too.

    Args:
        data: `Examples`, or anything that `read_examples` reads.
        unlabelled: A file of texts, or any iterable of them. It is read once, in flat memory.
            Without it, texts are made from the labelled ones.
        teacher_labels: Labels from elsewhere, given like `data`, in place of a teacher.
        validation: Given like `data`. By default a part of that is held out.
        plan: The teacher, the budget and the numbers of epochs.
        settings: The network and its training. Where a value is `train`'s default, the student
            may have a default of its own.
        out: The folder to save the student as, if any.
        overwrite: Replace a classifier that is saved there already.
        cache: The folder for finished stages; by default `out`, or "model", with ".distill"
            added. The same call goes on where it was stopped.
        verbose: Show progress on standard error.
        **changes: Any field of `plan` or `settings`, such as `teacher=my_model` or `dropout=0.2`.
            These hold for the student too, whatever their value.
    """
    plan = take_options(Distillation, plan, changes)
    # No model may see the validation texts, or the three could not be compared on them.
    settings = replace(AspectClassifier(settings, **changes).settings, refit=False)
    if isinstance(plan.teacher, str) and Path(plan.teacher, MODEL_FILE).expanduser().exists():
        plan = replace(plan, teacher=load(plan.teacher))
    _check_teacher(plan, unlabelled, teacher_labels)
    target = Path(out or "model").expanduser()
    cache = Path(cache or f"{target.resolve()}.distill").expanduser()
    if out is not None:
        check_out(target, overwrite=overwrite)
        if cache.resolve().is_relative_to(target.resolve()):
            raise SettingsError("The cache must lie outside the model's folder, which is replaced.")
    corpus = read_corpus(data, validation, settings)
    # Before any training, so that a fault in a file shows at once.
    given, candidates = None, []
    if teacher_labels is not None:
        given = as_examples(teacher_labels, "train")
        given = lessons.choose_given(given, corpus, plan.budget, settings.seed)
    elif unlabelled is not None:
        batches = _batches(unlabelled)
        candidates = lessons.draw_candidates(batches, corpus, plan.budget, settings.seed)

    stages = _Stages(corpus, plan, settings, changes, cache, verbose)
    with holding(cache):
        # The quickest stage first, so that a fault in the settings does not wait for the teacher.
        plain = stages.plain()
        if given is None:
            texts, targets, teacher_scores = stages.teach(candidates, plain)
            student = stages.student(texts, targets, count_as_seen=False)
        else:
            teacher_scores = None
            student = stages.student(given.texts, as_targets(given.labels), count_as_seen=True)
    if student.validation_scores.micro_f1 < plain.validation_scores.micro_f1:
        logger.warning(
            "The student does worse than the plain model on the validation texts. Try unlabelled "
            "texts that are more like the labelled ones, or another teacher, or use `train`."
        )
    if out is not None:
        student.save(check_out(target, overwrite=overwrite))
        logger.info("Saved the student as %s. It does not need %s.", target, cache)
    return Distilled(
        student, teacher_scores, student.validation_scores, plain.validation_scores, stages.seconds
    )


@dataclass(frozen=True)
class _Stages:
    corpus: Corpus
    plan: Distillation
    settings: Settings
    chosen: Collection[str]
    cache: Path
    verbose: bool
    seconds: dict[str, float] = field(default_factory=dict)

    def plain(self) -> AspectClassifier:
        folder = self._folder("plain", self.settings)
        if not folder.exists():
            from keras_lfm.training.fit import fit_corpus

            logger.info("Plain model: training on the true labels alone.")
            with self._timed("plain"):
                save_folder(fit_corpus(self.corpus, self.settings, verbose=self.verbose), folder)
        return load(folder, precision="exact")

    def teach(
        self, candidates: Sequence[str], plain: AspectClassifier
    ) -> tuple[list[str], Targets, Scores]:
        from keras_lfm.training.validation import score_at_best_threshold

        corpus = self.corpus
        with self._timed("teacher"):
            predict = self._teacher()
            scores = score_at_best_threshold(predict(corpus.validation.texts), corpus.validation)[1]
        logger.info("The teacher's validation micro-F1 is %.1f.", 100 * scores.micro_f1)
        with self._timed("choosing"):
            texts = lessons.choose_texts(
                candidates, corpus, self.plan.budget, plain.predict_proba, self.settings.seed
            )
        with self._timed("labelling"):
            return texts, predict(texts), scores

    def student(
        self, texts: Sequence[str], targets: Targets, *, count_as_seen: bool
    ) -> AspectClassifier:
        """Train the student. Texts whose labels were given count as seen, as true ones do."""
        import keras

        from keras_lfm.workflows.distill.student import fit_student, student_settings

        count = len(texts) + len(self.corpus.train)
        epochs, is_pretrained = self.plan.student_epochs, self.corpus.is_pretrained
        settings = student_settings(
            self.settings, epochs, count, self.chosen, is_pretrained=is_pretrained
        )
        folder = self._folder("student", settings, texts, hashlib.sha256(targets.data).hexdigest())
        if not folder.exists():
            recipe = ", ".join(f"{name} {getattr(settings, name)}" for name in STUDENT_DEFAULTS)
            logger.info("Student: %s more texts, with %s.", f"{len(texts):,}", recipe)
            # Each backend keeps the state of its random numbers in its own form.
            checkpoint = folder.with_suffix(f".{keras.config.backend()}.npz")
            with self._timed("student"):
                trained = fit_student(
                    self.corpus, texts, targets, settings, checkpoint, verbose=self.verbose
                )
            if count_as_seen:
                seen = np.union1d(trained.fingerprints, fingerprint(texts))
                trained = replace(trained, fingerprints=seen)
            save_folder(trained, folder)
            checkpoint.unlink()
        return load(folder, precision="exact")

    def _teacher(self) -> Callable[[Sequence[str]], Targets]:
        plan, train, teacher = self.plan, self.corpus.train, self.plan.teacher
        if not isinstance(teacher, str):
            return lambda texts: _ask(teacher, texts, train.aspects, verbose=self.verbose)

        from keras_lfm.workflows.distill.fine_tuning import CachedTeacher

        seed = self.settings.seed
        return CachedTeacher(train, plan, seed, self.cache, verbose=self.verbose).predict_proba

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start

    def _folder(self, stage: str, settings: Settings, *facts: object) -> Path:
        return self.cache / stage_name(
            stage, __version__, self.corpus.digest, asdict(settings), *facts
        )


def _check_teacher(plan: Distillation, unlabelled: object, teacher_labels: object) -> None:
    if teacher_labels is not None:
        if unlabelled is not None or plan.teacher != Distillation.teacher:
            raise SettingsError(
                "The teacher's labels stand in for the teacher and for the unlabelled texts. Give "
                "either those labels or the other two."
            )
    elif isinstance(plan.teacher, str):
        for module in ("transformers", "torch"):
            require(module, extra="distill")


def _ask(
    teacher: Predictor, texts: Sequence[str], aspects: Sequence[str], *, verbose: bool
) -> Targets:
    """Have a teacher of the user's label `texts`, and put its aspects in the order of ours."""
    theirs = [match_key(name) for name in getattr(teacher, "aspects", aspects)]
    if absent := [name for name in aspects if match_key(name) not in theirs]:
        raise SettingsError(f"The teacher's aspects lack {listing(absent)}. Use the data's names.")
    parts = [np.empty((0, len(theirs), len(CLASSES)), np.float32)]
    with Meter("Labelling", len(texts), verbose=verbose) as meter:
        for start in range(0, len(texts), _ASKED_AT_ONCE):
            batch = list(texts[start : start + _ASKED_AT_ONCE])
            part = np.asarray(teacher.predict_proba(batch), np.float32)
            if part.shape != (shape := (len(batch), len(theirs), len(CLASSES))):
                raise SettingsError(
                    f"The teacher's predict_proba must return the shape {shape}: texts, aspects, "
                    f"and {', '.join(CLASSES)}. Received: {part.shape}"
                )
            if (part < 0).any() or not np.allclose(part.sum(axis=-1), 1, atol=0.02):
                raise SettingsError(
                    "The teacher's predict_proba must return probabilities that add up to 1 for "
                    "each text and aspect. If those are logits, take their softmax."
                )
            parts.append(part)
            meter.advance(len(batch))
    return np.concatenate(parts).take([theirs.index(match_key(name)) for name in aspects], axis=1)


def _batches(unlabelled: str | os.PathLike[str] | Iterable[str]) -> Iterator[list[str]]:
    if isinstance(unlabelled, str | os.PathLike):
        yield from stream_texts(unlabelled, ReadOptions())
        return
    check_column(unlabelled)
    texts, start = iter(unlabelled), 0
    while batch := as_texts(islice(texts, _READ_AT_ONCE), start=start):
        yield batch
        start += len(batch)
