"""Write api.md, beside this script, from the docstrings of the public names: `make docs`."""

import dataclasses
import functools
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
MODULES = [
    "",
    ".layers",
    ".models",
    ".data",
    ".data.tfds",
    ".text",
    ".metrics",
    ".reports",
    ".spark",
]
_INTRODUCTION = """# API reference

These are the public names. `make docs` writes this page from their docstrings, so edit those.
"""


def page() -> str:
    parts = [_INTRODUCTION]
    shown: set[object] = set()
    modules = [importlib.import_module(f"keras_lfm{name}") for name in MODULES]
    for module in modules:
        items = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        items = {name: item for name, item in items.items() if callable(item) and item not in shown}
        shown.update(items.values())
        if items:
            links = ", ".join(f"[`{name}`](#{name.lower()})" for name in items)
            parts += [f"## `{module.__name__}`\n", f"{links}\n"]
        for name, item in items.items():
            parts += [f"### `{name}`\n", *_describe(name, item)]
    return "\n".join(parts)


def _describe(name: str, item: Any) -> Iterator[str]:
    fields = dataclasses.fields(item) if dataclasses.is_dataclass(item) else ()
    settings = [field for field in fields if "meaning" in field.metadata]
    if not (settings or (inspect.isclass(item) and issubclass(item, Exception))):
        call = textwrap.fill(name + _arguments(item), 100, subsequent_indent="    ")
        yield f"```text\n{call}\n```\n"
    yield _markdown(item)
    if settings:
        yield "".join(f"- `{s.name}={s.default!r}`: {s.metadata['meaning']}.\n" for s in settings)
    for member, value in _members(item).items():
        is_property = isinstance(value, property | functools.cached_property)
        yield f"#### `{name}.{member}{'' if is_property else _arguments(value)}`\n"
        yield _markdown(value)


def _members(item: Any) -> dict[str, Any]:
    """Find the public methods and properties that this package's classes give a docstring."""
    ours = [
        base for base in getattr(item, "__mro__", ()) if base.__module__.startswith("keras_lfm")
    ]
    kinds = (property, functools.cached_property, classmethod, staticmethod)
    return {
        name: getattr(item, name)
        for base in ours
        for name, value in vars(base).items()
        if (isinstance(value, kinds) or inspect.isfunction(value))
        and value.__doc__
        and not name.startswith("_")
    }


def _arguments(item: Any) -> str:
    signature = inspect.signature(item.__init__ if inspect.isclass(item) else item)
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(plain))


def _markdown(item: Any) -> str:
    """Turn a docstring's sections into lists, and its example into a block of code."""

    def section(match: re.Match[str]) -> str:
        title, body = match[1], textwrap.dedent(match[2]).strip()
        if body.startswith(">>>"):
            return f"```pycon\n{body}\n```\n\n"
        body = re.sub(r"^([\w*]+):", r"- `\1`:", body, flags=re.MULTILINE)
        return f"**{title}**\n\n{body}\n\n"

    text = inspect.cleandoc(item.__doc__ or "") + "\n"
    return (
        re.sub(r"^(\w[\w ]*):\n((?: {4}.*\n|\n)+)", section, text, flags=re.MULTILINE).strip()
        + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
