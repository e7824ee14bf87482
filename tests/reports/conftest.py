import json

import pytest

from keras_lfm.cli.main import main
from tests.reports.support import KeywordClassifier


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def keywords(monkeypatch):
    """Stands in for any model that a command opens."""
    classifier = KeywordClassifier()
    monkeypatch.setattr("keras_lfm.classifier.load", lambda folder, **options: classifier)
    return classifier


@pytest.fixture
def answer(capsys):
    """Runs a command with --json, and gives the object, which must hold no NaN."""

    def answer(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return answer


@pytest.fixture
def refusal(capsys):
    def refusal(*arguments):
        assert main(list(arguments)) == 2
        return capsys.readouterr().err

    return refusal
