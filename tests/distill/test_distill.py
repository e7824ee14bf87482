import json
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import keras_lfm
from keras_lfm import DataError, Distillation, Examples, ModelError, Settings, SettingsError
from keras_lfm.cli.main import main
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.training.fit import run_epochs
from keras_lfm.training.meter import Meter
from keras_lfm.training.targets import as_targets
from keras_lfm.workflows.distill import student
from keras_lfm.workflows.distill.cache import holding, label_once
from keras_lfm.workflows.distill.plan import STUDENT_DEFAULTS
from tests.tiny import TINY, tiny_examples

SETTINGS = Settings(**TINY, learning_rate=0.02, batch_size=16)
EXAMPLES = tiny_examples()
POOL = [f"{text} today" for text in EXAMPLES.texts]


@pytest.fixture
def plan(encoder):
    return Distillation(teacher=encoder, teacher_epochs=2, budget=60, student_epochs=2)


def distill(cache, plan=None, unlabelled=None, **arguments):
    return keras_lfm.distill(
        EXAMPLES, unlabelled, plan=plan, settings=SETTINGS, cache=cache, verbose=False, **arguments
    )


def write_csv(path, examples):
    rows = [
        ",".join([text, *(keras_lfm.CLASSES[label] for label in labels)])
        for text, labels in zip(examples.texts, examples.labels, strict=True)
    ]
    path.write_text("\n".join([",".join(["text", *examples.aspects]), *rows]), encoding="utf-8")
    return str(path)


def test_the_command_saves_a_student_that_has_learned_and_needs_no_teacher(
    encoder, tmp_path, capsys
):
    pool = tmp_path / "pool.txt"
    pool.write_text("\n".join(POOL), encoding="utf-8")
    (tmp_path / "settings.json").write_text(json.dumps(vars(SETTINGS)))
    command = [
        *("distill", write_csv(tmp_path / "data.csv", EXAMPLES), "--unlabelled", str(pool)),
        *("--teacher", str(encoder), "--teacher-epochs", "12", "--teacher-learning-rate", "0.003"),
        *("--budget", "300", "--settings", str(tmp_path / "settings.json")),
        *("--out", str(tmp_path / "model")),
    ]
    assert main([*command, "--json"]) == 0
    scores = {name: own["micro_f1"] for name, own in json.loads(capsys.readouterr().out).items()}
    assert scores["teacher"] > 0.6
    assert scores["student"] > 0.9 > scores["plain"]

    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    again = capsys.readouterr()
    assert "Epoch" not in again.err
    assert all(f"{name} " in again.out for name in scores)

    shutil.rmtree(tmp_path / "model.distill")
    classifier = keras_lfm.load(tmp_path / "model")
    assert classifier.predict(["the soup was burnt."]) == [{"food": "negative"}]
    assert classifier.validation_scores.micro_f1 == scores["student"]


def test_a_run_that_is_stopped_in_every_stage_ends_as_an_unbroken_one(plan, tmp_path, monkeypatch):
    monkeypatch.setattr("keras_lfm.workflows.distill.cache._SHARD", 30)
    advance, steps, stops = Meter.advance, [], {}

    def count(meter, amount=1):
        advance(meter, amount)
        task = meter._progress.tasks[0]
        steps.append(task.description)
        if task.total > task.completed > stops.get(task.description, 1) * task.total:
            del stops[task.description]
            raise KeyboardInterrupt

    monkeypatch.setattr(Meter, "advance", count)
    unbroken = distill(tmp_path / "unbroken", plan, POOL)
    needed, steps = steps, []
    stops.update(Teacher=0.5, Labelling=0.4, Student=0.5)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            distill(tmp_path / "broken", plan, iter(POOL))
    resumed = distill(tmp_path / "broken", plan, POOL)
    # Only the one step of the teacher and of the student that was cut short is done again.
    assert sorted(steps) == sorted([*needed, "Teacher", "Student"])
    assert_array_equal(*(each.classifier.predict_proba(POOL) for each in (resumed, unbroken)))


