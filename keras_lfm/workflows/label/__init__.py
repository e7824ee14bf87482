"""Labelling a sample of texts with a language model, or laying it out for people to label."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_lfm.checks import check_integer
from keras_lfm.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.classifier import as_examples
from keras_lfm.data import Examples
from keras_lfm.data.examples import Labels, match_key
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.label_sheet import UNKNOWN_CELL, label_sheet, write_label_sheet
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files import writing
from keras_lfm.files.table import Table
from keras_lfm.messages import counted, listing, logger
from keras_lfm.metrics import Scores, score
from keras_lfm.workflows.aspect_file import read_aspects
from keras_lfm.workflows.label.answers import AnswerLog, ask_all, digest
from keras_lfm.workflows.label.prompt import Prompt, choose_examples
from keras_lfm.workflows.llm import LLM, OPENAI_URL, LLMError, Messages, estimate_tokens
from keras_lfm.workflows.sampling import Texts, draw_sample

SAMPLE_SIZE = 2000
ANSWERS_FILE = "llm-answers.jsonl"

_SMALL_CONTEXT = 4096


@dataclass(frozen=True)
class Labelled:
    """What `label` made.

    Attributes:
        examples: The sample, ready for `fit`. Labels that no model gave are unknown.
        agreement: The model's scores against the true labels in `check`, if that was given.
        tokens_in: The tokens of prompts that this run used, as the server counted them.
        tokens_out: The tokens of answers, likewise.
        prompt: The messages for the sample's first text, if there is a model.
    """

    examples: Examples
    agreement: Scores | None = None
    tokens_in: int = 0
    tokens_out: int = 0
    prompt: Messages = ()


def label(
    aspects: str | os.PathLike[str] | Mapping[str, str],
    texts: Texts,
    *,
    llm: LLM | str | None = None,
    out: str | os.PathLike[str] = "labels.xlsx",
    n: int = SAMPLE_SIZE,
    seed: int = 0,
    examples: Any = None,
    check: Any = None,
    dry_run: bool = False,
    options: ReadOptions | None = None,
) -> Labelled:
    """Have a language model label a sample of texts, and write a sheet that `train` reads.

    Every answer is kept in `llm-answers.jsonl`, beside `out`, and is not asked for again.

    Args:
        aspects: A TOML file as `discover` drafts it, or a mapping of names to descriptions.
        texts: A file, a dataset's name, "-" for standard input, or the texts themselves.
        llm: The model, or just its name. Without one the sheet is blank, for people to fill in.
        out: The sheet. It replaces only a model's sheet that nobody has changed.
        n: The size of the sample. A larger sample with the same seed contains a smaller one.
        seed: Chooses the sample.
        examples: Labelled texts, as `Examples` or anything that `read_examples` reads, of which
            up to 50 are shown to the model. Those shown are left out of the sample.
        check: Texts with true labels, given likewise. The model labels them too, to measure its
            agreement. They are left out of the sample, and so remain fit for a test.
        dry_run: Send and write nothing, but say what would be sent.
        options: How to read `texts`, where that is not detected.

    Raises:
        LLMError: If the server refuses the key or the model, or keeps failing.
    """
    check_integer("n", n)
    check_integer("seed", seed, minimum=0)
    llm, out = LLM(llm) if isinstance(llm, str) else llm, os.fspath(out)
    if llm is None and (examples is not None or check is not None):
        raise SettingsError("--examples and --check are for a language model. Name it with --llm.")
    descriptions = read_aspects(aspects)
    sources = [
        os.fspath(each) for each in (texts, examples, check) if isinstance(each, str | os.PathLike)
    ]
    writing.check_target(out, *sources, overwrite=llm is not None or dry_run)

    shown = _read_labels(examples, "train", tuple(descriptions))
    if examples is not None and not (shown := choose_examples(shown)):
        raise DataError("No example has a label for every aspect. Add the missing columns.")
    truth = _read_labels(check, "test", tuple(descriptions))
    if truth.labelled_by:
        logger.warning("The labels to check are model-labelled, by %s.", listing(truth.labelled_by))
    # A model that is shown the answer to a text cannot be checked on it.
    truth = truth.select(~np.isin(fingerprint(truth.texts), fingerprint(shown.texts)))
    if check is not None and not truth:
        raise DataError("Every text to check is shown as an example. Give --check other texts.")
    sample = draw_sample(texts, n, seed, options, leave_out=[*shown.texts, *truth.texts])
    writing.check_fits(sample, out)
    if len(sample) < n:
        logger.info("%s has only %s to label.", sample.name, counted(len(sample), "distinct text"))

    if llm is None:
        return _label_by_people(sample, tuple(descriptions), out, dry_run)
    prompt = Prompt(descriptions, shown)
    log = AnswerLog(Path(out).expanduser().with_name(ANSWERS_FILE), llm.model, prompt)
    run = _Labelling(llm, prompt, log, sample, truth)
    return run.preview() if dry_run else run.complete(out)


def _label_by_people(sample: Table, aspects: tuple[str, ...], out: str, dry_run: bool) -> Labelled:
    if not dry_run:
        write_label_sheet(label_sheet(sample, aspects), out)
    logger.info(
        "%s %s to %s, with blank labels. Fill it in from the top, and give it to `keras-lfm "
        "train`. To have a language model fill it in, add --llm.",
        "Would write" if dry_run else "Wrote",
        counted(len(sample), "text"),
        out,
    )
    unknown = np.full((len(sample), len(aspects)), UNKNOWN, np.int8)
    return Labelled(Examples(sample.strings(0), aspects, unknown, UNKNOWN))


def _read_labels(data: Any, split: str, aspects: tuple[str, ...]) -> Examples:
    """Read the labels that `data` has for `aspects`. `None` stands for no texts."""
    if data is None:
        return Examples([], aspects, np.empty((0, len(aspects)), np.int8))
    found = as_examples(data, split)
    keys = set(map(match_key, found.aspects))
    missing = [aspect for aspect in aspects if match_key(aspect) not in keys]
    if len(missing) == len(aspects):
        raise DataError(
            f"The labelled texts have the aspects {listing(found.aspects)}, and none of "
            f"{listing(aspects)}. Use the same names in both files."
        )
    if missing:
        logger.warning("The labelled texts have no labels for %s.", listing(missing))
    found = found.with_aspects(aspects)
    return found.select((found.labels != UNKNOWN).any(axis=1))


@dataclass(frozen=True)
class _Labelling:
    """The labelling of `sample`, and of the texts in `truth` to measure agreement."""

    llm: LLM
    prompt: Prompt
    log: AnswerLog
    sample: Table
    truth: Examples

    def preview(self) -> Labelled:
        self.log.read()
        self._announce("Would send")
        return self._result()

    def complete(self, out: str) -> Labelled:
        with self.log.locked():
            self.log.read()
            self._may_replace(out)
            failure = None
            if unasked := self._announce("Sending"):
                try:
                    failure = ask_all(self.llm, self.prompt, self.log, unasked)
                finally:
                    logger.info(
                        "Used %s in and %s out. Answers are kept in %s, and not asked for again.",
                        counted(self.log.tokens_in, "token"),
                        f"{self.log.tokens_out:,}",
                        self.log.path,
                    )
            self._report_unknowns(failure)
            result = self._result()
            if not (result.examples.labels > NIL).any():
                logger.warning(
                    "The model found no opinion at all. Try a larger one, or --examples."
                )
            self._write(result.examples, out)
        return result

    @property
    def _texts(self) -> list[str]:
        return list(dict.fromkeys([*self.truth.texts, *self.sample.strings(0)]))

    def _may_replace(self, out: str) -> bool:
        """Whether `out` is an untouched sheet of an earlier run. Any other file is an error."""
        is_ours = self.log.is_untouched(Path(out).expanduser())
        writing.check_target(out, overwrite=is_ours)
        return is_ours

    def _announce(self, verb: str) -> list[str]:
        """Say where the texts without an answer go and what they cost, and return them."""
        unasked = [text for text in self._texts if self.log.get(text) is None]
        if kept := len(self._texts) - len(unasked):
            logger.info("%s has the answers for %s already.", self.log.path, counted(kept, "text"))
        if outdated := len(self.log.outdated.intersection(map(digest, unasked))):
            logger.warning(
                "The prompt or the model has changed since %s were answered, so those answers "
                "are not used.",
                counted(outdated, "text"),
            )
        if not unasked:
            return []
        tokens = [estimate_tokens(self.prompt.messages(text)) for text in unasked]
        logger.info(
            "%s %s to %s: about %s tokens in, and %s out.",
            verb,
            counted(len(unasked), "text"),
            self.llm,
            f"{sum(tokens):,}",
            f"{len(unasked) * self.prompt.answer_tokens:,}",
        )
        longest = max(tokens) + self.prompt.answer_tokens
        if longest > 0.8 * _SMALL_CONTEXT and not self.llm.url.startswith(OPENAI_URL):
            logger.warning(
                "A request takes up to about %s tokens. Make sure that the server's context holds "
                "that. Ollama silently cuts a prompt longer than OLLAMA_CONTEXT_LENGTH.",
                f"{longest:,}",
            )
        return unasked

    def _report_unknowns(self, failure: LLMError | None) -> None:
        faults = Counter(
            (reply.fault or "malformed") if reply else "not answered"
            for reply in map(self.log.get, self._texts)
            if not (reply and self.prompt.read(reply))
        )
        summary = ", ".join(f"{count:,} {fault}" for fault, count in faults.items())
        if faults.total() == len(self._texts):
            advice = (
                f"See {self.log.path}, then change the model, or delete that file to ask again."
            )
            raise LLMError(f"No answer could be used: {summary}. {failure or advice}")
        if faults:
            logger.warning(
                "The labels of %s are unknown, and marked %s: %s.",
                counted(faults.total(), "text"),
                UNKNOWN_CELL,
                summary,
            )
        if failure:
            logger.warning("%s Running this again asks only for what was not answered.", failure)

    def _labels(self, texts: Sequence[str]) -> Labels:
        labels = np.full((len(texts), len(self.prompt.aspects)), UNKNOWN, np.int8)
        for row, reply in enumerate(map(self.log.get, texts)):
            labels[row] = (reply and self.prompt.read(reply)) or UNKNOWN
        return labels

    def _result(self) -> Labelled:
        texts, aspects = self.sample.strings(0), self.prompt.aspects
        given = self._labels(self.truth.texts)
        answered = (given != UNKNOWN).all(axis=1)
        agreement = score(self.truth.labels[answered], given[answered], aspects)
        return Labelled(
            Examples(texts, aspects, self._labels(texts), UNKNOWN, labelled_by=(self.llm.model,)),
            agreement if answered.any() else None,
            self.log.tokens_in,
            self.log.tokens_out,
            self.prompt.messages(texts[0]),
        )

    def _write(self, examples: Examples, out: str) -> None:
        words = dict(enumerate(CLASSES)) | {UNKNOWN: UNKNOWN_CELL}
        verdicts = [
            {aspect: words[label] for aspect, label in zip(examples.aspects, row, strict=True)}
            for row in examples.labels.tolist()
        ]
        sheet = label_sheet(self.sample, examples.aspects, verdicts, self.llm.model)
        write_label_sheet(sheet, out, overwrite=self._may_replace(out))
        if out != writing.STANDARD_OUTPUT:
            self.log.add_sheet(Path(out).expanduser())
            logger.info(
                "Wrote %s to %s, model-labelled by %s. Correct what you like, and give it to "
                "`keras-lfm train`.",
                counted(len(examples), "text"),
                out,
                self.llm.model,
            )
