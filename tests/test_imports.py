"""Imports point one way, as docs/architecture.md draws it. Those inside functions count too."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "keras_lfm"

# From the top down. A part may import those on later lines, and none on its own line.
ORDER = [
    "__main__",
    "cli",
    "spark",
    "workflows serving",
    "reports",
    "classifier",
    "export",
    "training scoring",
    "storage",
    "models",
    "layers data",
    "text metrics",
    "settings",
    "files",
    "common extras",
    "errors version",
]
LEVEL = {part: level for level, line in enumerate(ORDER) for part in line.split()}
FRAMEWORKS = {"keras", "keras_tuner", "tensorflow", "jax", "torch"}


def imports(path, *, for_types=False):
    """The dotted names that a file imports when it runs, or also `for_types`, with their lines."""
    waiting = list(ast.parse(path.read_text("utf-8")).body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ((f"{node.module}.{alias.name}", node.lineno) for alias in node.names)
        elif for_types or not is_for_types(node):
            waiting.extend(ast.iter_child_nodes(node))


def is_for_types(node):
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def files_of(part):
    return [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]


def test_every_part_has_its_place():
    parts = {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    }
    assert parts - {"__init__"} == {*LEVEL}


@pytest.mark.parametrize("part", LEVEL)
def test_a_part_imports_only_those_below_it(part):
    upward = []
    for path in files_of(part):
        for name, line in imports(path):
            package, other, *_ = [*name.split("."), ""]
            # The package's own names, such as `keras_lfm.load`, lead to the workflows.
            level = LEVEL.get(other, LEVEL["cli"] + 1)
            if package == "keras_lfm" and other != part and level <= LEVEL[part]:
                upward.append(f"{path.relative_to(PACKAGE)}:{line} imports {name}")
    assert not upward


def test_no_modules_import_each_other_in_a_circle():
    modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {
        module: {
            name if name in modules else name.rpartition(".")[0]
            for name, _ in imports(path, for_types=True)
        }
        for module, path in modules.items()
    }
    graphlib.TopologicalSorter(graph).prepare()  # Its error lists the circle.


@pytest.mark.parametrize("part", ["files", "text", "metrics", "scoring"])
def test_the_light_parts_import_no_framework(part):
    heavy = [
        f"{path.relative_to(PACKAGE)}:{line} imports {name}"
        for path in files_of(part)
        for name, line in imports(path)
        if name.partition(".")[0] in FRAMEWORKS
    ]
    assert not heavy
