"""A peer's random search on validation data, with a results file from which it resumes."""

import json
import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from helpers.fasttext_peer import FastText
from helpers.model2vec_peer import Model2Vec, static_model_folder
from keras_lfm import Examples, Settings, read_examples
from keras_lfm.metrics import choose_threshold, decide, score
from keras_lfm.training.split import align, split_examples

Peer = FastText | Model2Vec
PEERS: dict[str, type[Peer]] = {"fastText": FastText, "model2vec": Model2Vec}


@dataclass
class Search:
    """One peer on one dataset. Splits, threshold and scoring are those of `baselines.run`."""

    peer: str
    data: str
    static_model: str
    cache: Path
    results: Path

    def best_settings(self, *, lean: bool = False) -> dict[str, Any]:
        """Return the winner on seed 0's validation split; with `lean`, among the quick ones."""
        kind = PEERS[self.peer]
        candidates = [each for each in self._candidates() if kind.is_lean(each) or not lean]
        return max(candidates, key=lambda settings: self.micro_f1(settings, 0, "validation"))

    def micro_f1(self, settings: dict[str, Any], seed: int, split: str) -> float:
        """Read a run's score from the results file, or else measure it and add it there."""
        run = [self.peer, self.data, self.static_model, settings, seed, split]
        self.results.parent.mkdir(parents=True, exist_ok=True)
        self.results.touch()
        for row in map(json.loads, self.results.read_text().splitlines()):
            if row["run"] == run:
                return float(row["micro_f1"])
        model, threshold = self.fit(settings, seed)
        train, examples = self._split(seed)
        if split == "test":
            examples = align(read_examples(self.data, split="test"), train.aspects)
        predicted = decide(model.predict_proba(examples.texts), threshold)
        micro_f1 = score(examples.labels, predicted, examples.aspects).micro_f1
        with self.results.open("a") as file:
            print(json.dumps({"run": run, "threshold": threshold, "micro_f1": micro_f1}), file=file)
        return micro_f1

    def fit(self, settings: dict[str, Any], seed: int) -> tuple[Peer, float]:
        """Train the peer, and return it with its threshold."""
        train, validation = self._split(seed)
        static_model = static_model_folder(self.static_model, self.cache)
        model = PEERS[self.peer].fit(train, validation, settings, seed, static_model)
        return model, choose_threshold(model.predict_proba(validation.texts), validation.labels)

    def _candidates(self) -> list[dict[str, Any]]:
        kind, generator = PEERS[self.peer], random.Random(0)
        candidates: list[dict[str, Any]] = []
        while len(candidates) < kind.TRIALS:
            settings = {name: generator.choice(values) for name, values in kind.SPACE}
            if settings not in candidates:
                candidates.append(settings)
        return candidates

    def _split(self, seed: int) -> tuple[Examples, Examples]:
        fraction = Settings.validation_fraction
        return split_examples(self.examples, None, fraction=fraction, seed=seed)

    @cached_property
    def examples(self) -> Examples:
        return read_examples(self.data)
