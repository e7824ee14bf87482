"""The small install of docs/installing.md, and `keras-lfm warm`, which builds its cache."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import keras_lfm
from keras_lfm.cli.main import main
from keras_lfm.scoring.kernels.compiler import Kernel

ROOT = Path(__file__).parents[1]
LINES = (ROOT / "requirements-small.txt").read_text(encoding="utf-8").splitlines()
SMALL = [line for line in LINES if line and not line.startswith("#")]

DEPLOYMENT = """
import sys
model, *missing = sys.argv[1:]
sys.modules.update(dict.fromkeys(missing))

from keras_lfm.cli.main import main
assert main(["warm", model]) == 0

assert main(["predict", model, "in.csv", "--out", "out.xlsx", "--explain"]) == 0
assert main(["train", "sample", "--embeddings", "none", "--out", "new"]) == 2

from keras_lfm.serving.servable import load_servable
from keras_lfm.serving.server import warm_server
from keras_lfm.serving.settings import ServerSettings
from pathlib import Path
with warm_server(load_servable(Path(model)), ServerSettings(single_process=True), 1):
    print("served")
"""


def installed_with(requirements):
    """The names of the distributions that pip installs for `requirements`."""
    names = set()
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            needs = metadata.requires(requirement.name) or []
            names |= {canonicalize_name(requirement.name)} | installed_with(needs)
    return names


def test_its_requirements_are_the_projects_own():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert set(SMALL) <= {*project["dependencies"], *project["optional-dependencies"]["serve"]}


def test_it_warms_predicts_and_serves_without_any_other_package(saved_classifier, tmp_path):
    kept = installed_with(SMALL) | {"keras-lfm"}
    missing = [
        module
        for module, owners in metadata.packages_distributions().items()
        if module.isidentifier() and not kept & set(map(canonicalize_name, owners))
    ]
    assert {"keras", "tensorflow", "pyarrow"} <= set(missing)
    (tmp_path / "in.csv").write_bytes("text\nthe café crème was burnt\n".encode("cp1252"))
    result = subprocess.run(
        [sys.executable, "-c", DEPLOYMENT, saved_classifier, *missing],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT), "KERAS_BACKEND": ""},
        capture_output=True,
        text=True,
    )
    assert result.stdout.endswith("served\n"), result.stderr
    assert "For the full install" in result.stderr


def test_it_fills_the_cache_for_both_precisions(saved_classifier, tmp_path, monkeypatch):
    def entries():
        return kernels | set(tmp_path.rglob("*.entry"))

    def call(kernel, *arguments, call=Kernel.__call__):
        kernels.add((kernel, arguments[0].dtype))  # This process may have compiled them already.
        return call(kernel, *arguments)

    kernels = set()
    monkeypatch.setattr(Kernel, "__call__", call)
    monkeypatch.setenv("KERAS_LFM_CACHE", str(tmp_path))
    assert main(["warm", str(saved_classifier)]) == 0
    assert (warmed := entries())
    for precision in ("auto", "exact"):
        classifier = keras_lfm.load(saved_classifier, precision=precision)
        classifier.predict(["the soup was tasty"])
        classifier.explain(["the soup was tasty"])
    assert entries() == warmed


def test_an_unwritable_cache_is_an_error(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KERAS_LFM_CACHE", str(tmp_path / "file"))
    assert main(["warm", "model"]) == 2
    assert "Set KERAS_LFM_CACHE to a writable folder" in capsys.readouterr().err
