"""`add_predictions` on real local Spark, against the same classifier in this process."""

import json
import os
import re
import runpy
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import keras_lfm
from keras_lfm import CLASSES, DataError, MissingExtraError, ModelError, SettingsError
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.spark import add_predictions
from keras_lfm.workflows.predict_file import predict_file
from tests.tiny import tiny_texts_and_labels

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "tests/storage/formats/1/classifier"
BLANKS = [None, "", " \r\n", "\0", "N/A"]
TEXTS = [*tiny_texts_and_labels()[0][::5], "cafe\u0301 crème 🍕\r\nwas BURNT ", *BLANKS]

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[2]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "4",
        # Both compile for longer than these jobs run.
        "spark.sql.codegen.wholeStage": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        on_interrupt = signal.getsignal(signal.SIGINT)
        session = SparkSession.builder.config(map=settings).getOrCreate()
        yield session
        session.stop()
        signal.signal(signal.SIGINT, on_interrupt)  # Spark leaves its own handler behind


def frame_of(spark, texts, partitions=1):
    from pyspark.sql.functions import col, lit

    text = lit(texts).cast("array<string>")[col("id").cast("int")]
    return spark.range(len(texts), numPartitions=partitions).withColumn("text", text)


def copy_of_model(folder, **changes):
    shutil.copytree(MODEL, folder, dirs_exist_ok=True)
    metadata = json.loads((folder / "metadata.json").read_text())
    (folder / "metadata.json").write_text(json.dumps({**metadata, **changes}))
    return folder


@pytest.mark.parametrize("precision", ["auto", "exact"])
def test_partitions_agree_with_one_process(spark, precision):
    classifier = keras_lfm.load(MODEL, precision=precision)
    classifier.predict(["compiled here, or else in each worker"])
    texts = [*TEXTS, *[None] * 20]  # so that whole batches are null
    frame = frame_of(spark, texts, partitions=4)
    scored = add_predictions(frame, MODEL, probabilities=True, precision=precision)
    rows = scored.collect()

    probabilities = [f"prob_{aspect}_{name}" for aspect in ("food", "service") for name in CLASSES]
    assert scored.columns == ["id", "text", "pred_food", "pred_service", *probabilities]
    assert [row[:2] for row in rows] == list(enumerate(texts))
    assert {value for row in rows if row.text in BLANKS for value in row[2:]} == {None}
    rows = [row for row in rows if row.text not in BLANKS]
    texts = [row.text for row in rows]
    verdicts = [(each.get("food"), each.get("service")) for each in classifier.predict(texts)]
    assert [row[2:4] for row in rows] == verdicts
    assert {food for food, _ in verdicts} == {"positive", "negative", None}
    expected = classifier.predict_proba(texts).reshape(len(texts), -1)
    np.testing.assert_allclose([row[4:] for row in rows], expected, atol=1e-6)


def test_a_worker_loads_once_on_the_threads_of_its_task(spark, tmp_path, monkeypatch):
    log = tmp_path / "loads"

    def logged_load(folder, **options):
        with log.open("a") as file:
            print(os.getpid(), options["threads"], file=file)
        return keras_lfm.load(folder, **options)

    def score(*arguments):
        """Spark sends it by value, so it runs in the workers, where nothing is patched yet."""
        from keras_lfm import spark

        spark.load = logged_load
        return spark._score(*arguments)

    monkeypatch.setattr("keras_lfm.spark._score", score)
    unseen = copy_of_model(tmp_path / "model", aspects=["loaded", "once"])

    add_predictions(frame_of(spark, TEXTS, partitions=8), unseen).collect()

    loads = [line.split() for line in log.read_text().splitlines()]
    workers = [(pid, threads) for pid, threads in loads if int(pid) != os.getpid()]
    assert 0 < len(workers) == len({pid for pid, _ in workers}) < 8
    assert {threads for _, threads in workers} == {"1"}


def test_odd_names_and_no_column_overwritten(spark, tmp_path, caplog):
    model = copy_of_model(tmp_path / "my model #1", aspects=["FOOD#QUALITY", "staff.`tone`"])
    names = ["the.`Review`", "PRED_food#quality", "twice", "twice", "_keras_lfm"]
    frame = spark.sql("select 'the soup was tasty and our host was rude', '007', 1, 2, 3")

    scored = add_predictions(frame.toDF(*names), model, "the.`review`")

    assert scored.columns == [*names, "pred_FOOD#QUALITY_2", "pred_staff.`tone`"]
    assert scored.collect()[0][1:] == ("007", 1, 2, 3, "positive", "negative")
    assert "pred_FOOD#QUALITY_2" in caplog.text


