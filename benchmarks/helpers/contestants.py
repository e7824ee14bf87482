"""What is timed, each as one function from raw strings to probabilities, and its preparation.

Every worker imports this file, maybe with another checkout's package, and should load no library
but its contestant's. So most imports wait inside functions.
"""

import argparse
import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import keras_lfm

Predict = Callable[[Sequence[str]], NDArray[np.float32]]
Built = tuple[str, Sequence[str], Sequence[float]]
"""A prepared model's path within its folder, its aspects and its thresholds."""

OURS = ("auto", "exact", "keras", "savedmodel")
# About a second's work for one core.
SAMPLE_SIZES = {"auto": 100_000, "exact": 35_000, "keras": 1_500, "savedmodel": 1_024}
SAMPLE_SIZES |= {"fastText": 40_000, "model2vec": 80_000, "onnx": 300}


@dataclass(frozen=True)
class Contestant:
    """A prepared model. `kind` is a key of `SAMPLE_SIZES`, and says how to run it."""

    name: str
    kind: str
    path: Path
    aspects: tuple[str, ...] = ()
    thresholds: Sequence[float] = ()
    checkout: Path = Path(keras_lfm.__file__).parents[1]

    def open(self, threads: int) -> Predict:
        """Load the model. Most libraries take `threads` from the environment instead."""
        match self.kind:
            case "fastText":
                from helpers.fasttext_peer import FastText

                return FastText.open(self.path, len(self.aspects)).predict_proba
            case "model2vec":
                from helpers.model2vec_peer import Model2Vec

                return Model2Vec.open(self.path, len(self.aspects)).predict_proba
            case "onnx":
                from helpers.transformer_peer import OnnxTeacher

                return OnnxTeacher.open(self.path, threads).predict_proba
            case "savedmodel":
                import tensorflow as tf

                loaded = tf.saved_model.load(str(self.path))

                def predict(texts: Sequence[str]) -> NDArray[np.float32]:
                    outputs = loaded.signatures["serving_default"](text=tf.constant(texts))
                    return np.asarray(outputs["probabilities"])

                return predict
            case "keras":
                from keras_lfm.models.inference import predict_ids

                saved = keras_lfm.load(self.path)
                model, encode = saved.model, saved.tokenizer.encode
                return lambda texts: predict_ids(model, encode(texts))
        return keras_lfm.load(self.path, precision=self.kind, threads=threads).predict_proba


def ours(name: str, kind: str, folder: Path) -> Contestant:
    classifier = keras_lfm.load(folder)
    return Contestant(name, kind, folder, classifier.aspects, classifier.thresholds)


def prepare(args: argparse.Namespace) -> list[Contestant]:
    """Export and train the contestants, once for the same inputs."""
    from helpers.peer_search import PEERS, Search

    def cached(name: str, kind: str, key: Any, build: Callable[[Path], Built]) -> Contestant:
        folder = args.cache / f"{kind}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]}"
        if not (built := folder / "built.json").exists():  # written last, to mark the folder whole
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            built.write_text(json.dumps(build(folder)))
        path, aspects, thresholds = json.loads(built.read_text())
        return Contestant(name, kind, folder / path, tuple(aspects), thresholds)

    def export(folder: Path) -> Built:
        classifier = keras_lfm.load(args.model)
        return classifier.export(folder).name, classifier.aspects, classifier.thresholds

    def train(search: Search, settings: dict[str, Any], folder: Path) -> Built:
        model, threshold = search.fit(settings, seed=0)
        model.save(folder / "model")
        return "model", search.examples.aspects, [threshold]

    contestants = [
        ours("keras-lfm", "auto", args.model),
        ours("keras-lfm, exact", "exact", args.model),
        *(ours(name, "auto", Path(folder)) for name, folder in args.also),
        ours("Keras", "keras", args.model),
        cached("SavedModel", "savedmodel", _digest(args.model), export),
    ]
    for peer, kind in PEERS.items():
        search = Search(peer, args.data, args.static_model, args.cache, args.peer_results)
        # The most accurate settings; if those are slow ones, also the best of the quick ones.
        variants = {peer: search.best_settings()}
        if not kind.is_lean(variants[peer]):
            variants[f"{peer}, {kind.LEAN}"] = search.best_settings(lean=True)
        for name, settings in variants.items():
            key = [args.data, args.static_model, settings]
            contestants.append(cached(name, peer, key, partial(train, search, settings)))
    if args.teacher:
        key = [_digest(args.teacher), args.data, args.teacher_seed]
        contestants.append(cached(args.teacher_name, "onnx", key, partial(_quantise_teacher, args)))
    return contestants


def _quantise_teacher(args: argparse.Namespace, folder: Path) -> Built:
    from helpers.transformer_peer import OnnxTeacher, export_teacher
    from keras_lfm.metrics import choose_threshold
    from keras_lfm.training.split import split_examples

    examples, fraction = keras_lfm.read_examples(args.data), keras_lfm.Settings.validation_fraction
    _, validation = split_examples(examples, None, fraction=fraction, seed=args.teacher_seed)
    aspects = export_teacher(args.teacher, folder, validation.texts[:32])
    if aspects != validation.aspects:
        raise SystemExit(f"The teacher is for {aspects}. Give one that learned {args.data}.")
    probabilities = OnnxTeacher.open(folder, threads=1).predict_proba(validation.texts)
    return ".", aspects, [choose_threshold(probabilities, validation.labels)]


def _digest(folder: Path) -> str:
    files = filter(Path.is_file, sorted(folder.iterdir()))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
