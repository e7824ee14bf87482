import itertools
import os
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import keras_lfm
from keras_lfm.common.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.data import catalogue, read_examples
from keras_lfm.data.tfds import FileBuilder, encode_batches, examples_from_dataset
from keras_lfm.errors import DataError, SettingsError

ASPECTS = ("service", "anecdotes/miscellaneous", "FOOD#QUALITY", "décor")
TABLE = f"""text,{",".join(ASPECTS)}
The soup was superb,,,positive,
Kind but slow staff,?,,,
"Two lines,\nand 🍕",,neutral,?,negative
The soup was superb,,,positive,
Rude waiter {"and again " * 20}rude,negative,,,
A pretty room,,,,positive
We liked our visit,positive,positive,,
"""


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(address, **pin):
        pytest.fail(f"reached for {address}")

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "exists", refuse)
    # Whether TFDS asks Google Cloud Storage by default depends on this switch in its source.
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", False)
    monkeypatch.setattr(catalogue, "download", refuse)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfds")
    (folder / "comments.csv").write_text(TABLE, encoding="utf-8")
    return folder


@pytest.fixture
def expected(folder):
    return read_examples(folder / "comments.csv")


@pytest.fixture
def dataset(folder):
    return load_file(folder / "comments.csv")


def load_file(path, split="train", **arguments):
    arguments["train"] = path
    return tfds.load("keras_lfm_file", split=split, data_dir=path.parent, builder_kwargs=arguments)


def contents(examples):
    return examples.texts, examples.aspects, examples.labels.tolist(), examples.unlisted


def encode_words(texts):
    return [np.array([len(word) for word in text.split()], np.int32) for text in texts]


def test_every_dataset_is_registered():
    names = {name.replace("-", "_") for name in catalogue.names()}
    assert {tfds.builder_cls(name).name for name in names} == names


def test_a_local_file_is_not_looked_up_in_google_cloud_storage(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "exists", asked.append)
    (tmp_path / "comments.csv").write_text(TABLE, encoding="utf-8")
    assert len(load_file(tmp_path / "comments.csv")) == 7
    assert not asked
    tfds.core.utils.gcs_utils.is_dataset_on_gcs("other/1.0.0")
    assert asked  # The mock does see a lookup.


def test_a_dataset_has_named_features_splits_and_a_citation(folder):
    splits, info = tfds.load("sample", data_dir=folder, with_info=True)
    assert set(info.features) == {"id", "text", "aspects", "labels", "unlisted"}
    assert info.features["labels"].names == list(CLASSES)
    assert info.metadata["aspects"] == ["food", "service", "price", "ambience"]
    assert "model-labelled" in info.citation
    assert set(splits) == {"train", "test"}
    for split, dataset in splits.items():
        expected = read_examples(f"sample:{split}")
        assert info.splits[split].num_examples == len(expected)
        assert contents(examples_from_dataset(dataset)) == contents(expected)


@pytest.mark.skipif(not os.environ.get("KERAS_LFM_DATA"), reason="needs $KERAS_LFM_DATA")
@pytest.mark.parametrize("name", ["semeval14-restaurants", "semeval15-restaurants", "cebab"])
def test_public_datasets_survive_the_round_trip(name, folder):
    for split, dataset in tfds.load(name.replace("-", "_"), data_dir=folder).items():
        examples = examples_from_dataset(dataset)
        expected = read_examples(f"{name}:{split}")
        assert set(expected.aspects) <= set(examples.aspects)
        assert contents(examples) == contents(expected.with_aspects(examples.aspects))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda ds: ds, id="as loaded"),
        pytest.param(lambda ds: ds.batch(3), id="batched"),
        pytest.param(lambda ds: ds.batch(1).batch(2), id="batched twice"),
        pytest.param(lambda ds: ds.shuffle(7, seed=0).prefetch(2), id="shuffled"),
        pytest.param(lambda ds: ds.filter(lambda record: True), id="of unknown length"),
        pytest.param(lambda ds: ds.map(lambda record: {**record, "stars": 5}), id="extended"),
    ],
)
def test_order_names_and_unknown_cells_survive(dataset, expected, change):
    examples = examples_from_dataset(change(dataset))
    assert contents(examples) == contents(expected)
    assert examples.aspects == ASPECTS
    assert (examples.labels == UNKNOWN).sum() == 2


