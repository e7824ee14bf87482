"""Files of many batches: the result, and what a failure leaves behind."""

import errno
import gc
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from keras_lfm.cli.main import main
from keras_lfm.files import excel
from keras_lfm.files import table as tables
from keras_lfm.files.options import WriteOptions
from keras_lfm.files.table import Table
from keras_lfm.workflows import predict_file
from tests.cli.keyword_classifier import Failing, KeywordClassifier
from tests.cli.output_readers import READERS

BATCH = 10
TEXTS = [f"{('Good', 'Slow', 'Hm')[i % 3]} {i}" for i in range(5 * BATCH)]
VERDICTS = {"Good": ["positive", ""], "Slow": ["", "negative"], "Hm": ["", ""]}
ONLY_THE_INPUT = {"in.txt", "model"}

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, pipes and limits")


def interrupt():
    raise KeyboardInterrupt


def expected(texts):
    rows = [[text, *VERDICTS[text.split()[0]]] for text in texts]
    return [["text", "pred_food", "pred_service"], *rows]


def files():
    return {path.name for path in Path().iterdir()}


@pytest.fixture
def predict(monkeypatch, tmp_path):
    """Runs the command. Returns its exit status, and the texts that it scored."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tables, "BATCH_ROWS", BATCH)
    Path("in.txt").write_text("\n".join(TEXTS))
    Path("model").mkdir()
    Path("model/metadata.json").write_text("first")

    def predict(*arguments, source="in.txt", fail=None):
        classifier = Failing(fail, after=3 * BATCH) if fail else KeywordClassifier()
        monkeypatch.setattr(predict_file, "as_classifier", lambda path, **options: classifier)
        return main(["predict", "model", source, *arguments]), classifier.scored

    return predict


def in_new_process(*arguments, setup="", **options):
    script = f"""