@pytest.mark.backend
def test_a_stopped_student_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    corpus = prepare_corpus(EXAMPLES.select(range(40)), None, SETTINGS)
    settings, targets = replace(SETTINGS, epochs=2), as_targets(EXAMPLES.labels[:30])

    def weights(name):
        trained = student.fit_student(
            corpus, POOL[:30], targets, settings, tmp_path / name, verbose=False
        )
        return np.concatenate([weight.ravel() for weight in trained.model.get_weights()])

    def stop_after_one(model, batches, epochs, callbacks):
        if epochs.start:
            raise KeyboardInterrupt
        run_epochs(model, batches, epochs, callbacks)

    with monkeypatch.context() as patch:
        patch.setattr(student, "run_epochs", stop_after_one)
        with pytest.raises(KeyboardInterrupt):
            weights("broken.npz")
    assert_array_equal(weights("broken.npz"), weights("unbroken.npz"))


def test_a_damaged_file_in_the_cache_is_named(tmp_path):
    (tmp_path / "shard-1.npz").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(ModelError, match=r"shard-1\.npz .* Delete it"):
        label_once(["soup"], None, tmp_path, verbose=False)


def test_labels_from_elsewhere_teach_without_a_transformer(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    texts = [f"our host was {word} {n}" for n in range(60) for word in ("soup", "pizza")]
    # Another order and spelling of the aspects, and a verdict that no true label suggests.
    given = Examples(texts, ("SERVICE", "Food"), [[3, 0], [0, 0]] * 60)
    result = distill(tmp_path, Distillation(student_epochs=6), teacher_labels=given)
    assert result.teacher is None
    assert result.classifier.predict(texts[:2]) == [{"service": "neutral"}, {}]
    assert result.classifier.has_seen([*texts[:2], "new"]).tolist() == [True, True, False]


def test_changed_labels_are_not_answered_from_the_cache(plan, tmp_path):
    from keras_lfm.workflows.distill.fine_tuning import CachedTeacher

    plan, train = replace(plan, teacher_epochs=1), EXAMPLES.select(range(8))
    flipped = replace(train, labels=train.labels[::-1])
    folders = [
        CachedTeacher(examples, own, 0, tmp_path, verbose=False).folder
        for examples, own in [(train, plan), (train, replace(plan, budget=5)), (flipped, plan)]
    ]
    assert folders[0] == folders[1] != folders[2]


def test_the_student_keeps_the_settings_that_the_user_chose():
    settings = student.student_settings(Settings(dropout=0.45, num_chunks=3), 2, texts=100)
    assert (settings.dropout, settings.num_chunks, settings.epochs) == (0.45, 3, 2)
    assert settings.batch_size > Settings.batch_size


def test_a_pretrained_student_learns_more_gently_unless_told_otherwise():
    def rate(**options):
        return student.student_settings(Settings(), None, 100, **options).learning_rate

    assert rate(is_pretrained=True) < rate()
    assert rate(is_pretrained=True, keep=["learning_rate"]) == Settings.learning_rate


def test_a_flag_holds_for_the_student_even_at_the_default_of_train(tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps({**TINY, "dropout": Settings.dropout}))
    given = replace(EXAMPLES.select(range(9)), texts=POOL[:9])
    command = [
        *("distill", write_csv(tmp_path / "data.csv", EXAMPLES.select(range(40)))),
        *("--teacher-labels", write_csv(tmp_path / "given.csv", given), "--student-epochs", "1"),
        *("--settings", str(tmp_path / "settings.json"), "--out", str(tmp_path / "model")),
    ]
    assert main([*command, "--batch-size", str(Settings.batch_size)]) == 0
    settings = keras_lfm.load(tmp_path / "model").settings
    assert (settings.dropout, settings.batch_size) == (Settings.dropout, Settings.batch_size)
    assert settings.weight_decay == STUDENT_DEFAULTS["weight_decay"] != Settings.weight_decay


def test_any_object_with_predict_proba_teaches(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)

    def predict_proba(texts):
        return np.eye(4)[[[3 * ("today" in text), 1, 0] for text in texts]]

    # Another order and spelling of the aspects, and a verdict that no true label suggests.
    teacher = SimpleNamespace(aspects=["Service", "price", "FOOD"], predict_proba=predict_proba)
    pool = [f"we came {word} {n}" for n in range(60) for word in ("today", "on foot")]
    result = distill(tmp_path, None, pool, teacher=teacher, budget=150, student_epochs=6)
    assert result.classifier.predict(pool[:2]) == [{"service": "neutral"}, {}]
    assert result.teacher.micro_f1 == 0
    assert {*result.seconds} == {"plain", "teacher", "choosing", "labelling", "student"}

    for fault, message in [
        ({"aspects": ["food", "staff", "price"]}, "aspects lack 'service'"),
        ({"aspects": ["food", "service"]}, r"the shape \(\d+, 2, 4\).* Received: \(\d+, 3, 4\)"),
        ({"predict_proba": lambda texts: 5 * predict_proba(texts)}, "take their softmax"),
    ]:
        with pytest.raises(SettingsError, match=message):
            distill(tmp_path, None, pool, teacher=SimpleNamespace(**vars(teacher) | fault))


def test_a_saved_classifier_teaches(saved_classifier, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    result = distill(tmp_path, teacher=saved_classifier, budget=10, student_epochs=1)
    assert result.teacher.micro_f1 > 0.9


def test_a_student_with_few_texts_gets_more_epochs():
    epochs = [student.student_settings(Settings(), None, n).epochs for n in (60_000, 6400, 10)]
    assert epochs == [4, 12, 40]


def test_a_teacher_reads_a_long_text_to_its_end(encoder):
    from keras_lfm.workflows.distill.teacher import Teacher

    teacher = Teacher.untrained(str(encoder), ("food",))
    long = "the soup was " * 40
    answers = teacher.predict_proba([long + "tasty", long + "burnt", "", "half \ud83d"])
    assert not np.array_equal(answers[0], answers[1])
    assert np.allclose(answers.sum(axis=-1), 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"unlabelled": EXAMPLES.texts}, DataError, "all blank or among the labelled"),
        ({"unlabelled": ["fine"] * 10_001 + [None]}, DataError, "index 10001 is not a string"),
        ({"unlabelled": {"text": POOL}}, DataError, "one column of a table"),
        ({"unlabelled": POOL, "teacher_labels": EXAMPLES}, SettingsError, "stand in for"),
        ({"teacher_labels": EXAMPLES}, DataError, "no text that lacks true labels"),
        ({"teacher_labels": Examples(["a"], ("price",), [[1]])}, DataError, "same aspect names"),
        ({"plan": {"budget": 5}}, SettingsError, "keras_lfm.Distillation"),
        ({"teacher": len}, SettingsError, "an object with predict_proba"),
        ({"dropuot": 0.1}, SettingsError, "Did you mean dropout"),
    ],
)
def test_bad_input_is_refused_before_any_training(arguments, error, message, tmp_path):
    with pytest.raises(error, match=message):
        distill(tmp_path / "cache", **arguments)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("lost", ["config.json", "model.safetensors", "tokenizer.json"])
