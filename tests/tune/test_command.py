import csv
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import keras_lfm
from keras_lfm.cli.main import main
from tests.tiny import TINY

# It first tries with other settings than the chief's.
WORKER = """
import sys
from keras_lfm.cli.main import main
assert main([*sys.argv[1:], "--seed=1"]) == 2
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tiny.json").write_text(json.dumps(TINY))
    Path("sheet.csv").write_text("text,food\n" + "".join(f"tasty {n},positive\n" for n in range(9)))


def tune(flags):
    return ["tune", "sheet.csv", "--settings", "tiny.json", *flags.split()]


def trials(folder="model"):
    with Path(folder, "trials.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.backend
def test_tune_ends_with_the_classifier_that_train_makes_of_its_settings(capsys):
    assert main(tune("--num-kernels 4 --num-chunks 5-6 --seeds 1 --json")) == 0
    printed = json.loads(capsys.readouterr().out)
    rows = trials()
    assert [(row["num_kernels"], row["num_chunks"]) for row in rows] == [("8", "2"), ("4", "6")]
    assert printed["micro_f1"] == pytest.approx(max(float(row["score"]) for row in rows), abs=1e-5)
    assert sum(path.stat().st_size for path in Path("model.search").iterdir()) < 5000

    # The same search in Python finds its trials done.
    space = keras_lfm.SearchSpace(num_kernels=[4])
    settings = keras_lfm.Settings(**TINY)
    result = keras_lfm.tune("sheet.csv", space=space, settings=settings, num_chunks=[5, 6], seeds=1)
    assert result.trials == printed["trials"]
    assert vars(result.classifier.settings) == printed["settings"]

    assert main(["train", "sheet.csv", "--out=again", "--settings=model/best-settings.json"]) == 0
    tuned, again = (keras_lfm.load(name).predict_proba(["tasty"]) for name in ("model", "again"))
    assert_array_equal(tuned, again)

    # A classifier that has been changed since is not the search's to replace.
    Path("model/metadata.json").write_text(Path("model/metadata.json").read_text() + "\n")
    assert main(tune("--num-kernels 4 --num-chunks 5-6 --seeds 1")) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_json_says_that_a_language_model_wrote_the_labels(capsys):
    rows = "".join(f"tasty {n},positive,gemma\n" for n in range(9))
    Path("sheet.csv").write_text("text,food,labelled_by_model\n" + rows)
    assert main(tune("--trials 1 --seeds 1 --json")) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["labelled_by"] == ["gemma"]
    assert "agreement" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num-kernels 7 --num-chunks 2,4", "must divide 3 x num_kernels"),
        ("--num-kernels 1-999999999999", "1 to 200 values"),
        ("--num-chunks 0", "at least 1"),
        ("--also colour", "relation, num_blocks, dropout, learning_rate"),
        ("--trials 0", "trials must be"),
        ("--minutes nan", "minutes must be"),
        ("--out sheet.csv", "left alone"),
        ("--data-parallel", "needs --backend jax"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(flags, message, capsys):
    assert main(tune(flags)) == 2
    assert message in capsys.readouterr().err
    assert not Path("model.search").exists()


def test_a_chief_and_two_workers_share_the_trials(monkeypatch):
    from keras_tuner.src.distribute import oracle_chief, oracle_client

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(probe.getsockname()[1]))
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    monkeypatch.setattr(oracle_client, "TIMEOUT", 120)
    sleep = oracle_chief.time.sleep
    monkeypatch.setattr(oracle_chief.time, "sleep", lambda seconds: sleep(min(seconds, 0.5)))
    command = tune("--num-kernels 2,4,5 --num-chunks 2-5 --trials 5 --seeds 1")

    def worker(name):
        return subprocess.run(
            [sys.executable, "-c", WORKER, *command, "--backend=torch"],
            env={**os.environ, "KERASTUNER_TUNER_ID": name},
            capture_output=True,
            text=True,
            timeout=300,
        )

    chief = run_in_background(lambda: main(command))
    # Each worker is handed a trial before it starts, as if it had been killed in that trial. So
    # both must take part, however slow one of them is.
    for name in ("first", "second"):
        assert oracle_client.OracleClient(None).create_trial(name).status == "RUNNING"
    with ThreadPoolExecutor() as pool:
        for result in pool.map(worker, ("first", "second")):
            assert result.returncode == 0, result.stderr
            assert "differs from the chief in its settings" in result.stderr
    assert chief.result(timeout=120) == 0
    assert len({(row["num_kernels"], row["num_chunks"]) for row in trials()}) == 5
    assert keras_lfm.load("model").aspects == ("food",)


def run_in_background(function):
    """In a daemon thread, so that a chief that waits for ever cannot keep pytest from ending."""
    future = Future()
    threading.Thread(target=lambda: future.set_result(function()), daemon=True).start()
    return future
