"""The untimed step: export and train the contestants, once for the same inputs."""

import argparse
import hashlib
import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from peer_search import PEERS, Search
from speed_contestants import Contestant
from speed_minilm import OnnxTeacher, export_teacher

import keras_lfm
from keras_lfm.metrics import choose_threshold
from keras_lfm.storage.metadata import read_metadata
from keras_lfm.training.split import split_examples

Notes = dict[str, Any]


def prepare(args: argparse.Namespace) -> list[Contestant]:
    contestants = [
        ours("keras-lfm", "auto", args.model),
        ours("keras-lfm, exact", "exact", args.model),
        *(ours(name, "auto", Path(folder)) for name, folder in args.also),
        ours("Keras", "keras", args.model),
        _savedmodel(args),
        *(contestant for peer in PEERS for contestant in _peers(peer, args)),
    ]
    if args.teacher:
        key = [_digest(args.teacher), args.data, args.teacher_seed]
        folder, notes = _cached(args.cache, "teacher", key, partial(_quantise_teacher, args))
        contestants.append(_from_notes(args.teacher_name, "onnx", folder, notes))
    return contestants


def ours(name: str, kind: str, folder: Path) -> Contestant:
    metadata, _ = read_metadata(folder)
    return Contestant(name, kind, folder, metadata.aspects, metadata.thresholds)


def _savedmodel(args: argparse.Namespace) -> Contestant:
    def export(folder: Path) -> Notes:
        classifier = keras_lfm.load(args.model)
        where = classifier.export(folder / "export").resolve().relative_to(folder.resolve())
        return {
            "file": str(where),
            "aspects": classifier.aspects,
            "thresholds": classifier.thresholds,
        }

    folder, notes = _cached(args.cache, "savedmodel", _digest(args.model), export)
    return _from_notes("SavedModel", "savedmodel", folder, notes)


def _peers(peer: str, args: argparse.Namespace) -> list[Contestant]:
    """The most accurate settings; if those are slow ones, also the best of the quick ones."""
    search = Search(peer, args.data, args.static_model, args.cache, args.peer_results)

    def train(settings: dict[str, Any], folder: Path) -> Notes:
        model, threshold = search.fit(settings, seed=0)
        model.save(folder / "model")
        return {"file": "model", "aspects": search.aspects, "thresholds": [threshold]}

    variants = {peer: search.best_settings()}
    if not PEERS[peer].is_lean(variants[peer]):
        variants[f"{peer}, {PEERS[peer].LEAN}"] = search.best_settings(lean=True)
    contestants = []
    for name, settings in variants.items():
        key = [args.data, args.static_model, settings]
        folder, notes = _cached(args.cache, peer, key, partial(train, settings))
        contestants.append(_from_notes(name, peer, folder, notes))
    return contestants


def _quantise_teacher(args: argparse.Namespace, folder: Path) -> Notes:
    _, validation = split_examples(
        keras_lfm.read_examples(args.data),
        None,
        fraction=keras_lfm.Settings.validation_fraction,
        seed=args.teacher_seed,
    )
    aspects = export_teacher(args.teacher, folder, validation.texts[:32])
    if aspects != validation.aspects:
        raise SystemExit(f"The teacher is for {aspects}. Give one that learned {args.data}.")
    probabilities = OnnxTeacher.open(folder, threads=1).predict_proba(validation.texts)
    threshold = choose_threshold(probabilities, validation.labels)
    return {"file": ".", "aspects": aspects, "thresholds": [threshold]}


def _from_notes(name: str, kind: str, folder: Path, notes: Notes) -> Contestant:
    path = folder / notes["file"]
    return Contestant(name, kind, path, tuple(notes["aspects"]), tuple(notes["thresholds"]))


def _cached(cache: Path, name: str, key: Any, build: Callable[[Path], Notes]) -> tuple[Path, Notes]:
    """The folder that `build` filled for `key`. Its notes are written last, and mark it whole."""
    folder = cache / f"{name}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]}"
    notes = folder / "notes.json"
    if not notes.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        notes.write_text(json.dumps(build(folder)))
    return folder, json.loads(notes.read_text())


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()
