"""`keras-lfm warm`, and the small install that it is made for."""

from pathlib import Path

from keras_lfm.cli.main import main

ROOT = Path(__file__).parents[1]


def test_an_unwritable_cache_is_an_error(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KERAS_LFM_CACHE", str(tmp_path / "file"))
    assert main(["warm", "model"]) == 2
    assert "Set KERAS_LFM_CACHE to a writable folder" in capsys.readouterr().err
