"""The tutorial's commands, run in order as they are written."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import keras_lfm
from keras_lfm.cli.main import main

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("curl"), reason="the tutorial ends with curl")
def test_the_tutorial(brief_offline_training):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.S)
    *steps, serve, curl = map(shlex.split, "".join(blocks).splitlines())
    runpy.run_path(str(ROOT / "examples" / "tutorial_files.py"), run_name="__main__")
    for program, *arguments in steps:
        assert program == "keras-lfm"
        assert main(arguments) == 0, arguments
        if "--out" in arguments:
            assert Path(arguments[arguments.index("--out") + 1]).exists()
    assert "Old Town" in Path("summary.html").read_text("utf-8")
    assert keras_lfm.load("model").has_seen(keras_lfm.read_examples("to-label.xlsx").texts).all()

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
