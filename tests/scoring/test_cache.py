import errno
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from keras_lfm.scoring import cache
from keras_lfm.scoring.kernels import compiler, table
from keras_lfm.scoring.scorer import Scorer
from tests.scoring.networks import TOKENIZER, network_of, random_ids, random_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LFM_CACHE", str(tmp_path))
    return tmp_path / "scorer"


def build():
    return [b"one ", b"two"]


def never():
    pytest.fail("The entry was built again.")


def keys(folder):
    return sorted(path.name.split(".")[1] for path in folder.glob("*.entry"))


def test_builders_at_the_same_time_build_once(folder):
    everyone, built = threading.Barrier(4), []

    def fetch(_):
        everyone.wait()
        return bytes(cache.fetch("test", "a", lambda: built.append(1) or build()))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fetch, range(4))) == {b"one two"}
    assert built == [1]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda _: bytes(4), lambda old: old[1:], lambda old: b"O" + old[1:]]
)
def test_a_damaged_entry_is_built_again(folder, damage):
    cache.fetch("test", "a", build)
    [path] = folder.glob("*.entry")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.fetch("test", "a", build) == cache.fetch("test", "a", never) == b"one two"


def test_a_killed_builder_leaves_nothing_in_the_way(folder):
    code = """
import os
from keras_lfm.scoring import cache
def build():
    yield bytes(100_000)
    os._exit(9)
cache.fetch("test", "a", build)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert list(folder.glob("*.partial"))
    assert cache.fetch("test", "a", build) == b"one two"
    assert not list(folder.glob("*.partial"))


def test_a_full_disk_costs_only_time(folder, capsys):
    def build_until_full():
        yield b"one "
        if list(folder.glob("*.partial")):
            raise OSError(errno.ENOSPC, "No space left")
        yield b"two"

    assert cache.fetch("test", "a", build_until_full) == b"one two"
    assert "No space left" in capsys.readouterr().err
    assert not [*folder.glob("*.partial"), *keys(folder)]


def test_a_folder_that_cannot_be_made_is_named_once(folder, capsys):
    folder.touch()
    assert cache.fetch("test", "a", build) == cache.fetch("test", "b", build) == b"one two"
    assert capsys.readouterr().err.count("KERAS_LFM_CACHE") == 1


def test_the_longest_unused_entry_makes_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    for moment, key in enumerate("ab"):
        cache.fetch("test", key, build)
        os.utime(folder / f"test.{key}.entry", (moment, moment))
    cache.fetch("test", "a", never)
    cache.fetch("test", "c", build)
    assert keys(folder) == ["a", "c"]
    assert cache.fetch("test", "d", lambda: [bytes(99)]) == bytes(99)
    assert keys(folder) == ["d"]


def test_a_table_is_cached_for_its_own_weights_and_precision(request, monkeypatch):
    first = network_of(random_model())
    second = replace(first, ngram_biases=first.ngram_biases[::-1])

    def answers():
        scorers = [Scorer(n, TOKENIZER, p) for n in (first, second) for p in ("auto", "exact")]
        return [scorer.score_ids(random_ids([3, 9])) for scorer in scorers]

    expected = answers()
    # Only now, so that the kernels came from the usual cache.
    folder = request.getfixturevalue("folder")
    monkeypatch.setattr(table, "_WORTH_CACHING_BYTES", 0)
    monkeypatch.setattr(table, "_TOKENS_AT_ONCE", 7)
    assert_array_equal(answers(), expected)
    assert len(keys(folder)) == 4
    monkeypatch.setattr(table.TableBuilder, "_build", lambda *_: never())
    assert_array_equal(answers(), expected)


def _double(numbers):
    return 2 * numbers[0]


def is_compiled_anew():
    with numba.core.event.install_recorder("numba:compile") as recorder:
        assert compiler.Kernel(_double)(np.array([21])) == 42
    return bool(recorder.buffer)


def test_a_kernel_is_compiled_once_for_an_environment(folder, monkeypatch):
    assert [is_compiled_anew(), is_compiled_anew()] == [True, False]
    monkeypatch.setattr(compiler, "_environment", lambda: "another processor")
    assert is_compiled_anew()


def test_a_kernel_needs_no_writable_folder(folder, monkeypatch):
    folder.touch()
    assert is_compiled_anew()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert is_compiled_anew()