import os, signal, sys
from keras_lfm.cli.main import main
from keras_lfm.files import table as tables
from keras_lfm.workflows import predict_file
from tests.cli.keyword_classifier import Failing, KeywordClassifier
tables.BATCH_ROWS = {BATCH}
classifier = KeywordClassifier()
predict_file.as_classifier = lambda path, **options: classifier
{setup}
sys.exit(main(["predict", "model", "in.txt", *sys.argv[1:]]))
"""
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("extension", READERS)
def test_an_interrupted_run_resumes_to_the_same_result(predict, capsys, extension):
    out = Path(f"out.{extension}")
    out.write_text("old")
    flags = f"--out={out}", "--probabilities", "--overwrite"
    assert predict(*flags, fail=interrupt)[0] == 130
    assert "same command resumes" in capsys.readouterr().err
    assert out.read_text() == "old"

    assert predict(*flags) == (0, TEXTS[3 * BATCH :])
    assert files() == {*ONLY_THE_INPUT, out.name}
    resumed = READERS[extension](out)
    assert [row[:3] for row in resumed] == expected(TEXTS)
    assert predict(*flags) == (0, TEXTS)
    assert READERS[extension](out) == resumed


@posix_only
def test_a_killed_run_leaves_nothing_that_looks_finished_and_resumes(predict):
    kill = f"classifier = Failing(lambda: os.kill(os.getpid(), signal.SIGKILL), {3 * BATCH})"
    with in_new_process("--out=out.csv", setup=kill) as process:
        assert process.wait() == -signal.SIGKILL
    assert {name for name in files() if not name.startswith(".")} == ONLY_THE_INPUT
    assert predict("--out=out.csv") == (0, TEXTS[3 * BATCH :])
    assert READERS["csv"](Path("out.csv")) == expected(TEXTS)
    assert files() == {*ONLY_THE_INPUT, "out.csv"}


@posix_only
@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx"])
def test_a_run_out_of_room_ends_with_one_message_and_resumes(predict, capsys, extension):
    import resource

    out = Path(f"out.{extension}")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (700, limits[1]))
    try:
        status, _ = predict(f"--out={out}")
        gc.collect()  # What is still open now raises, which fails the test.
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    *_, message = lines = capsys.readouterr().err.splitlines()
    assert (status, len(lines)) == (2, 2)
    assert f"Cannot write {out}: {os.strerror(errno.EFBIG)}" in message
    assert not out.exists()
    status, scored = predict(f"--out={out}")
    assert status == 0
    assert len(scored) < len(TEXTS)
    assert READERS[extension](out) == expected(TEXTS)


@pytest.mark.parametrize("change", ["model", "--precision=exact", "--probabilities"])
def test_answers_of_another_model_or_other_flags_are_not_used(predict, capsys, change):
    predict("--out=out.csv", fail=interrupt)
    if change == "model":
        Path("model/metadata.json").write_text("second")
    assert predict("--out=out.csv", *[change][change == "model" :]) == (0, TEXTS)
    assert "Starting again" in capsys.readouterr().err


def test_a_changed_input_is_scored_from_the_change_on(predict):
    predict("--out=out.csv", fail=interrupt)
    before = Path("in.txt").stat()
    changed = [text.replace("Good 15", "Slow 15") for text in TEXTS]
    Path("in.txt").write_text("\n".join(changed))
    os.utime("in.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert predict("--out=out.csv") == (0, changed[BATCH:])
    assert READERS["csv"](Path("out.csv")) == expected(changed)


@pytest.mark.parametrize("damage", [lambda kept: kept[:-5], lambda kept: kept[:-5] + b"\2" * 5])
def test_a_damaged_record_is_scored_again_and_the_run_can_fail_twice(predict, damage):
    predict("--out=out.csv", fail=interrupt)
    (journal,) = Path().glob(".*.answers")
    journal.write_bytes(damage(journal.read_bytes()))
    Path("in.txt").write_text("\n".join(longer := TEXTS * 2))
    assert predict("--out=out.csv", fail=interrupt) == (130, TEXTS[2 * BATCH :])
    assert predict("--out=out.csv") == (0, TEXTS)
    assert READERS["csv"](Path("out.csv")) == expected(longer)


def test_a_second_run_on_the_same_target_is_refused_and_harms_nothing(predict, capsys):
    others = []

    def start_others():
        others.extend(predict(f"--out={out}")[0] for out in ("./out.csv", "other.csv"))

    assert predict("--out=out.csv", fail=start_others)[0] == 0
    assert others == [2, 0]
    assert "Another run is writing ./out.csv" in capsys.readouterr().err
    assert READERS["csv"](Path("out.csv")) == expected(TEXTS)


def test_a_refused_input_leaves_nothing(predict):
    assert predict("--out=out.csv", source="missing.csv") == (2, [])
    assert files() == ONLY_THE_INPUT


@posix_only
def test_piped_into_head_it_ends_quietly(predict):
    Path("in.txt").write_text("=Good soup\n" * 50_000)
    with in_new_process(stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "text,pred_food,pred_service\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_standard_output_may_not_be_the_input(predict, monkeypatch, capsys):
    with Path("in.txt").open("a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", appended)
        assert predict() == (2, [])
    assert "is the input file" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_standard_output_on_a_full_disk(predict):
    with Path("/dev/full").open("w") as full, in_new_process(stdout=full) as process:
        (message,) = process.communicate()[1].splitlines()
    assert process.returncode == 2
    assert "Cannot write to standard output" in message


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_workbook_that_fills_the_disk_leaves_nothing_open():
    table = Table("in.csv", ["id"], [[str(i**3) for i in range(2000)]], range(2000))
    with pytest.raises(OSError, match="No space"), Path("/dev/full").open("wb") as full:
        excel.write_xlsx([table], full, WriteOptions())
    gc.collect()  # What is still open now raises, which fails the test.


def test_more_rows_than_a_sheet_holds_are_refused_before_any_is_scored(predict, monkeypatch):
    monkeypatch.setattr(excel, "MAX_ROWS", len(TEXTS))
    assert predict("--out=out.xlsx") == (2, [])
    monkeypatch.setattr(excel, "MAX_ROWS", len(TEXTS) + 1)
    assert predict("--out=out.xlsx") == (0, TEXTS)


@pytest.mark.parametrize(
    ("first", "last", "kind", "read_back"),
    [
        (1, 2, pa.int64(), [1, 2]),
        (1, 0.5, pa.float64(), [1, 0.5]),
        (None, True, pa.bool_(), [None, True]),
        (1, "007", pa.string(), ["1", "007"]),
        (1, True, pa.string(), ["1", "True"]),
        (2**70, 1, pa.string(), [str(2**70), "1"]),
        (2**53 + 1, 0.5, pa.string(), [str(2**53 + 1), "0.5"]),
        ({"a": 1}, {"b": 2}, pa.string(), ['{"a": 1}', '{"b": 2}']),
    ],
)
def test_a_parquet_column_fits_its_last_row_too(predict, first, last, kind, read_back):
    values = [first] * 3 * BATCH + [last]
    Path("in.jsonl").write_text("\n".join(json.dumps({"text": "", "x": x}) for x in values))
    assert predict("--out=out.parquet", source="in.jsonl") == (0, [])
    column = pq.read_table("out.parquet")["x"]
    assert (column.type, column.to_pylist()[-2:]) == (kind, read_back)


def test_a_terminal_gets_a_progress_bar(predict, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert predict("--out=out.csv")[0] == 0
    assert "50 of 50 rows" in terminal.getvalue()
