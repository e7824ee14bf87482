"""What was public in a release stays usable: names, arguments, flags and routes.

`public.json` lists them. Anything may be added to the package. To pin the additions at a release,
run `python -m tests.test_public > tests/public.json`, and check that no line was removed.
"""

import argparse
import importlib
import inspect
import json
from pathlib import Path

import pytest

from keras_lfm.cli.main import build_parser

PACKAGES = ["", ".layers", ".models", ".data", ".data.tfds", ".text", ".metrics", ".reports"]
PACKAGES += [".search"]
USED_BY_THE_MANUAL = [
    "keras_lfm.spark:add_predictions",
    "keras_lfm.data.reviews:read_reviews",
    "keras_lfm.data.catalogue:datasets",
    "keras_lfm.data.catalogue:fetch",
    "keras_lfm.data.catalogue:is_dataset_name",
    "keras_lfm.data.catalogue:names",
    "keras_lfm.extras:require",
]


def arguments_of(item):
    """As in a signature, but without types, and with `=` in place of each default value."""
    if not callable(item):
        return []
    if inspect.isclass(item) and issubclass(item, Exception):
        return []
    function = item.__init__ if inspect.isclass(item) else item
    arguments = []
    for name, argument in inspect.signature(function).parameters.items():
        stars = {argument.VAR_POSITIONAL: "*", argument.VAR_KEYWORD: "**"}.get(argument.kind, "")
        if argument.kind is argument.KEYWORD_ONLY and not any(a[0] == "*" for a in arguments):
            arguments.append("*")
        if name != "self":
            arguments.append(stars + name + ("" if argument.default is argument.empty else "="))
    return arguments


def members_of(item):
    """The public attributes that this package's own classes give to `item`."""
    ours = [
        base for base in getattr(item, "__mro__", ()) if base.__module__.startswith("keras_lfm")
    ]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    # Only Keras calls the `compute_` methods of a layer.
    return sorted(name for name in names if not name.startswith(("_", "compute_")))


def find(path):
    """The object at `module:name` or `module:name.member`."""
    module, _, name = path.partition(":")
    name, _, member = name.partition(".")
    item = getattr(importlib.import_module(module), name)
    if member in members_of(item):
        # A field without a default is no attribute of its class.
        return getattr(item, member, None)
    return getattr(item, member) if member else item


def faults(pinned, now):
    """The ways in which a call that fits the arguments `pinned` may not fit those of `now`."""

    def by_position(arguments):
        end = next((i for i, a in enumerate(arguments) if a[0] == "*"), len(arguments))
        return [argument.rstrip("=") for argument in arguments[:end]]

    found = [
        f"{argument} is gone or has lost its default"
        for argument in pinned
        if argument[0] != "*" and argument not in now and f"{argument}=" not in now
    ]
    found += [
        f"{argument} is new and has no default"
        for argument in now
        if argument[0] != "*" and argument[-1] != "=" and argument not in pinned
    ]
    if by_position(now)[: len(by_position(pinned))] != by_position(pinned):
        found.append("the positional arguments have moved")
    if any(a.startswith("**") for a in pinned) and not any(a.startswith("**") for a in now):
        found.append("further keywords are no longer taken")
    return found


def flags():
    """Each command's flags, with their choices, and its positional arguments with their places."""
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    found = {}
    for name, parser in commands.choices.items():
        places = [action for action in parser._actions if not action.option_strings]
        found[name] = [f"#{place}" for place in range(1, len(places) + 1)]
        for action in parser._actions:
            for flag in action.option_strings:
                found[name] += [flag, *(f"{flag}={choice}" for choice in action.choices or ())]
    return found


def describe():
    modules = [importlib.import_module(f"keras_lfm{package}") for package in PACKAGES]
    paths = [f"{module.__name__}:{name}" for module in modules for name in module.__all__]
    paths += USED_BY_THE_MANUAL
    paths += [f"{path}.{member}" for path in paths for member in members_of(find(path))]
    return {
        **{path: " ".join(arguments_of(find(path))) for path in sorted(paths)},
        **{f"keras-lfm {command}": " ".join(own) for command, own in flags().items()},
    }


@pytest.fixture(scope="module")
def pinned():
    return json.loads(Path(__file__).with_name("public.json").read_text("utf-8"))


def test_every_call_that_worked_still_fits(pinned):
    broken = {}
    for path in (path for path in pinned if path.startswith("keras_lfm")):
        try:
            found = faults(pinned[path].split(), arguments_of(find(path)))
        except (AttributeError, ImportError) as error:
            found = [str(error)]
        if found:
            broken[path] = found
    assert not broken


def test_every_command_keeps_its_flags(pinned):
    now = {f"keras-lfm {command}": own for command, own in flags().items()}
    lost = [
        f"{command} {flag}"
        for command in pinned
        if command.startswith("keras-lfm")
        for flag in pinned[command].split()
        if flag not in now.get(command, ())
    ]
    assert not lost


def test_every_route_still_answers():
    from tests.serving.support import StubServable, serving

    model = "/v1/models/reviews"
    with serving(StubServable()) as client:
        for path in ["/", "/healthz", "/docs", "/openapi.json"]:
            assert client.get(path).status_code == 200, path
        assert client.post("/predict", json={"texts": ["fine"]}).status_code == 200
        for path in [model, f"{model}/versions/7"]:
            assert client.get(path).status_code == 200, path
            assert client.get(f"{path}/metadata").status_code == 200, path
            assert client.post(f"{path}:predict", json={"instances": ["fine"]}).status_code == 200


@pytest.mark.parametrize(
    ("now", "breaks"),
    [
        ("texts n= * seed= **more", False),
        ("texts= n= extra= * seed= other= **more", False),
        ("texts n= seed= **more", False),
        ("texts n * seed= **more", True),
        ("texts * n= seed= **more", True),
        ("texts extra= n= * seed= **more", True),
        ("texts n= * seed= extra **more", True),
        ("texts n= * **more", True),
        ("texts n= * seed=", True),
    ],
)
def test_the_check_tells_an_addition_from_a_break(now, breaks):
    assert bool(faults(["texts", "n=", "*", "seed=", "**more"], now.split())) == breaks


if __name__ == "__main__":
    print(json.dumps(describe(), indent=1))
