"""The two transformers that the preset learns from, and their outputs, kept on disk in shards.

One is fine-tuned on opinions and gives a state for each token. The other is left as it is, and
gives one vector for what a text is about.
"""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from corpus import Corpus
from numpy.typing import NDArray

from keras_lfm import Distillation, Examples
from keras_lfm.common.classes import NEGATIVE, NEUTRAL, POSITIVE
from keras_lfm.workflows.distill.fine_tuning import fine_tune
from keras_lfm.workflows.distill.teacher import Teacher

Outputs = dict[str, NDArray[Any]]

OPINION_TEACHER = "intfloat/e5-small-v2"
SUBJECT_TEACHER = "sentence-transformers/all-MiniLM-L6-v2"

_BATCH_TEXTS = 48
_LONGEST_LESSON_WORDS = 32
_WRITTEN_LESSONS, _LESSONS_BY_ASPECT, _LESSONS_A_RATING, _MADE_UP_LESSONS = 19_000, 3600, 500, 1200


def opinion_teacher(corpus: Corpus, folder: Path) -> Teacher:
    """Fine-tune for one epoch on short labelled texts, unless `folder` has the result."""
    if not (folder / "aspects.json").exists():
        by_aspect, rated = _short(corpus.by_aspect), _short(corpus.rated)
        parts = [
            _sample(corpus.written, _WRITTEN_LESSONS),
            _sample(by_aspect, _LESSONS_BY_ASPECT),
            corpus.made_up(_MADE_UP_LESSONS, seed=0, emoji=False),
            *(
                _sample(rated.select((rated.labels == label).any(axis=1)), _LESSONS_A_RATING)
                for label in (POSITIVE, NEGATIVE, NEUTRAL)
            ),
        ]
        texts = [text for part in parts for text in part.texts]
        lessons = Examples(texts, corpus.aspects, np.concatenate([part.labels for part in parts]))
        plan = Distillation(teacher_epochs=1, teacher_learning_rate=1e-4)
        checkpoint = folder.with_suffix(".pt")
        fine_tune(OPINION_TEACHER, lessons, plan, 0, checkpoint, verbose=True).save(folder)
    return Teacher.open(folder)


def read_opinions(teacher: Teacher, shards: Sequence[Sequence[str]], folder: Path) -> Outputs:
    """Give all texts' token states end to end, and each text's length and probabilities."""

    def read(states: torch.Tensor, mask: torch.Tensor) -> dict[str, torch.Tensor]:
        lengths = mask.sum(dim=1)
        # Without [CLS] and [SEP], which the student does not see.
        inner = [own[1 : length - 1] for own, length in zip(states, lengths, strict=True)]
        return {
            "states": torch.cat(inner).half(),
            "lengths": lengths - 2,
            "probabilities": teacher.network.head(states, mask).softmax(dim=-1),
        }

    return _in_shards(teacher, read, shards, folder)


def read_subjects(shards: Sequence[Sequence[str]], folder: Path) -> NDArray[np.float16]:
    """Give each text's sentence vector."""

    def read(states: torch.Tensor, mask: torch.Tensor) -> dict[str, torch.Tensor]:
        means = (states * mask[..., None]).sum(dim=1)
        return {"subjects": torch.nn.functional.normalize(means).half()}

    return _in_shards(Teacher.untrained(SUBJECT_TEACHER, ("",)), read, shards, folder)["subjects"]


def _in_shards(
    teacher: Teacher,
    read: Callable[[torch.Tensor, torch.Tensor], dict[str, torch.Tensor]],
    shards: Sequence[Sequence[str]],
    folder: Path,
) -> Outputs:
    """Each shard's texts should come sorted by length, so that a batch has little padding."""
    folder.mkdir(exist_ok=True)
    network, found = teacher.on_best_device("auto").network.eval(), []
    for number, shard in enumerate(shards, 1):
        path = folder / f"{hashlib.sha256(repr(shard).encode()).hexdigest()[:16]}.npz"
        if not path.exists():
            print(f"{folder.name}: part {number} of {len(shards)}", flush=True)
            batches = []
            for at in range(0, len(shard), _BATCH_TEXTS):
                batch = list(shard[at : at + _BATCH_TEXTS])
                inputs = teacher.tokenizer(batch, padding=True, return_tensors="pt")
                ids, mask = (inputs[n].to(teacher.device) for n in ("input_ids", "attention_mask"))
                with torch.inference_mode():
                    outputs = read(network.states(ids, mask), mask)
                batches.append({name: each.cpu().numpy() for name, each in outputs.items()})
            np.savez(folder / "partial.npz", allow_pickle=False, **_join(batches))
            (folder / "partial.npz").replace(path)
        with np.load(path) as stored:
            found.append(dict(stored))
    return _join(found)


def _join(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _short(examples: Examples) -> Examples:
    words = np.array([len(text.split()) for text in examples.texts])
    return examples.select(words <= _LONGEST_LESSON_WORDS)


def _sample(examples: Examples, count: int) -> Examples:
    return examples.select(np.random.default_rng(0).permutation(len(examples)) < count)
