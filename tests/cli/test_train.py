"""`train` and `evaluate`, and what all commands share."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import keras
import pytest

import keras_lfm
from keras_lfm.cli.main import main
from tests.tiny import TINY

SHEET = "text,food,[bold]service\ntasty soup,positive,\nrude host,,negative\nbland,negative,\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.json").write_text(json.dumps(TINY))
    (tmp_path / "sheet.csv").write_text(SHEET)


def test_train_joins_its_data_and_lets_flags_override_the_settings_file(capsys):
    command = "train sample sheet.csv --out a/b --settings tiny.json --num-chunks 3 --json"
    assert main([*command.split(), "--validation", "sample:test", "--no-aspect-attention"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["texts"] == 120
    assert "Epoch  1/1" in output.err
    classifier = keras_lfm.load("a/b")
    assert set(classifier.aspects) == {"food", "service", "price", "ambience", "[bold]service"}
    assert classifier.settings == keras_lfm.Settings(
        **{**TINY, "num_chunks": 3, "aspect_attention": False, "context": False}
    )


def test_evaluate_prints_json_or_a_table(saved_classifier, capsys):
    assert main(["evaluate", str(saved_classifier), "sample", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["texts"] == 120
    assert printed.pop("seen_texts") == 0
    assert printed == asdict(keras_lfm.load(saved_classifier).evaluate("sample"))

    assert main(["evaluate", str(saved_classifier), "sheet.csv"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["[bold]service", "1", "0.0", "0.0", "0.0"] in rows


def test_evaluate_leaves_out_the_texts_that_the_model_has_seen(saved_classifier, capsys):
    seen = "text,food\nThe  soup was TASTY.,positive\n"
    Path("seen.csv").write_text(seen)
    Path("mixed.csv").write_text(seen + "the soup was burnt today,positive\n")

    def evaluate(*arguments):
        assert main(["evaluate", str(saved_classifier), *arguments, "--json"]) == 0
        out, err = capsys.readouterr()
        return [json.loads(out)[name] for name in ("texts", "seen_texts", "micro_f1")], err

    figures, said = evaluate("mixed.csv")
    assert figures == [1, 1, 0]
    assert "Left out 1 text " in said
    assert evaluate("mixed.csv", "--include-seen")[0] == [2, 0, 0.5]
    assert main(["evaluate", str(saved_classifier), "seen.csv"]) == 2
    assert "--include-seen" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["train", "tune", "distill"])
def test_a_model_is_not_replaced_unasked(command, saved_classifier, monkeypatch, capsys):
    shutil.copytree(saved_classifier, "model")
    monkeypatch.setattr("keras_lfm.training.corpus.split_examples", pytest.fail)
    assert main([command, "sample"]) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_nor_is_one_that_appears_during_training(classifier, saved_classifier, monkeypatch):
    def fit(*arguments, **options):
        shutil.copytree(saved_classifier, "model", dirs_exist_ok=True)
        return classifier._trained

    monkeypatch.setattr("keras_lfm.training.fit.fit_corpus", fit)
    assert main(["train", "sheet.csv", "--embeddings=none"]) == 2
    assert main(["train", "sheet.csv", "--embeddings=none", "--overwrite"]) == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.csv", "missing.csv"),
        ("train sample --num-kernels 100 --num-chunks 7", "nearest that do are 5, 6, 10, 12"),
        ("train sample --out sheet.csv", "left alone"),
        ("train sample --settings sheet.csv", "Cannot read settings"),
        ("train sample --settings tiny.json --activation rleu", "Keras activation"),
        ("train sample --embeddings sheet.csv", "a word and its numbers"),
        ("evaluate missing sheet.csv", "not a saved classifier"),
    ],
)
def test_a_mistake_is_one_message_and_exit_code_2(command, message, capsys):
    assert main(command.split()) == 2
    output = capsys.readouterr()
    assert output.out == ""
    assert output.err.count("keras-lfm: error:") == 1
    assert message in output.err.partition("keras-lfm: error:")[2]


def test_distill_says_that_a_language_model_wrote_the_labels(classifier, monkeypatch, capsys):
    Path("llm.csv").write_text("text,food,labelled_by_model\ntasty,positive,gemma\n")
    scores = classifier.validation_scores
    result = keras_lfm.Distilled(classifier, None, scores, scores)
    monkeypatch.setattr("keras_lfm.cli.distill.distill", lambda *arguments, **options: result)
    assert main(["distill", "llm.csv", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["labelled_by"] == ["gemma"]
    assert "agreement" in err
    assert main(["distill", "llm.csv"]) == 0
    assert "agreement with 'gemma'" in capsys.readouterr().out


def test_a_missing_backend_names_its_extra(monkeypatch, capsys):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert main(["train", "sample", "--backend", "jax"]) == 2
    assert '"jax" extra' in capsys.readouterr().err


def test_a_backend_that_comes_too_late_is_not_ignored(capsys):
    other = "torch" if keras.config.backend() == "jax" else "jax"
    assert main(["train", "sample", "--backend", other]) == 2
    assert "already runs on" in capsys.readouterr().err


def test_an_interrupted_training_leaves_the_existing_model(classifier, tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    classifier.save("model")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    monkeypatch.setattr("keras_lfm.training.fit.ReportProgress.on_epoch_end", interrupt)
    assert main(["train", "sample", "--settings", "tiny.json", "--overwrite"]) == 130
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_settings_can_be_toml(tmp_path, capsys):
    (tmp_path / "s.toml").write_text("num_kernels = 5\nnum_chunks = 2\n")
    assert main(["train", "sample", "--settings", "s.toml"]) == 2
    assert "3 x num_kernels = 15" in capsys.readouterr().err
