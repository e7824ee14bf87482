import errno
import os
import stat
from pathlib import Path

import pytest

from keras_lfm.files.atomic import check_writable, take_lock, writing_file, writing_folder


def write(target, *, folder, fault=None, **options):
    with (writing_folder if folder else writing_file)(target, **options) as draft:
        (draft / "part").write_bytes(b"new") if folder else draft.write(b"new")
        if fault:
            raise fault


def tree(root):
    files = filter(Path.is_file, root.rglob("*"))
    return {path.relative_to(root).as_posix(): path.read_text() for path in files}


@pytest.fixture
def old(tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ("file", "folder/part", "folder/notes", "folder/stale"):
        (tmp_path / name).write_text("old")
    return tree(tmp_path)


@pytest.fixture
def like_windows(monkeypatch):
    rename = Path.rename

    def refuse_what_exists(path, target):
        if target.exists():
            raise FileExistsError(errno.EEXIST, "Cannot create a file when it already exists")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", refuse_what_exists)
    monkeypatch.delattr(Path, "is_mount")
    monkeypatch.delattr(os, "chown", raising=False)


@pytest.mark.parametrize("name", ["file", "folder"])
def test_a_failure_or_a_refusal_changes_nothing(tmp_path, old, name):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / name, folder=name == "folder", fault=KeyboardInterrupt)
    with pytest.raises(FileExistsError):
        write(tmp_path / name, folder=name == "folder", overwrite=False)
    assert tree(tmp_path) == old
    assert len(list(tmp_path.iterdir())) == 2


def test_a_folder_keeps_what_is_not_outdated(tmp_path, old, like_windows):
    write(tmp_path / "folder", folder=True, outdated=["stale"])
    assert tree(tmp_path) == {"file": "old", "folder/part": "new", "folder/notes": "old"}


def test_what_was_private_stays_private(tmp_path, old):
    modes = {"file": 0o600, "folder": 0o700, "folder/part": 0o640}
    for name, mode in modes.items():
        (tmp_path / name).chmod(mode)
    write(tmp_path / "file", folder=False)
    write(tmp_path / "folder", folder=True)
    assert {name: stat.S_IMODE((tmp_path / name).stat().st_mode) for name in modes} == modes


@pytest.mark.parametrize("overwrite", [True, False])
def test_an_empty_folder_is_filled_on_windows(tmp_path, like_windows, overwrite):
    (tmp_path / "empty").mkdir()
    check_writable(tmp_path / "empty", folder=True)
    write(tmp_path / "empty", folder=True, overwrite=overwrite)
    assert tree(tmp_path) == {"empty/part": "new"}


def test_a_file_that_is_open_in_excel_is_named_before_and_after_the_work(
    tmp_path, old, monkeypatch
):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        with pytest.raises(PermissionError, match="Excel"):
            write(tmp_path / "file", folder=False)
        patch.setattr(Path, "open", refuse)
        with pytest.raises(PermissionError, match="Excel"):
            check_writable(tmp_path / "file")
    assert tree(tmp_path) == old


@pytest.mark.parametrize(
    ("name", "folder", "reason"),
    [
        ("file", True, "is not a folder"),
        ("folder", False, "is a folder"),
        (".", True, "working directory"),
        ("missing/file", False, "No such file"),
        ("file/inside/deeper", True, "Not a directory"),
    ],
)
def test_what_cannot_be_written_is_found_early(tmp_path, old, monkeypatch, name, folder, reason):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match=reason):
        check_writable(Path(name), folder=folder)


def test_a_lock_is_held_until_its_block_ends(tmp_path):
    with take_lock(tmp_path / "lock"), pytest.raises(TimeoutError):
        take_lock(tmp_path / "lock")
    with take_lock(tmp_path / "lock"):
        pass


def fail_with(code, monkeypatch):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_work_goes_on_where_a_disk_has_no_locks(code, tmp_path, monkeypatch, caplog):
    fail_with(code, monkeypatch)
    with take_lock(tmp_path / "lock"):
        assert "no file locks" in caplog.text


def test_other_faults_of_the_disk_are_not_passed_over(tmp_path, monkeypatch):
    fail_with(errno.EIO, monkeypatch)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        take_lock(tmp_path / "lock")
