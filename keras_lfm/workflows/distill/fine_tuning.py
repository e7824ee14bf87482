"""Fine-tuning the teacher on the labelled texts, once and resumably."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from keras_lfm.common.messages import logger
from keras_lfm.data.examples import Examples
from keras_lfm.errors import SettingsError
from keras_lfm.files.atomic import writing_folder
from keras_lfm.text import hub
from keras_lfm.text.sources import is_english
from keras_lfm.training.meter import Meter
from keras_lfm.training.targets import Targets, as_targets
from keras_lfm.version import __version__
from keras_lfm.workflows.distill.cache import cannot_write, label_once, reading, stage_name, writing
from keras_lfm.workflows.distill.plan import ENGLISH_TEACHER, MULTILINGUAL_TEACHER, Distillation
from keras_lfm.workflows.distill.teacher import Teacher

_BATCH_SIZE = 16
_HEAD_RATE = 1e-3
_WARMUP_SHARE = 0.1
_USUAL_EPOCHS, _MOST_EPOCHS, _LEAST_STEPS = 5, 20, 800


class CachedTeacher:
    """A teacher in the cache: fine-tuned if it is not there, and opened only for a new text."""

    def __init__(
        self, train: Examples, plan: Distillation, seed: int, cache: Path, *, verbose: bool
    ) -> None:
        source = str(plan.teacher)
        if source == "auto":
            source = ENGLISH_TEACHER if is_english(train.texts) else MULTILINGUAL_TEACHER
        self._precision, self._verbose = plan.teacher_precision, verbose
        self.folder = cache / stage_name(
            "teacher",
            __version__,
            (train.texts, train.aspects, train.labels.tolist()),
            (source, hub.REVISIONS.get(source), _file_stamps(source)),
            (plan.teacher_epochs, plan.teacher_learning_rate, plan.teacher_precision, seed),
        )
        if self.folder.exists():
            logger.info("Teacher: %s, already fine-tuned in %s.", source, self.folder)
            return
        logger.info("Teacher: fine-tuning %s.", source)
        checkpoint = self.folder.with_suffix(".pt")
        teacher = fine_tune(source, train, plan, seed, checkpoint, verbose=verbose)
        try:
            with writing_folder(self.folder) as draft:
                teacher.save(draft)
        # safetensors reports a full disk as an error of its own.
        except Exception as error:
            raise cannot_write(self.folder, error) from error
        checkpoint.unlink()

    def predict_proba(self, texts: Sequence[str]) -> Targets:
        def predict(new: Sequence[str]) -> Targets:
            return self._teacher.predict_proba(new)

        return label_once(texts, predict, self.folder / "labels", verbose=self._verbose)

    @cached_property
    def _teacher(self) -> Teacher:
        with reading(self.folder):
            teacher = Teacher.open(self.folder)
        return teacher.on_best_device(self._precision)


def fine_tune(
    source: str, train: Examples, plan: Distillation, seed: int, checkpoint: Path, *, verbose: bool
) -> Teacher:
    """Train a teacher, going on from `checkpoint`, which is written after each epoch."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        teacher = Teacher.untrained(source, train.aspects).on_best_device(plan.teacher_precision)
        sequences = _first_windows(teacher, train)
        targets = torch.from_numpy(as_targets(train.labels)).to(teacher.device)
        steps = math.ceil(len(train) / _BATCH_SIZE)
        epochs = plan.teacher_epochs or _usual_epochs(steps)
        total = epochs * steps
        optimizer = _optimizer(teacher, plan.teacher_learning_rate)
        schedule = transformers.get_linear_schedule_with_warmup(
            optimizer, int(_WARMUP_SHARE * total), total
        )
        parts: dict[str, Any] = {
            "network": teacher.network,
            "optimizer": optimizer,
            "schedule": schedule,
        }
        if checkpoint.exists():
            with reading(checkpoint):
                for name, state in torch.load(checkpoint, "cpu", weights_only=True).items():
                    parts[name].load_state_dict(state)
        done = schedule.last_epoch
        teacher.network.train()
        with Meter("Teacher", total, done=done, verbose=verbose) as meter:
            for epoch in range(done // steps, epochs):
                rng = np.random.default_rng([seed, epoch])
                torch.manual_seed(rng.integers(2**31))
                for batch in _shuffled_batches(sequences, rng):
                    logits = teacher.logits([sequences[index] for index in batch])
                    _step(-(targets[batch] * logits.log_softmax(-1)).sum(-1).mean(), optimizer)
                    schedule.step()
                    meter.advance()
                with writing(checkpoint) as file:
                    torch.save({name: part.state_dict() for name, part in parts.items()}, file)
    return teacher


def _usual_epochs(steps_per_epoch: int) -> int:
    # Few texts make short epochs, so they get more of them.
    return min(max(round(_LEAST_STEPS / steps_per_epoch), _USUAL_EPOCHS), _MOST_EPOCHS)


def usual_learning_rate(width: int, depth: int) -> float:
    """Scale the rate to the size: 1.5e-4 for a six-layer MiniLM, 2e-5 for a large BERT."""
    return float(1.5e-4 * min((384 / width) ** 1.5 * (6 / depth) ** 0.5, 10))


def _file_stamps(source: str) -> list[tuple[str, int, int]]:
    """List the names, sizes and times of a folder's files. A name on the hub has none."""
    folder = Path(source).expanduser()
    files = sorted(filter(Path.is_file, folder.iterdir())) if folder.is_dir() else []
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _first_windows(teacher: Teacher, train: Examples) -> list[list[int]]:
    windows = teacher.windows(train.texts)
    if long := sum(len(own) > 1 for own in windows):
        logger.warning(
            "The teacher learns from only the first %d tokens of %d labelled texts.",
            max(len(own[0]) for own in windows),
            long,
        )
    return [own[0] for own in windows]


def _optimizer(teacher: Teacher, rate: float | None) -> torch.optim.Optimizer:
    encoder = teacher.network.encoder
    # Words that the labelled texts lack would be left behind by those that they have.
    encoder.get_input_embeddings().requires_grad_(False)
    depth = getattr(encoder.config, "num_hidden_layers", 12)
    groups = [
        {
            "params": [weight for weight in encoder.parameters() if weight.requires_grad],
            "lr": rate or usual_learning_rate(encoder.config.hidden_size, depth),
        },
        {"params": list(teacher.network.head.parameters()), "lr": _HEAD_RATE},
    ]
    return torch.optim.AdamW(groups, weight_decay=0.01, fused=True)


def _shuffled_batches(sequences: list[list[int]], rng: np.random.Generator) -> list[list[int]]:
    """Batch texts of roughly one length together, with other neighbours in each epoch."""
    lengths = np.array([len(ids) for ids in sequences])
    order = np.argsort((lengths + 1) * rng.uniform(1, 1.25, len(lengths)))
    starts = rng.permutation(range(0, len(order), _BATCH_SIZE))
    return [order[start : start + _BATCH_SIZE].tolist() for start in starts]


def _step(loss: torch.Tensor, optimizer: torch.optim.Optimizer) -> None:
    if not loss.isfinite():
        raise SettingsError("The teacher's training diverged. Lower teacher_learning_rate.")
    optimizer.zero_grad()
    loss.backward()
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    torch.nn.utils.clip_grad_norm_(weights, 1.0)
    optimizer.step()
