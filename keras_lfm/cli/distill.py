"""Train a classifier with a transformer's help, and save it."""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, fields
from itertools import chain
from pathlib import Path

import keras_lfm
from keras_lfm.cli import data_options, settings_options, training_options
from keras_lfm.cli.score_table import print_side_by_side
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.streaming import stream_texts
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.messages import logger
from keras_lfm.storage.replace import check_target
from keras_lfm.training.distillation.plan import Distillation

_READING = ("text_column", "sheet", "encoding")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    training_options.add_arguments(parser)
    add = parser.add_argument_group("distillation").add_argument
    add("--unlabelled", metavar="FILE", help="texts for the teacher to label (default: made up)")
    for name in _READING:
        flag = name.replace("_", "-")
        add(f"--unlabelled-{flag}", metavar="NAME", help=f"--{flag} for that file")
    add("--budget", type=int, metavar="N", help="the most texts to label (default: up to 60,000)")
    add("--teacher", metavar="NAME", help="a Hugging Face encoder or its folder (default: auto)")
    add("--teacher-labels", metavar="DATA", help="labels from elsewhere, in place of a teacher")
    add("--teacher-learning-rate", type=float, metavar="X", help="(default: by the teacher's size)")
    add("--teacher-epochs", type=int, metavar="N", help="(default: 5, or more for few texts)")
    add("--student-epochs", type=int, metavar="N", help="(default: 4, or more for few texts)")
    add("--cache", type=Path, metavar="FOLDER", help="for finished stages (default: MODEL.distill)")
    settings_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = settings_options.read(args)
    flags = {field.name: getattr(args, field.name) for field in fields(Distillation)}
    plan = Distillation(**{name: value for name, value in flags.items() if value is not None})
    folder = args.out.expanduser()
    check_target(folder)
    cache = _cache(args.cache, folder.resolve())
    examples, validation = training_options.read(args)
    given = None
    if args.teacher_labels is not None:
        given = data_options.read(args.teacher_labels, args, split="train")
    training_options.select_devices(args)
    result = keras_lfm.distill(
        examples,
        None if args.unlabelled is None else chain.from_iterable(_unlabelled(args)),
        teacher_labels=given,
        validation=validation,
        plan=plan,
        settings=settings,
        cache=cache,
    )
    result.classifier.save(folder)
    logger.info("Saved the student as %s. It does not need %s.", folder, cache)
    scores = {"teacher": result.teacher, "student": result.student, "plain": result.plain}
    if args.json:
        print(json.dumps({name: own and asdict(own) for name, own in scores.items()}))
    else:
        print_side_by_side({name: own for name, own in scores.items() if own}, "Validation")


def _cache(given: Path | None, folder: Path) -> Path:
    cache = given.expanduser() if given else folder.with_name(folder.name + ".distill")
    if cache.resolve().is_relative_to(folder):
        raise SettingsError("--cache must lie outside --out, which is replaced as a whole.")
    return cache


def _unlabelled(args: argparse.Namespace) -> Iterator[list[str]]:
    options = ReadOptions(**{name: getattr(args, f"unlabelled_{name}") for name in _READING})
    try:
        yield from stream_texts(args.unlabelled, options)
    except DataError as error:
        # The reader's cure would otherwise name the flag for the labelled files.
        message = re.sub(r"--(text-column|sheet|encoding)\b", r"--unlabelled-\1", str(error))
        raise DataError(message) from error
