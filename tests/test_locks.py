import errno
import os

import pytest

from keras_lfm.locks import take_lock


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
