"""The tutorial's commands, run in order as they are written."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

import keras_lfm
from keras_lfm.cli.main import main
from tests.labelling.chat_server import completion, serve_chat

ROOT = Path(__file__).parents[1]


@pytest.fixture
def language_model(monkeypatch):
    """A server on loopback that praises the food in every review."""
    answer = {"food": "positive", "service": "nil", "price": "nil", "ambience": "nil"}
    with serve_chat() as server:
        server.answer = lambda request: completion(answer)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield server


def mark_as_checked(path):
    workbook = openpyxl.load_workbook(path)
    (column,) = (each for each in workbook.active.columns if each[0].value == "checked_by_person")
    for cell in column[1:]:
        cell.value = "yes"
    workbook.save(path)


@pytest.mark.skipif(not shutil.which("curl"), reason="the tutorial ends with curl")
def test_the_tutorial(brief_offline_training, language_model, monkeypatch):
    monkeypatch.setattr("keras_lfm.workflows.descriptions._TRAINED_SENTENCES", 100)
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", page, re.S)
    *steps, serve, curl = map(shlex.split, "".join(blocks).splitlines())
    shutil.copy(ROOT / "examples" / "reviews.csv", ".")
    (aspects,) = re.findall(r"```toml\n(.*?)```", page, re.S)
    edits = [
        lambda: Path("analysis/aspects.toml").write_text(aspects),
        lambda: mark_as_checked("analysis/check.xlsx"),
    ]
    for program, *arguments in steps:
        assert program == "keras-lfm"
        assert main(arguments) == 0, arguments
        if "--out" in arguments:
            assert Path(arguments[arguments.index("--out") + 1]).exists()
        if edits:
            edits.pop(0)()
        if arguments[0] == "suggest":
            mark_as_checked("to-label.xlsx")
    assert len(language_model.requests) == 200
    assert "Old Town" in Path("analysis/summary.html").read_text("utf-8")
    taught = keras_lfm.load("analysis/model")
    assert taught.has_seen(keras_lfm.read_examples("to-label.xlsx").texts).all()
    assert not taught.guessed_aspects

    command = [sys.executable, "-m", "keras_lfm", *serve[1:], "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            announcement = next(line for line in server.stderr if line.startswith("Serving"))
            port = announcement.strip().rpartition(":")[2]
            call = [word.replace(":8501", f":{port}") for word in curl]
            answer = json.loads(subprocess.check_output([*call, "--noproxy", "*"], timeout=120))
        finally:
            server.kill()
    assert list(answer["predictions"][0]) == ["food", "service", "price", "ambience"]
