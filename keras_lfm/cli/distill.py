"""Train a classifier with a transformer's help, and save it."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, fields
from itertools import chain
from pathlib import Path

from keras_lfm.cli import data_options, settings_options, training_options
from keras_lfm.cli.score_table import print_side_by_side
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import stream_texts
from keras_lfm.errors import DataError
from keras_lfm.workflows.distill import distill
from keras_lfm.workflows.distill.plan import PRECISIONS, Distillation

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
    add("--teacher-precision", choices=PRECISIONS, help="(default: auto, which may be bfloat16)")
    add("--student-epochs", type=int, metavar="N", help="(default: 4, or more for few texts)")
    add("--cache", type=Path, metavar="FOLDER", help="for finished stages (default: MODEL.distill)")
    settings_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    changes = settings_options.given(args)
    flags = {field.name: getattr(args, field.name) for field in fields(Distillation)}
    plan = Distillation(**{name: value for name, value in flags.items() if value is not None})
    examples, validation = training_options.read(args)
    given = None
    if args.teacher_labels is not None:
        given = data_options.read(args.teacher_labels, args, split="train")
    training_options.select_devices(args)
    result = distill(
        examples,
        None if args.unlabelled is None else chain.from_iterable(_unlabelled(args)),
        teacher_labels=given,
        validation=validation,
        plan=plan,
        out=args.out,
        cache=args.cache,
        **changes,
    )
    scores = {"teacher": result.teacher, "student": result.student, "plain": result.plain}
    if args.json:
        print(json.dumps({name: own and asdict(own) for name, own in scores.items()}))
    else:
        known = {name: own for name, own in scores.items() if own}
        print_side_by_side(known, "Validation", labelled_by=(validation or examples).labelled_by)


def _unlabelled(args: argparse.Namespace) -> Iterator[list[str]]:
    options = ReadOptions(**{name: getattr(args, f"unlabelled_{name}") for name in _READING})
    try:
        yield from stream_texts(args.unlabelled, options)
    except DataError as error:
        flags = ", ".join(f"--unlabelled-{name.replace('_', '-')}" for name in _READING)
        raise DataError(f"{error}\nFor the unlabelled file, the flags are {flags}.") from error
