"""The groups of flags that several commands share, each followed by the function that reads it."""

import argparse
import os
import sys
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from keras_lfm.common.checks import check_choice
from keras_lfm.data.options import ReadOptions, each_of
from keras_lfm.errors import DataError, SettingsError
from keras_lfm.extras import require
from keras_lfm.settings import Settings, read_settings_file
from keras_lfm.workflows.llm import LLM

BACKENDS = ("tensorflow", "jax", "torch")
PER_FILE = ("text_column", "sheet", "encoding")
"""The reading options of which a command's second file has its own."""

_METAVARS = {int: "N", float: "X", str: "NAME"}


def spell(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_switches(parser: argparse.ArgumentParser, **meanings: str) -> None:
    for name, meaning in meanings.items():
        parser.add_argument(spell(name), action="store_true", help=meaning)


def add_out(parser: argparse.ArgumentParser, default: str, meaning: str) -> None:
    meaning += f" (default: {default})"
    parser.add_argument("--out", metavar="FILE", default=default, help=meaning)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    add_switches(parser, overwrite="replace a model or a table that is already there")


def add_exact_cells(parser: argparse.ArgumentParser) -> None:
    meaning = "in CSV and TSV, put no apostrophe before cells that a spreadsheet may run"
    add_switches(parser, exact_cells=meaning)
    meaning = "put that apostrophe (the default)"
    parser.add_argument("--escape-formulas", dest="exact_cells", action="store_false", help=meaning)


def add_fields(
    group: Any, kind: Any, choices: Mapping[str, Sequence[str]] | None = None, /, **meanings: str
) -> None:
    """Add a flag for each named field of the dataclass `kind`, which has its type and default."""
    types = {field.name: field.type for field in fields(kind)}
    for name, meaning in meanings.items():
        value_type: Any = (typing.get_args(types[name]) or [types[name]])[0]
        options: dict[str, Any]
        if value_type is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif choices and choices.get(name):
            options = {"choices": choices[name]}
        else:
            options = {"type": value_type, "metavar": _METAVARS[value_type]}
        if (default := getattr(kind, name)) is not None:
            meaning += f" (default: {default})"
        group.add_argument(spell(name), help=meaning, **options)


def read_fields(args: argparse.Namespace, kind: Any) -> dict[str, Any]:
    """Return those fields of the dataclass `kind` whose flags were given."""
    values = {field.name: getattr(args, field.name, None) for field in fields(kind)}
    return {name: value for name, value in values.items() if value is not None}


class _Repeatable(argparse.Action):
    """Keeps a flag's one value, or a tuple of them if it is repeated."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        earlier = each_of(getattr(args, self.dest))
        setattr(args, self.dest, (*earlier, value) if earlier else value)


def add_reading(parser: argparse.ArgumentParser, *, labelled: bool = True) -> None:
    """Add the flags for reading a file, and those for its labels if it is `labelled`."""
    add = parser.add_argument_group("reading (detected unless given)").add_argument

    def add_repeatable(flag: str, metavar: str, meaning: str) -> None:
        add(flag, action=_Repeatable, metavar=metavar, help=f"{meaning}; can be repeated")

    add_repeatable("--text-column", "COLUMN", "the column of texts, or a path such as data.text")
    add_repeatable("--pros", "COLUMN", 'answers to "what was good?"')
    add_repeatable("--cons", "COLUMN", 'answers to "what was bad, or could be better?"')
    meaning = "keep non-answers, copies, quoted mail and boilerplate, and heed no header"
    add("--as-written", action="store_true", default=None, help=meaning)
    add_repeatable("--sheet", "SHEET", "the sheet of a workbook, by name or position")
    add("--encoding", metavar="NAME", help="the encoding of a text file, such as cp1252")
    add("--header-rows", type=int, metavar="N", help="the rows above the data; 0 for no header")
    if not labelled:
        return
    add("--labels", metavar="MAP", help="what codes mean, as in --labels=0=nil,1=positive")
    add("--aspects", metavar="COLUMN,...", help="the columns to read, if each aspect has one")
    add("--aspect-column", metavar="COLUMN", help="the aspects, if each has a row of its own")
    add("--polarity-column", metavar="COLUMN", help="the polarities beside --aspect-column")
    add("--opinions-column", metavar="COLUMN", help="the column that lists a text's opinions")
    add(
        "--partly-labelled",
        metavar="COLUMN,...",
        help="aspects whose long stretches of empty cells were never labelled; `rows` for rows "
        "without any label",
    )
    meaning = "rename aspects; one NEW for several merges them, and OLD= drops one"
    add("--rename", metavar="OLD=NEW,...", help=meaning)


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**read_fields(args, ReadOptions))


def add_second_file(group: Any, name: str, metavar: str, meaning: str) -> None:
    """Add the flag --NAME for a further file, and --NAME-sheet and the like for reading it."""
    group.add_argument(spell(name), metavar=metavar, help=meaning)
    for option in PER_FILE:
        meaning = f"{spell(option)} for that file"
        group.add_argument(spell(f"{name}_{option}"), metavar="NAME", help=meaning)


@contextmanager
def reading_second_file(args: argparse.Namespace, name: str) -> Iterator[dict[str, Any]]:
    """Yield that file's own reading options, and name their flags if it cannot be read."""
    try:
        yield {option: getattr(args, f"{name}_{option}") for option in PER_FILE}
    except DataError as error:
        own = ", ".join(spell(f"{name}_{option}") for option in PER_FILE)
        raise DataError(f"{spell(name)}: {error} For that file, the flags are {own}.") from error


def add_settings(parser: argparse.ArgumentParser, *, without: Sequence[str] = ()) -> None:
    group = parser.add_argument_group("settings")
    meaning = "a JSON or TOML file of these; flags win"
    group.add_argument("--settings", type=Path, metavar="FILE", help=meaning)
    about = {each.name: each.metadata for each in fields(Settings) if each.name not in without}
    choices = {name: each["choices"] for name, each in about.items()}
    add_fields(group, Settings, choices, **{name: each["meaning"] for name, each in about.items()})


def read_settings(args: argparse.Namespace, *, without: Sequence[str] = ()) -> dict[str, Any]:
    """Return only the settings that the user set, in the file or by flag."""
    from_file = read_settings_file(args.settings) if args.settings else {}
    by_flag = read_fields(args, Settings)
    return from_file | {name: value for name, value in by_flag.items() if name not in without}


def add_llm(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("language model")
    add = group.add_argument
    add("--llm", metavar="MODEL", help="send texts to this model; without it nothing is sent")
    add_fields(
        group,
        LLM,
        base_url="such as http://localhost:11434/v1, whose key is in KERAS_LFM_LLM_KEY "
        "(default: OPENAI_BASE_URL or else OpenAI, with OPENAI_API_KEY)",
        concurrency="the most requests at once",
        timeout="how many seconds to wait for an answer",
        retries="how often to repeat a request that failed",
    )


def read_llm(args: argparse.Namespace) -> LLM | None:
    if args.llm is not None:
        return LLM(**read_fields(args, LLM) | {"model": args.llm})
    if args.base_url is not None:
        raise SettingsError("--base-url names only the server. Name its model with --llm.")
    return None


def add_backend(parser: argparse.ArgumentParser) -> None:
    meaning = "the Keras backend (default: $KERAS_BACKEND, or as Keras is set up)"
    parser.add_argument("--backend", choices=BACKENDS, help=meaning)


def select_backend(name: str | None) -> None:
    """Choose Keras's backend. Keras reads it once, on import, so call this before that."""
    # TensorFlow's notes on processors and missing GPUs would bury our own messages.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    name = name or os.environ.get("KERAS_BACKEND")
    if not name:
        return
    check_choice("KERAS_BACKEND", name, BACKENDS)
    if name != "tensorflow":
        require(name, extra=name)
    if (keras := sys.modules.get("keras")) and keras.config.backend() != name:
        raise SettingsError(
            f"Keras already runs on {keras.config.backend()} in this process. Set "
            f"KERAS_BACKEND={name} before it is imported."
        )
    os.environ["KERAS_BACKEND"] = name