def test_read_examples_takes_a_dataset(dataset, expected):
    assert contents(read_examples(dataset)) == contents(expected)


def test_splits_share_their_aspects_and_not_their_ids(tmp_path):
    for split, aspect in [("train", "service"), ("test", "food")]:
        (tmp_path / f"{split}.xml").write_text(
            f'<sentence><text>{split}</text><Opinion category="{aspect}" polarity="positive"/>'
            "</sentence>"
        )
    both = load_file(tmp_path / "train.xml", "test+train", test=tmp_path / "test.xml")
    expected = ["train", "test"], ("service", "food"), [[1, 0], [0, 1]], NIL
    assert contents(examples_from_dataset(both)) == expected


@pytest.mark.parametrize(
    ("old", "new"), [("superb", "supreb"), ("negative", "positive"), ("service", "waiters")]
)
def test_an_edited_file_is_never_stale(tmp_path, old, new):
    path = tmp_path / "comments.csv"
    path.write_text(TABLE, encoding="utf-8")
    before, stamp = examples_from_dataset(load_file(path)), path.stat()
    path.write_text(TABLE.replace(old, new), encoding="utf-8")
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    after = examples_from_dataset(load_file(path))
    assert contents(after) == contents(read_examples(path)) != contents(before)


def test_changed_options_are_never_stale(tmp_path):
    path = tmp_path / "comments.csv"
    path.write_text("title,body,food\nTasty,The soup was superb,positive\n")
    for column, text in [("title", "Tasty"), ("body", "The soup was superb")]:
        assert examples_from_dataset(load_file(path, text_column=column)).texts == [text]


@pytest.mark.parametrize("name", ["mams", "mams:1.0.0"])
def test_an_edited_local_dataset_is_never_stale(tmp_path, monkeypatch, name):
    monkeypatch.setenv("KERAS_LFM_DATA", str(tmp_path))
    (tmp_path / "benchmarks" / "mams").mkdir(parents=True)
    for text in ["Old soup", "New soup"]:
        for file in ["train.xml", "val.xml", "test.xml"]:
            (tmp_path / "benchmarks" / "mams" / file).write_text(
                f'<sentence><text>{text}</text><Opinion category="food" polarity="neutral"/>'
                "</sentence>"
            )
        dataset = tfds.load(name, split="validation", data_dir=tmp_path)
        assert examples_from_dataset(dataset).texts == [text]


def test_an_unchanged_file_is_prepared_once(dataset, folder):
    assert FileBuilder(folder / "comments.csv", data_dir=folder).is_prepared()


def test_a_data_source_lives_beside_the_dataset_and_can_be_pickled(dataset, folder, expected):
    builder = FileBuilder(folder / "comments.csv", data_dir=folder, file_format="array_record")
    builder.download_and_prepare()
    source = pickle.loads(pickle.dumps(builder.as_data_source("train")))
    texts = {record["id"]: record["text"].decode() for record in source}
    assert texts == dict(enumerate(expected.texts))


def test_a_bad_file_keeps_its_error(tmp_path):
    with pytest.raises(DataError, match=r"missing\.csv"):
        load_file(tmp_path / "missing.csv")


