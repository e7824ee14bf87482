"""Opening a teacher: from a stand-in for the hub on loopback, and in the type that it can bear."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from keras_lfm import DownloadError
from keras_lfm.text import hub
from keras_lfm.workflows.distill.plan import ENGLISH_TEACHER, MULTILINGUAL_TEACHER
from tests.text.test_hub import point_at, server  # noqa: F401


@pytest.fixture
def teachers():
    """Imported late, so that collecting the tests loads no torch."""
    from keras_lfm.workflows.distill import teacher

    return teacher


@pytest.mark.parametrize("name", [ENGLISH_TEACHER, MULTILINGUAL_TEACHER])
def test_a_default_teacher_is_pinned_and_needs_no_hub_once_cached(name, teachers, encoder, server):  # noqa: F811
    repository = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    shutil.copytree(encoder, repository / "snapshots" / hub.REVISIONS[name])
    assert teachers.read_encoder(name)[0].config.hidden_size == 32
    assert not server.paths


@pytest.mark.parametrize(
    ("name", "message"), [("team/gated", "is a gated model"), ("team/typo", "Check its spelling")]
)
def test_a_teacher_that_cannot_be_had_is_explained(name, message, teachers, server):  # noqa: F811
    with pytest.raises(DownloadError, match=message):
        teachers.read_encoder(name)


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # in transformers' DeBERTa
def test_bfloat16_is_used_only_where_it_works_and_is_wanted(teachers, encoder, monkeypatch):
    import transformers

    monkeypatch.setattr(teachers, "_cpu_has_bfloat16", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    bert, tokenizer = teachers.read_encoder(str(encoder))
    sizes = ("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads")
    config = transformers.DebertaConfig(**{name: getattr(bert.config, name) for name in sizes})
    deberta = transformers.DebertaModel(config)
    for model, precision, expected in [
        (bert, "auto", True),
        (bert, "float32", False),
        (deberta, "auto", False),
    ]:
        teacher = teachers.Teacher(teachers.TeacherNetwork(model, 1), tokenizer, ("food",))
        assert teacher.on_best_device(precision).network.in_bfloat16 == expected
        assert np.isfinite(teacher.predict_proba(["tasty", "the soup was burnt"])).all()
