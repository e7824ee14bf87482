import json
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_lfm
from keras_lfm.text import load_vocabulary
from keras_lfm.text.presets import read_preset, write_preset
from tests.distill.conftest import encoder  # noqa: F401
from tests.tiny import tiny_examples

SCRIPTS = Path(__file__).parents[1] / "pretraining"


@pytest.fixture(autouse=True)
def _scripts(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)


@pytest.fixture
def texts(tmp_path):
    records = [
        {"text": text, "stars": 1 + row % 5} for row, text in enumerate(tiny_examples().texts)
    ]
    (folder := tmp_path / "texts").mkdir()
    (folder / "reviews.jsonl").write_text("\n".join(map(json.dumps, records[:40])))
    return folder


def test_every_written_line_is_a_lesson_unless_it_is_like_a_held_out_text(texts):
    from corpus import read_corpus
    from generate import written_opinions

    paths = [path for name in ("written", "domains") for path in sorted(SCRIPTS.glob(f"{name}/*"))]
    lines = [line for path in paths for line in written_opinions(path)]
    assert read_corpus(texts, None, []).written.texts == [text for text, _ in lines]
    first = lines[0][0]
    kept = read_corpus(texts, None, [f"{first.upper()} indeed"]).written.texts
    assert first not in kept
    assert len(kept) > 0.99 * len(lines)


@pytest.mark.skipif(keras.config.backend() != "torch", reason="the script runs on torch")
def test_the_script_makes_a_preset_to_train_from_and_repeats_no_stage(
    texts,
    encoder,  # noqa: F811
    tmp_path,
    monkeypatch,
    capsys,
):
    import corpus
    import lessons
    import make_preset
    import teachers

    for kind, name in [("written", "pairs.tsv"), ("domains", "gyms.tsv")]:
        (tmp_path / kind).mkdir()
        lines = (SCRIPTS / kind / name).read_text("utf-8").splitlines()
        (tmp_path / kind / name).write_text("\n".join(lines[:20]), "utf-8")
    vocabulary = load_vocabulary(str(encoder), [])
    kernels = {f"kernel_{n}": np.full((n, vocabulary.vectors.shape[1], 2), 0.1) for n in (3, 4, 5)}
    biases = {f"bias_{n}": np.zeros(2) for n in (3, 4, 5)}
    write_preset(tmp_path / "start", vocabulary.tokens, vocabulary.vectors, kernels | biases)
    for module, name, value in [
        (make_preset, "SUBJECT_TEACHER", str(encoder)),
        (make_preset, "_LONGEST_TEXT_TOKENS", 28),
        (teachers, "SUBJECT_TEACHER", str(encoder)),
        (teachers, "OPINION_TEACHER", str(encoder)),
        (teachers, "_MADE_UP_LESSONS", 20),
        (lessons, "_MADE_UP_AN_EPOCH", 20),
        (lessons, "TARGET_WIDTH", 4),
        (sys.modules["student"], "TARGET_WIDTH", 4),
        (corpus, "_FOLDER", tmp_path),
    ]:
        monkeypatch.setattr(module, name, value)
    out = tmp_path / "own"
    flags = [f"--out={out}", f"--start={tmp_path / 'start'}", "--words=400", "--epochs=2"]
    monkeypatch.setattr(sys, "argv", ["", str(texts), *flags])

    make_preset.main()
    assert "Epoch 2 of 2" in capsys.readouterr().out
    first = read_preset(str(out))
    make_preset.main()
    assert capsys.readouterr().out == f"Saved the preset as {out}\n"
    np.testing.assert_array_equal(
        read_preset(str(out)).vocabulary.vectors, first.vocabulary.vectors
    )

    classifier = keras_lfm.AspectClassifier(preset=out, epochs=1, refit=False)
    classifier.fit(tiny_examples(), verbose=False)
    vectors = classifier.model.get_layer("embedding").embeddings.numpy()
    np.testing.assert_array_equal(vectors[: len(first.vocabulary.tokens)], first.vocabulary.vectors)
    selection = classifier.model.get_layer("block_0_chunk").selection.numpy()
    np.testing.assert_array_equal(selection, first.weights["block_selection"].ravel())