def test_an_incomplete_teacher_is_refused(lost, plan, tmp_path):
    shutil.copytree(plan.teacher, tmp_path / "encoder", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(ModelError, match="teacher"):
        distill(tmp_path / "cache", replace(plan, teacher=tmp_path / "encoder"))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"num_hidden_layers": 2}, "lacks 16 of its weights"), ({}, "its tokenizer has")],
)
def test_a_teacher_whose_parts_do_not_fit_is_refused(change, message, encoder, tmp_path):
    import transformers

    from keras_lfm.workflows.distill.teacher import read_encoder

    folder = shutil.copytree(encoder, tmp_path / "encoder")
    transformers.AutoConfig.from_pretrained(folder, **change).save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["newword"])
    tokenizer.save_pretrained(folder)
    verbosity = transformers.logging.get_verbosity()
    with pytest.raises(ModelError, match=message):
        read_encoder(str(folder))
    assert transformers.logging.get_verbosity() == verbosity


def test_two_runs_do_not_share_a_cache(plan, tmp_path):
    with holding(tmp_path), pytest.raises(ModelError, match="Another distillation"):
        distill(tmp_path, plan)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(keras_lfm.MissingExtraError, match=r"\[distill\]"):
        distill(tmp_path)


def test_the_cure_for_the_pool_names_its_own_flag(tmp_path, capsys):
    pool = tmp_path / "pool.csv"
    pool.write_text("first,second\nthe soup was fine,our host was kind\n")
    flags = ["--embeddings", "none", "--out", str(tmp_path / "model")]
    assert main(["distill", "sample", "--unlabelled", str(pool), *flags]) == 2
    assert "--unlabelled-text-column" in capsys.readouterr().err
