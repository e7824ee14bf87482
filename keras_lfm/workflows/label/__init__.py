"""Labelling a sample of texts with a language model, or laying it out for people to label."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_lfm.classifier import as_examples
from keras_lfm.common.checks import check_integer
from keras_lfm.common.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.common.messages import counted, listing, logger
from keras_lfm.data import Examples, read_examples
from keras_lfm.data.answers import with_reading
from keras_lfm.data.examples import Labels
from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.data.label_sheet import label_sheet, write_label_sheet
from keras_lfm.data.labels import UNKNOWN_CELL
from keras_lfm.data.options import ReadOptions
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.files import writing
from keras_lfm.files.table import Table, match_key
from keras_lfm.metrics import Scores, score
from keras_lfm.workflows.aspect_file import read_aspects
from keras_lfm.workflows.label.answers import AnswerLog, ask_all, digest, why
from keras_lfm.workflows.label.prompt import Prompt, as_comments, choose_examples
from keras_lfm.workflows.llm import LLM, OPENAI_URL, LLMError, Messages, estimate_tokens
from keras_lfm.workflows.sampling import Texts, draw_sample

SAMPLE_SIZE = 2000
ANSWERS_FILE = "llm-answers.jsonl"

_SMALL_CONTEXT = 4096
_FEW_TEXTS = 20  # which may well have no opinion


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
    overwrite: bool = False,
    exact_cells: bool = False,
    options: ReadOptions | None = None,
    **reading: Any,
) -> Labelled:
    """Have a language model label a sample of texts, and write a sheet that `train` reads.

    Every usable answer is kept in `llm-answers.jsonl`, beside `out`, and is not asked for again.

    Args:
        aspects: A TOML file as `discover` drafts it, or a mapping of names to descriptions.
        texts: A file, a dataset's name, "-" for standard input, a DataFrame, or the texts.
        llm: The model, or just its name. Without one the sheet is blank, for people to fill in.
        out: The sheet. Running again, or with a larger `n`, adds to one that nobody has changed.
        n: The size of the sample. A larger sample with the same seed contains a smaller one.
        seed: Chooses the sample.
        examples: Labelled texts, as `Examples` or anything that `read_examples` reads, of which
            up to 50 are shown to the model. Those shown are left out of the sample.
        check: Texts with true labels, given likewise. The model labels them too, to measure its
            agreement. They are left out of the sample, and so remain fit for a test.
        dry_run: Send and write nothing, but say what would be sent.
        overwrite: Replace whatever is at `out`.
        exact_cells: In CSV and TSV, put no apostrophe before a text that a spreadsheet may run.
        options: How to read `texts`, where that is not detected.
        **reading: Any field of `options`, such as `text_column`. Only `rename` is for the
            files of `examples` and `check`.

    Raises:
        LLMError: If the server refuses the key or the model, or most answers are of no use.
    """
    check_integer("n", n)
    check_integer("seed", seed, minimum=0)
    llm, out = LLM(llm) if isinstance(llm, str) else llm, os.fspath(out)
    if llm is None and (examples is not None or check is not None):
        raise SettingsError("--examples and --check are for a language model. Name it with --llm.")
    options = with_reading(options, reading)
    descriptions = read_aspects(aspects)
    sources = [
        os.fspath(each) for each in (texts, examples, check) if isinstance(each, str | os.PathLike)
    ]
    overwrite = overwrite or dry_run
    writing.check_target(out, *sources, overwrite=overwrite or llm is not None)
    shown, truth = _read_examples_and_truth(examples, check, tuple(descriptions), options)
    draw = partial(_draw, texts, n, seed, options, [*shown.texts, *truth.texts], out)
    if llm is None:
        sample = draw()
        if not dry_run:
            sheet = label_sheet(sample, tuple(descriptions))
            write_label_sheet(sheet, out, overwrite=overwrite, exact_cells=exact_cells)
        return _left_to_people(sample, tuple(descriptions), out, dry_run)

    prompt, path = Prompt(descriptions, shown), Path(out).expanduser()
    log = AnswerLog(path.with_name(ANSWERS_FILE), llm, prompt)
    log.read()
    writing.refuse_existing(out, overwrite=overwrite or log.can_resume(path))
    run = _Labelling(llm, prompt, log, draw(), truth)
    return run.preview() if dry_run else run.complete(out, overwrite, exact_cells)


def _draw(
    texts: Texts, n: int, seed: int, options: ReadOptions, leave_out: list[str], out: str
) -> Table:
    sample = draw_sample(texts, n, seed, options, leave_out)
    writing.check_fits(sample, out)
    if len(sample) < n:
        logger.info("%s has only %s to label.", sample.name, counted(len(sample), "distinct text"))
    return sample


def _left_to_people(sample: Table, aspects: tuple[str, ...], out: str, dry_run: bool) -> Labelled:
    logger.info(
        "%s %s to %s, with blank labels. Fill it in from the top, and give it to `keras-lfm "
        "train`. To have a language model fill it in, add --llm.",
        "Would write" if dry_run else "Wrote",
        counted(len(sample), "text"),
        out,
    )
    unknown = np.full((len(sample), len(aspects)), UNKNOWN, np.int8)
    return Labelled(Examples(sample.strings(0), aspects, unknown, UNKNOWN))


def _read_examples_and_truth(
    examples: Any, check: Any, aspects: tuple[str, ...], options: ReadOptions
) -> tuple[Examples, Examples]:
    """Return the texts to show to the model, and the others to check it on."""
    shown = _read_labels(examples, "train", aspects, options.rename)
    if examples is not None and not (shown := choose_examples(shown)):
        raise DataError("No example has a label for every aspect. Add the missing columns.")
    truth = _read_labels(check, "test", aspects, options.rename)
    if truth.labelled_by:
        logger.info("The labels to check are model-labelled, by %s.", listing(truth.labelled_by))
    # A model that is shown the answer to a text cannot be checked on it.
    truth = truth.select(~np.isin(fingerprint(truth.texts), fingerprint(shown.texts)))
    if check is not None and not truth:
        raise DataError("Every text to check is shown as an example. Give --check other texts.")
    return shown, truth


def _read_labels(data: Any, split: str, aspects: tuple[str, ...], rename: Any) -> Examples:
    """Read the labels that `data` has for `aspects`. `None` stands for no texts."""
    if data is None:
        return Examples([], aspects, np.empty((0, len(aspects)), np.int8))
    found = as_examples(read_examples(data, split=split, rename=rename) if rename else data, split)
    keys = set(map(match_key, found.aspects))
    missing = [aspect for aspect in aspects if match_key(aspect) not in keys]
    if len(missing) == len(aspects):
        raise DataError(
            f"The labelled texts have the aspects {listing(found.aspects)}, and none of "
            f"{listing(aspects)}. Use the same names in both files, or --rename."
        )
    if missing:
        logger.info("The labelled texts have no labels for %s.", listing(missing))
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
        self._announce("Would send")
        return self._result()

    def complete(self, out: str, overwrite: bool, exact_cells: bool) -> Labelled:
        with self.log.locked():
            self.log.read()  # again, since another run may have ended meanwhile
            writing.refuse_existing(out, overwrite=overwrite or self._resumes(out))
            failure = None
            if unasked := self._announce("Sending"):
                try:
                    failure = ask_all(self.llm, self.prompt, self.log, unasked)
                finally:
                    logger.info(
                        "Used %s in and %s out. The answers are kept in %s.",
                        counted(self.log.tokens_in, "token"),
                        f"{self.log.tokens_out:,}",
                        self.log.path,
                    )
            self._report_unknowns(failure)
            result = self._result()
            if len(self.sample) > _FEW_TEXTS and not (result.examples.labels > NIL).any():
                raise LLMError(
                    f"The model found no opinion in {counted(len(self.sample), 'text')}. Check "
                    "that the aspects fit the texts, or try a larger model or --examples."
                )
            self._write(result.examples, out, overwrite or self._resumes(out), exact_cells)
        return result

    @cached_property
    def _comments(self) -> list[str]:
        return as_comments(self.sample)

    @cached_property
    def _texts(self) -> list[str]:
        return list(dict.fromkeys([*self.truth.texts, *self._comments]))

    def _resumes(self, out: str) -> bool:
        return self.log.can_resume(Path(out).expanduser(), self._comments)

    def _is_settled(self, text: str) -> bool:
        """Whether it has labels or a refusal. A malformed or cut answer deserves another try."""
        reply = self.log.get(text)
        return reply is not None and (reply.fault == "refused" or bool(self.prompt.read(reply)))

    def _announce(self, verb: str) -> list[str]:
        """Say where the texts without an answer go and what they cost, and return them."""
        unasked = [text for text in self._texts if not self._is_settled(text)]
        if kept := len(self._texts) - len(unasked):
            logger.info("%s has the answers for %s already.", self.log.path, counted(kept, "text"))
        if kept and self.log.has_unclaimed:
            logger.info(
                "They name no server, and count as this one's from now on. If they came from "
                "another, delete the file."
            )
        if outdated := len(self.log.outdated.intersection(map(digest, unasked))):
            logger.info(
                "The prompt, the model or the server has changed since %s were answered, so those "
                "answers are not used.",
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
        if longest > 0.8 * _SMALL_CONTEXT and self.llm.server != OPENAI_URL:
            logger.warning(
                "A request takes up to about %s tokens. Make sure that the server's context holds "
                "that. Ollama silently cuts a prompt longer than OLLAMA_CONTEXT_LENGTH.",
                f"{longest:,}",
            )
        return unasked

    def _report_unknowns(self, failure: LLMError | None) -> None:
        """Say which texts have no labels and why, and fail if those are the greater part."""
        unusable = [
            reply
            for reply in map(self.log.get, self._texts)
            if not (reply and self.prompt.read(reply))
        ]
        faults = Counter((r.fault or "malformed") if r else "not answered" for r in unusable)
        summary = ", ".join(f"{count:,} {fault}" for fault, count in faults.items())
        if 2 * len(unusable) > len(self._texts):
            last = unusable[-1] or failure
            assert last is not None
            raise LLMError(
                f"{len(unusable):,} of {len(self._texts):,} answers could not be used: {summary}. "
                f"{why(last)}"
            )
        if unusable:
            logger.warning(
                "The labels of %s are unknown, and marked %s: %s. %sRunning this again asks only "
                "for those, but for any that were refused.",
                counted(len(unusable), "text"),
                UNKNOWN_CELL,
                summary,
                f"{failure} " if failure else "",
            )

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
        labels = self._labels(self._comments)
        return Labelled(
            Examples(texts, aspects, labels, UNKNOWN, labelled_by=(self.llm.model,)),
            agreement if answered.any() else None,
            self.log.tokens_in,
            self.log.tokens_out,
            self.prompt.messages(self._comments[0]),
        )

    def _write(self, examples: Examples, out: str, overwrite: bool, exact_cells: bool) -> None:
        words = dict(enumerate(CLASSES)) | {UNKNOWN: UNKNOWN_CELL}
        verdicts = [
            {aspect: words[label] for aspect, label in zip(examples.aspects, row, strict=True)}
            for row in examples.labels.tolist()
        ]
        sheet = label_sheet(self.sample, examples.aspects, verdicts, self.llm.model)
        write_label_sheet(sheet, out, overwrite=overwrite, exact_cells=exact_cells)
        if out != writing.STANDARD_OUTPUT:
            self.log.add_sheet(Path(out).expanduser(), self._comments)
            logger.info(
                "Wrote %s to %s, model-labelled by %s. Correct what you like, and give it to "
                "`keras-lfm train`.",
                counted(len(examples), "text"),
                out,
                self.llm.model,
            )
