"""Runs the Python of a page of the manual, and holds it to the results that the page shows."""

import ast
import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
_NO_CLAIM = object()


def check_examples(page, **names):
    """Run the blocks of Python in `page`, a text, and count the results that were checked.

    A block of text right after a block of Python is all that it prints. A comment after an
    expression, or after a `print` of one, is its value if it is a literal or like `about 0.8`.
    """
    examples, checked = list(_EXAMPLE.finditer(page)), 0
    assert examples
    for code, shown in (each.groups() for each in examples):
        with redirect_stdout(io.StringIO()) as printed:
            checked += sum(_run(statement, code, names) for statement in ast.parse(code).body)
        if shown is not None:
            assert printed.getvalue().split() == shown.split(), printed.getvalue()
            checked += 1
    return checked


def _run(statement, code, names):
    rest = code.encode().splitlines()[statement.end_lineno - 1][statement.end_col_offset :]
    claim = _claim(rest.decode().lstrip(" #")) if isinstance(statement, ast.Expr) else _NO_CLAIM
    if claim is _NO_CLAIM:
        exec(compile(ast.Module([statement], []), "<manual>", "exec"), names)
        return False
    expression = statement.value
    if isinstance(expression, ast.Call) and ast.unparse(expression.func) == "print":
        (expression,) = expression.args
    value = eval(compile(ast.Expression(expression), "<manual>", "eval"), names)
    assert value == claim, f"{ast.unparse(statement)} is {value!r}, not {claim!r}"
    return True


def _claim(comment):
    if rough := re.fullmatch(r"about (\d+\.(\d+))", comment):
        return pytest.approx(float(rough[1]), abs=10 ** -len(rough[2]))
    try:
        return ast.literal_eval(comment)
    except (SyntaxError, ValueError):
        return _NO_CLAIM
