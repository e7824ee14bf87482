"""The teacher's labels. Each text is labelled once, however often a run is killed or changed."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from keras_lfm.data.fingerprints import fingerprint
from keras_lfm.training.distillation.workspace import reading, stage_name, writing
from keras_lfm.training.meter import Meter
from keras_lfm.training.targets import Targets

_SHARD = 2000


def label(
    texts: Sequence[str],
    predict: Callable[[Sequence[str]], Targets],
    folder: Path,
    *,
    verbose: bool,
) -> Targets:
    """The probabilities for `texts`: those that `folder` holds, and the rest from `predict`."""
    prints = fingerprint(texts).tolist()
    known: dict[int, Targets] = {}
    for path in sorted(folder.glob("shard-*.npz")):
        with reading(path), path.open("rb") as file, np.load(file) as shard:
            known.update(zip(shard["fingerprints"].tolist(), shard["targets"], strict=True))
    missing = [
        *{key: text for key, text in zip(prints, texts, strict=True) if key not in known}.values()
    ]
    with Meter("Labelling", len(texts), done=len(texts) - len(missing), verbose=verbose) as meter:
        for start in range(0, len(missing), _SHARD):
            part = missing[start : start + _SHARD]
            keys, targets = fingerprint(part), predict(part)
            with writing(folder / f"{stage_name('shard', keys.tolist())}.npz") as path:
                np.savez(path, fingerprints=keys, targets=targets)
            known.update(zip(keys.tolist(), targets, strict=True))
            meter.advance(len(part))
    return np.stack([known[key] for key in prints])
