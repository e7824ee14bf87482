"""Which runs the ablation consists of."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from keras_lfm import Settings
from keras_lfm.common import options

RECIPE = Settings(refit=False)

BLOCK = "variant=lfm"
BASELINE = "variant=traditional"
SEEDS = range(3)
VARIANTS = {
    "semeval14-restaurants": [BASELINE, BLOCK],
    "semeval16-restaurants": [*(f"variant={name}" for name in options.VARIANTS), "context=false"],
}

OPTIONS_DATASET = "semeval16-restaurants"
OPTIONS = [
    *(f"relation={relation}" for relation in options.RELATIONS[1:]),
    *("pairing=all", "projection=linear", "decoder=basis", "merge=per_chunk", "num_blocks=2"),
    *(f"num_chunks={count}" for count in (1, 3, 12, 24)),
]


class Experiment(NamedTuple):
    """One run. `change` is the one setting in which it differs from the recipe, as NAME=VALUE."""

    dataset: str
    change: str
    seed: int

    @property
    def settings(self) -> Settings:
        name, value = self.change.split("=")
        changes: dict[str, Any] = {
            name: json.loads(value) if value.isdigit() or value == "false" else value
        }
        return replace(RECIPE, seed=self.seed, **changes)


def all_experiments(*, with_options: bool = False) -> Iterator[Experiment]:
    for seed in SEEDS:
        for dataset, changes in VARIANTS.items():
            more = OPTIONS if with_options and dataset == OPTIONS_DATASET else []
            yield from (Experiment(dataset, change, seed) for change in [*changes, *more])