def replacing(**values):
    return lambda ds: ds.map(lambda record: record | values)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ds: ds.repeat(), "is infinite"),
        (lambda ds: ds.repeat().batch(2), "is infinite"),
        (lambda ds: ds.repeat().filter(lambda record: True), "may be infinite"),
        (lambda ds: ds.take(0), "no records"),
        (lambda ds: {"train": ds}, 'split="train"'),
        (lambda ds: ds.map(lambda record: (record["text"], record["labels"])), "as_supervised"),
        (replacing(text=1), "must keep the features"),
        (replacing(text=b"caf\xe9"), "must be UTF-8"),
        (replacing(text="a" * (MAX_TEXT_CHARACTERS + 1)), "limit is 200,000"),
        (replacing(labels=np.array([1, 2])), "one label for each aspect"),
        (replacing(labels=np.array([1, 2, 3, 256])), "labels must be 0"),
        (lambda ds: ds.concatenate(replacing(aspects=np.array(list("abcd")))(ds)), "different"),
        (lambda ds: ds.concatenate(replacing(aspects=np.array(["a"]))(ds)), "each on its own"),
    ],
)
def test_unusable_datasets_are_refused(dataset, change, message):
    with pytest.raises(DataError, match=message):
        examples_from_dataset(change(dataset))


def test_an_endless_stream_of_new_records_is_refused(dataset, monkeypatch):
    monkeypatch.setattr("keras_lfm.data.tf_data.MAX_RECORDS", 2000)
    endless = dataset.repeat().enumerate().map(lambda i, record: record | {"id": i})
    with pytest.raises(DataError, match="over 2,000 records"):
        examples_from_dataset(endless.filter(lambda record: True))


def test_batches_hold_every_token_and_label_in_order(dataset, expected):
    batches = list(encode_batches(dataset, encode_words, batch_size=3).as_numpy_iterator())
    assert [ids.shape for ids, _ in batches] == [(3, 32), (3, 64), (1, 32)]
    rows = itertools.chain.from_iterable(ids for ids, _ in batches)
    for row, ids in zip(rows, encode_words(expected.texts), strict=True):
        assert np.trim_zeros(row, "b").tolist() == ids.tolist()
    assert np.concatenate([labels for _, labels in batches]).tolist() == expected.labels.tolist()


def test_texts_without_tokens_are_all_padding(dataset):
    [(ids, _)] = encode_batches(replacing(text="")(dataset), encode_words)
    assert ids.numpy().tolist() == [[0] * 32] * 7


def test_shuffling_is_seeded_and_new_each_epoch(dataset, expected):
    def two_epochs():
        batches = encode_batches(dataset, encode_words, shuffle=True, seed=1)
        return [labels.numpy().tolist() for _ in range(2) for _, labels in batches]

    first, second = two_epochs()
    assert first != second
    assert sorted(first) == sorted(second) == sorted(expected.labels.tolist())
    assert two_epochs() == [first, second]


def test_the_batch_size_is_checked(dataset):
    with pytest.raises(SettingsError, match="batch_size"):
        encode_batches(dataset, encode_words, batch_size=0)


@pytest.mark.backend
def test_trains_the_network(dataset):
    model = keras_lfm.build_model(
        vocabulary_size=16, num_aspects=len(ASPECTS), num_kernels=4, num_chunks=2
    )
    batches = encode_batches(dataset, encode_words, batch_size=4)
    before = model.evaluate(batches, verbose=0, return_dict=True)["loss"]
    model.fit(batches, epochs=5, shuffle=False, verbose=0)
    assert model.evaluate(batches, verbose=0, return_dict=True)["loss"] < before


@pytest.mark.backend
# Keras passes torch tensors to np.array, and their __array__ has no copy argument.
@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
def test_trains_the_classifier(folder):
    train = tfds.load("sample", split="train[:64]", data_dir=folder, batch_size=16)
    classifier = keras_lfm.AspectClassifier(
        embeddings="none", epochs=1, num_kernels=4, num_chunks=2
    ).fit(train)
    assert classifier.aspects == ("food", "service", "price", "ambience")
    assert classifier.predict_proba(["Lovely soup"]).shape == (1, 4, len(CLASSES))


def test_the_example_runs(folder, monkeypatch, capsys):
    script = Path(__file__).parents[2] / "examples" / "train_from_tfds.py"
    flags = ["--embeddings", "none", "--epochs", "1", "--data-dir", str(folder)]
    monkeypatch.setattr(sys, "argv", [str(script), *flags])
    runpy.run_path(str(script), run_name="__main__")
    assert "Test loss" in capsys.readouterr().out
