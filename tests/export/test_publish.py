import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import keras_lfm.export
from keras_lfm import ModelError, SettingsError
from keras_lfm.export import EXPORTS, convert, export_classifier, publish_folder, publish_version


def write(folder):
    (folder / "saved_model.pb").write_text("new")


def never(folder):
    pytest.fail("The slow work began.")


@pytest.fixture(params=EXPORTS)
def export(request, monkeypatch):
    """Exports in each format, with a given function in the place of the conversion."""

    def export(path, write):
        monkeypatch.setattr(convert, "write_and_verify", lambda trained, folder, _: write(folder))
        return export_classifier(None, path, request.param)

    return export


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_version_follows_the_highest_and_leaves_the_rest(tmp_path):
    for name in ("2", "009", "notes", "²"):
        (tmp_path / name).mkdir()
    (tmp_path / "10").write_text("mine")
    assert publish_version(tmp_path, write) == tmp_path / "11"
    assert names(tmp_path) == ["009", "10", "11", "2", "notes", "²"]
    assert (tmp_path / "10").read_text() == "mine"


def test_a_version_is_invisible_until_it_is_whole(tmp_path):
    def write_unseen(folder):
        write(folder)
        assert not any(name.isdecimal() for name in names(tmp_path / "a" / "b"))

    assert publish_version(tmp_path / "a" / "b", write_unseen) == tmp_path / "a" / "b" / "1"


def test_exports_that_choose_one_number_get_two(tmp_path, monkeypatch):
    both_chose = Barrier(2, timeout=60)

    def last_version(path, read=keras_lfm.export._last_version):
        if not (last := read(path)):
            both_chose.wait()
        return last

    monkeypatch.setattr(keras_lfm.export, "_last_version", last_version)
    with ThreadPoolExecutor(2) as pool:
        folders = set(pool.map(publish_version, [tmp_path] * 2, [write] * 2))
    assert folders == set(tmp_path.iterdir()) == {tmp_path / "1", tmp_path / "2"}


@pytest.mark.parametrize(
    ("fault", "reported"),
    [(OSError(errno.ENOSPC, "No space left"), ModelError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failure_leaves_nothing(tmp_path, export, fault, reported):
    def fail(folder):
        write(folder)
        raise fault

    with pytest.raises(reported):
        export(tmp_path, fail)
    assert names(tmp_path) == []


@pytest.mark.parametrize("target", [".", "saved_model.pb", "saved_model.pb/inside"])
def test_a_target_in_use_is_refused_before_the_work(tmp_path, export, target):
    (tmp_path / "saved_model.pb").write_text("mine")
    with pytest.raises(ModelError, match=r"itself a SavedModel|is in use|Cannot export"):
        export(tmp_path / target, never)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_empty_folder_is_filled_unless_it_is_the_working_directory(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        with pytest.raises(OSError, match="holds the working directory"):
            publish_folder(tmp_path, never)
    assert names(publish_folder(tmp_path, write)) == ["saved_model.pb"]


def test_an_empty_folder_is_filled_under_the_rules_of_windows(tmp_path, monkeypatch, export):
    def rename(path, target, rename=Path.rename):
        if target.exists():
            raise FileExistsError(errno.EEXIST, "Cannot create a file when it already exists")
        return rename(path, target)

    def is_mount(path):
        raise NotImplementedError("Path.is_mount() is unsupported on this system")

    monkeypatch.setattr(Path, "rename", rename)
    monkeypatch.setattr(Path, "is_mount", is_mount)
    assert names(export(tmp_path, write)) == ["saved_model.pb"]


def test_files_that_arrive_during_the_work_are_kept(tmp_path):
    def write_slowly(folder):
        write(folder)
        (tmp_path / "out").mkdir()
        (tmp_path / "out" / "mine").touch()

    with pytest.raises(ModelError, match="is in use"):
        publish_folder(tmp_path / "out", write_slowly)
    assert names(tmp_path) == ["out"]
    assert names(tmp_path / "out") == ["mine"]


def test_an_earlier_export_is_replaced_only_on_request(tmp_path):
    def writing(content):
        return lambda folder: (folder / "model.onnx").write_text(content)

    out = publish_folder(tmp_path / "out", writing("old"))
    with pytest.raises(SettingsError, match="--overwrite"):
        publish_folder(out, pytest.fail)
    assert (publish_folder(out, writing("new"), overwrite=True) / "model.onnx").read_text() == "new"
    with pytest.raises(ModelError, match="left alone"):
        publish_folder(tmp_path, pytest.fail, overwrite=True)
