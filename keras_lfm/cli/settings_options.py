"""A flag for each field of `Settings`, and --settings for a file of them."""

import argparse
import typing
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

from keras_lfm.settings import Settings, read_settings_file

_METAVARS = {int: "N", float: "X", str: "NAME"}


def add_arguments(parser: argparse.ArgumentParser, *, without: Collection[str] = ()) -> None:
    group = parser.add_argument_group("settings")
    group.add_argument(
        "--settings", type=Path, metavar="FILE", help="a JSON or TOML file of these; flags win"
    )
    for setting in fields(Settings):
        if setting.name in without:
            continue
        kind: Any = (typing.get_args(setting.type) or [setting.type])[0]
        options: dict[str, Any]
        if kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif choices := setting.metadata["choices"]:
            options = {"choices": choices}
        else:
            options = {"type": kind, "metavar": _METAVARS[kind]}
        default = "" if setting.default is None else f" (default: {setting.default})"
        flag = "--" + setting.name.replace("_", "-")
        group.add_argument(flag, help=setting.metadata["meaning"] + default, **options)


def read(args: argparse.Namespace, *, without: Collection[str] = ()) -> Settings:
    return Settings.from_mapping(given(args, without=without))


def given(args: argparse.Namespace, *, without: Collection[str] = ()) -> dict[str, Any]:
    """Gather only the settings that the user set, in the file or by flag."""
    from_file = read_settings_file(args.settings) if args.settings else {}
    flags = {setting.name: getattr(args, setting.name) for setting in fields(Settings)}
    by_flag = {
        name: value for name, value in flags.items() if value is not None and name not in without
    }
    return {**from_file, **by_flag}