def test_a_frame_keeps_its_model_when_another_is_saved_at_the_same_path(spark, tmp_path):
    frame = spark.sql("select named_struct('body', 'the soup was tasty.') as review")
    folder = copy_of_model(tmp_path / "model", aspects=["a", "b"])
    frame = add_predictions(frame, folder, frame["review.body"])
    copy_of_model(folder, aspects=["a", "b"], thresholds=[0.5, 0.0])
    frame = add_predictions(frame, folder, frame["review.body"])
    shutil.rmtree(folder)

    (row,) = frame.collect()
    assert (row.pred_a, row.pred_b, row.pred_a_2) == ("positive", None, "positive")
    assert row.pred_b_2 is not None


def test_all_columns_come_from_one_pass_and_no_rows_are_fine(spark, capsys):
    scored = add_predictions(
        frame_of(spark, TEXTS).where('text = "none"'), MODEL, probabilities=True
    )
    scored.explain()
    assert re.findall(r"ArrowEvalPython \[(.*?)\]", capsys.readouterr().out)[0].count("(") == 1
    assert scored.collect() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"repeat('a', {MAX_TEXT_CHARACTERS + 1})", "has 200,001 characters"),
        ("cast(X'636166E9' as string)", "not UTF-8: b'caf"),
    ],
)
def test_a_text_that_cannot_be_read_fails_the_job(spark, text, message):
    from pyspark.errors import PythonException

    with pytest.raises(PythonException, match=message):
        add_predictions(spark.sql(f"select {text} as text"), MODEL).collect()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"text_column": "body"}, DataError, "no column .body.*strings are: .text"),
        ({"text_column": "id"}, DataError, "strings, not of int"),
        ({"text_column": "twice"}, DataError, "2 columns called"),
        ({"text_column": 1}, SettingsError, "a name or a Column"),
        ({"frame": ["a text"]}, DataError, "Expected a Spark DataFrame"),
        ({"model": ROOT / "docs"}, ModelError, "not a saved classifier"),
        ({"model": "hdfs:///model"}, SettingsError, "driver's own file system"),
        ({"model": keras_lfm.AspectClassifier()}, ModelError, "not trained"),
        ({"precision": "int4"}, SettingsError, "precision must be"),
        ({"probabilities": "no"}, SettingsError, "true or false"),
    ],
)
def test_mistakes_are_told_before_any_job(spark, arguments, error, message):
    frame = spark.sql("select 1 as id, 'a' as text, 'b' as twice, 'c' as twice")
    with pytest.raises(error, match=message):
        add_predictions(**{"frame": frame, "model": MODEL, **arguments})


def test_a_parquet_file_of_sparks_goes_through_predict_and_back(spark, tmp_path):
    frame = spark.sql(
        "select 'the soup was tasty.' as text, timestamp'2025-03-04 10:15:00.123456' as seen, "
        "array(timestamp'9999-12-31 00:00:00') as until, timestamp_ntz'2025-03-04 10:15' as local, "
        "date'2025-03-04' as day, 12.50 as paid, map('a', 1) as tags"
    )
    frame.write.parquet(str(tmp_path / "in"))
    (part,) = (tmp_path / "in").glob("part-*.parquet")
    predict_file(MODEL, part, tmp_path / "out.parquet", probabilities=True)

    scored = spark.read.parquet(str(tmp_path / "out.parquet"))
    assert scored.dtypes[: len(frame.columns)] == frame.dtypes
    (row,) = scored.collect()
    assert row[: len(frame.columns)] == frame.collect()[0][:]
    assert (row.pred_food, row.pred_service) == ("positive", None)
    assert row.prob_food_positive > row.prob_food_nil


def test_a_damaged_model_is_not_sent(spark, tmp_path):
    (copy_of_model(tmp_path) / "tokenizer.json").write_text("{}")
    with pytest.raises(ModelError, match="damaged"):
        add_predictions(spark.sql("select 'a' as text"), tmp_path)


def test_a_missing_or_old_pyspark_names_the_extra(monkeypatch):
    monkeypatch.delattr("pyspark.sql.functions.arrow_udf")
    with pytest.raises(MissingExtraError, match=r"4\.1 or later"):
        add_predictions(None, MODEL)
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(MissingExtraError, match='"spark" extra'):
        add_predictions(None, MODEL)


def test_the_example_and_the_manual(spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    copy_of_model(tmp_path / "models/example")
    reviews = tmp_path / "reviews.txt"
    reviews.write_text("the soup was tasty.\nthe pizza was tasty!\n\nour host was rude.\n")
    arguments = ["models/example", str(reviews), "--out", str(tmp_path / "scored")]
    monkeypatch.setattr(sys, "argv", ["spark.py", *arguments])
    runpy.run_path(str(ROOT / "examples/spark.py"), run_name="__main__")
    counts = re.findall(r"pred_(\w+) *\|(\w+) *\|(\d+)", capsys.readouterr().out)
    assert counts == [("food", "positive", "2"), ("service", "negative", "1")]

    (block,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/spark.md").read_text(), re.DOTALL)
    exec(block, {})
    assert re.search(r"tasty\.\| *positive\| *NULL", capsys.readouterr().out)
