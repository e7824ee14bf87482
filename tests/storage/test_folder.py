import errno
import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

import keras_lfm
from keras_lfm import ModelError
from keras_lfm.storage import network
from keras_lfm.storage.folder import read_folder

FILES = [
    "fingerprints.bin",
    "metadata.json",
    "model.keras",
    "tokenizer.json",
    "weights.safetensors",
]
TEXTS = ["the soup was tasty", "our host was rude", ""]


@pytest.fixture
def folder(saved_classifier, tmp_path):
    return shutil.copytree(saved_classifier, tmp_path / "modèle")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edit_metadata(folder, **changes):
    path = folder / "metadata.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.mark.backend
def test_a_moved_folder_opens_whole(classifier, folder):
    assert sorted(contents(folder)) == FILES
    loaded = keras_lfm.load(folder, precision="exact")
    assert_allclose(loaded.predict_proba(TEXTS), classifier.predict_proba(TEXTS), atol=1e-6)
    for name in ("aspects", "thresholds", "settings", "validation_scores"):
        assert getattr(loaded, name) == getattr(classifier, name)


def test_training_texts_are_recognised_but_not_stored(folder):
    seen = keras_lfm.load(folder).has_seen(["THE soup  was tasty.", "the soup was hot.", "\ud800"])
    assert seen.tolist() == [True, False, False]
    assert not any(b"soup was" in content for content in contents(folder).values())


def test_the_plain_weights_are_the_models_under_stable_names(classifier, folder, tmp_path):
    keras_lfm.load(folder).save(tmp_path / "again")
    stored = safetensors.numpy.load_file(tmp_path / "again" / "weights.safetensors")
    assert set(stored) == {
        "segments.roles",
        *(f"ngrams.{name}_{size}" for name in ("kernel", "bias") for size in (3, 4, 5)),
        "block_0_chunk.selection",
        "block_0_merge.kernel",
        *(f"head.{weight.name}" for weight in classifier.model.get_layer("head").weights),
    }
    read = read_folder(tmp_path / "again").weights
    for name, array in network.named_weights(classifier.model).items():
        assert_array_equal(read[name], array)


@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named(folder, name, damage):
    content = bytearray((folder / name).read_bytes())
    (folder / name).unlink()
    if damage == "cut":
        (folder / name).write_bytes(content[: len(content) // 2])
    elif damage == "flipped":
        content[len(content) // 2] ^= 0x80
        (folder / name).write_bytes(content)
    with pytest.raises(ModelError, match=name):
        keras_lfm.load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 4, "aspects": None}, "format_version 4, which is newer.*Upgrade"),
        ({"format_version": "1"}, "damaged"),
        ({"aspects": "ab"}, "aspects must be a list"),
        ({"aspects": ["food"], "thresholds": [0.5]}, "names 1 aspects and predicts 2"),
        ({"thresholds": [0.5, 7]}, "thresholds must be"),
        ({"settings": {}}, "damaged.*lacks 'variant'"),
        ({"validation_scores": []}, "damaged"),
    ],
)
def test_wrong_metadata_is_explained(folder, changes, message):
    edit_metadata(folder, **changes)
    with pytest.raises(ModelError, match=message):
        keras_lfm.load(folder)


def test_what_a_later_release_adds_to_this_format_is_passed_over(classifier, folder):
    stored = json.loads((folder / "metadata.json").read_text())
    additions = {name: {**stored[name], "new": 1} for name in ("settings", "validation_scores")}
    edit_metadata(folder, new=1, **additions)
    assert keras_lfm.load(folder).settings == classifier.settings


@pytest.mark.parametrize("name", ["nothing", "modèle/model.keras", "."])
def test_what_is_no_classifier_is_explained(folder, name):
    with pytest.raises(ModelError, match="not a saved classifier"):
        keras_lfm.load(folder.parent / name)


def test_saving_replaces_a_classifier_and_keeps_the_users_files(classifier, folder):
    edit_metadata(folder, thresholds=[0.01, 0.01], checksums={"part-of-the-old-model": ""})
    (folder / "part-of-the-old-model").touch()
    (folder / "notes.txt").write_text("mine")
    classifier.save(folder)
    assert keras_lfm.load(folder).thresholds == classifier.thresholds
    assert (folder / "notes.txt").read_text() == "mine"
    assert sorted(contents(folder)) == sorted([*FILES, "notes.txt"])
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("name", ["notes.txt", "metadata.json"])
def test_saving_leaves_any_other_folder_or_file_alone(classifier, tmp_path, name):
    (tmp_path / name).write_text('{"format_version": 1}')
    for target in (tmp_path, tmp_path / name, tmp_path / name / "model"):
        with pytest.raises(ModelError, match=r"left alone|Cannot save.*Not a directory"):
            classifier.save(target)
    assert contents(tmp_path) == {name: b'{"format_version": 1}'}


def test_saving_keeps_a_private_folder_private(classifier, folder):
    folder.chmod(0o700)
    classifier.save(folder)
    assert folder.stat().st_mode & 0o777 == 0o700


def test_saving_into_an_empty_folder_needs_nothing_that_windows_lacks(
    classifier, tmp_path, monkeypatch
):
    monkeypatch.delattr(Path, "is_mount")
    classifier.save(tmp_path)
    assert sorted(contents(tmp_path)) == FILES


def test_saving_does_not_pull_the_working_directory_away(classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="working directory"):
        classifier.save(".")


@pytest.mark.parametrize("step", ["write", "rename"])
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space"), ModelError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_leaves_the_old_classifier(
    classifier, folder, monkeypatch, step, fault, raised
):
    def fail(*args):
        raise fault

    rename = Path.rename
    if step == "write":
        monkeypatch.setattr(network, "save_network", fail)
    else:
        monkeypatch.setattr(
            Path,
            "rename",
            lambda old, new: (fail if old.suffix == ".partial" else rename)(old, new),
        )
    edit_metadata(folder, best_epoch=99)
    before = contents(folder)
    with pytest.raises(raised):
        classifier.save(folder)
    assert contents(folder) == before
    assert list(folder.parent.iterdir()) == [folder]
