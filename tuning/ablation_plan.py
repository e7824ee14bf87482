"""Which runs the ablation consists of."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from keras_lfm import Settings, options

RECIPE = Settings(refit=False)

BLOCK = "variant=lfm"
BASELINE = "variant=traditional"
DATASETS = ("semeval14-restaurants", "semeval16-restaurants")
VARIANTS = [f"variant={variant}" for variant in options.VARIANTS]
VARIANT_SEEDS = range(5)

OPTIONS_DATASET = "semeval16-restaurants"
OPTIONS = [
    *(f"relation={relation}" for relation in options.RELATIONS[1:]),
    *("pairing=all", "projection=linear", "decoder=basis", "merge=per_chunk"),
    *("activation=linear", "num_blocks=2"),
]
CHUNKS = {
    count: BLOCK if count == RECIPE.num_chunks else f"num_chunks={count}"
    for count in (1, 3, 6, 12, 20)
}
OPTION_SEEDS = range(3)


class Experiment(NamedTuple):
    """One run. `change` is the one setting in which it differs from the recipe, as NAME=VALUE."""

    dataset: str
    change: str
    seed: int

    @property
    def settings(self) -> Settings:
        name, value = self.change.split("=")
        changes: dict[str, Any] = {name: int(value) if value.isdigit() else value}
        return replace(RECIPE, seed=self.seed, **changes)


def all_experiments() -> Iterator[Experiment]:
    for seed in OPTION_SEEDS:
        for change in [*OPTIONS, *CHUNKS.values()]:
            yield Experiment(OPTIONS_DATASET, change, seed)
    for dataset in DATASETS:
        for seed in VARIANT_SEEDS:
            for change in VARIANTS:
                yield Experiment(dataset, change, seed)
