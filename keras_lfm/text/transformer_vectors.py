"""The WordPiece vocabulary and input embeddings of a BERT-like model, read without running it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from keras_lfm.errors import DataError
from keras_lfm.text.tokenizer import CONTINUATION, UNKNOWN_TOKEN, WordSplitter
from keras_lfm.text.vocabulary import Vectors, Vocabulary, pretrained_vocabulary

FindFile = Callable[[str], Path | None]

_CURE = "Choose a BERT-like model with --embeddings, such as google-bert/bert-base-uncased."
_STATIC_TABLE_NAMES = ("embeddings", "embedding.weight")


def read_transformer(name: str, find_file: FindFile) -> Vocabulary:
    """Read the model whose files `find_file` locates, in a folder or on the hub."""
    try:
        rows, splitter = _read_tokens(name, find_file)
        table = _read_table(name, find_file)
        return pretrained_vocabulary(name, rows, table, splitter)
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        raise DataError(
            f"The files of {name} are damaged or do not belong together "
            f"({type(error).__name__}: {error}). Get them again, or choose other --embeddings."
        ) from error


def _read_tokens(name: str, find_file: FindFile) -> tuple[dict[str, int], WordSplitter]:
    if path := find_file("tokenizer.json"):
        return _from_tokenizer_json(name, dict(json.loads(path.read_bytes())))
    if path := find_file("vocab.txt"):
        tokens = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
        config_path = find_file("tokenizer_config.json")
        config = dict(json.loads(config_path.read_bytes())) if config_path else {}
        splitter = _splitter(
            config.get("do_lower_case", True),
            config.get("strip_accents"),
            config.get("tokenize_chinese_chars", True),
        )
        return {token: row for row, token in enumerate(tokens)}, splitter
    raise DataError(f"{name} has no WordPiece tokenizer.json or vocab.txt. {_CURE}")


def _from_tokenizer_json(name: str, config: dict[str, Any]) -> tuple[dict[str, int], WordSplitter]:
    model, normalizer = dict(config["model"]), dict(config.get("normalizer") or {})
    # Old files do not name their model's type.
    guess = "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
    for part, found, needed in [
        ("tokenizer", model.get("type", guess), "WordPiece"),
        ("normalizer", normalizer.get("type"), "BertNormalizer"),
        ("pre-tokenizer", dict(config.get("pre_tokenizer") or {}).get("type"), "BertPreTokenizer"),
        ("subword prefix", model.get("continuing_subword_prefix"), CONTINUATION),
    ]:
        if found != needed:
            raise DataError(f"The {part} of {name} is {found}, and only {needed} works. {_CURE}")
    rows = {
        UNKNOWN_TOKEN if token == model["unk_token"] else token: row
        for token, row in sorted(dict(model["vocab"]).items(), key=lambda item: item[1])
    }
    return rows, _splitter(
        normalizer["lowercase"], normalizer["strip_accents"], normalizer["handle_chinese_chars"]
    )


def _splitter(lowercase: bool, strip_accents: bool | None, split_chinese: bool) -> WordSplitter:
    # Unless it is told otherwise, BERT strips accents whenever it lowers the case.
    strip_accents = lowercase if strip_accents is None else strip_accents
    return WordSplitter(lowercase, strip_accents, split_chinese)


def _read_table(name: str, find_file: FindFile) -> Vectors:
    # Slow to import, and every prediction would wait for it.
    import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16, in which some models are stored)

    path = find_file("model.safetensors")
    if path is None:
        raise DataError(
            f"{name} has no model.safetensors. Save it with `save_pretrained`, which writes one, "
            "or choose other --embeddings."
        )
    with safetensors.safe_open(path, framework="numpy") as tensors:
        for key in tensors.keys():  # noqa: SIM118 (it is not iterable)
            if key.endswith("word_embeddings.weight") or key in _STATIC_TABLE_NAMES:
                return np.asarray(tensors.get_tensor(key), np.float32)
    raise DataError(f"The weights of {name} hold no word_embeddings.weight. {_CURE}")
