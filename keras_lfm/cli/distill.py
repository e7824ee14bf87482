"""Train a classifier with a transformer's help, and save it."""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from keras_lfm.cli import flags
from keras_lfm.cli.printing import print_side_by_side
from keras_lfm.cli.train import add_training, prepare_training
from keras_lfm.data.answers import stream_texts
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_data
from keras_lfm.workflows.distill import distill
from keras_lfm.workflows.distill.plan import PRECISIONS, Distillation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training(parser)
    group = parser.add_argument_group("distillation")
    meaning = "texts for the teacher to label (default: made up)"
    flags.add_second_file(group, "unlabelled", "FILE", meaning)
    add = group.add_argument
    add("--budget", type=int, metavar="N", help="the most texts to label (default: up to 60,000)")
    add("--teacher", metavar="NAME", help="a Hugging Face encoder or its folder (default: auto)")
    add("--teacher-labels", metavar="DATA", help="labels from elsewhere, in place of a teacher")
    add("--teacher-learning-rate", type=float, metavar="X", help="(default: by the teacher's size)")
    add("--teacher-epochs", type=int, metavar="N", help="(default: 5, or more for few texts)")
    add("--teacher-precision", choices=PRECISIONS, help="(default: auto, which may be bfloat16)")
    add("--student-epochs", type=int, metavar="N", help="(default: 4, or more for few texts)")
    add("--cache", type=Path, metavar="FOLDER", help="for finished stages (default: MODEL.distill)")
    flags.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    changes = flags.read_settings(args)
    plan = Distillation(**flags.read_fields(args, Distillation))
    examples, validation = prepare_training(args)
    given = None
    if args.teacher_labels is not None:
        given = read_data(args.teacher_labels, "train", flags.read_options(args))
    result = distill(
        examples,
        None if args.unlabelled is None else chain.from_iterable(_unlabelled(args)),
        teacher_labels=given,
        validation=validation,
        plan=plan,
        out=args.out,
        overwrite=args.overwrite,
        cache=args.cache,
        **changes,
    )
    scores = {"teacher": result.teacher, "student": result.student, "plain": result.plain}
    labelled_by = (validation or examples).labelled_by
    print_side_by_side(scores, "Validation", as_json=args.json, labelled_by=labelled_by)


def _unlabelled(args: argparse.Namespace) -> Iterator[list[str]]:
    with flags.reading_second_file(args, "unlabelled") as options:
        yield from stream_texts(args.unlabelled, ReadOptions(**options))
