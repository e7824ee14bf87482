"""The transformer peer: a teacher of `keras-lfm distill`, as int8 in onnxruntime."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

_NETWORK, _TOKENIZER = "model.onnx", "tokenizer.json"
_MOST_TOKENS = 512
_BATCH_TOKENS = 256


class OnnxTeacher:
    """Raw texts in, probabilities of shape (texts, aspects, 4) out."""

    def __init__(self, network: Path, tokenizer: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            str(network), options, providers=["CPUExecutionProvider"]
        )
        self._tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    @classmethod
    def open(cls, folder: Path, threads: int) -> Self:
        return cls(folder / _NETWORK, folder / _TOKENIZER, threads)

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float32]:
        sequences = [each.ids for each in self._tokenizer.encode_batch_fast(list(texts))]
        lengths = np.array([len(ids) for ids in sequences])
        order = np.argsort(-lengths)
        batches, start = [], 0
        while start < len(order):
            longest = lengths[order[start]]
            rows = order[start : start + max(1, _BATCH_TOKENS // longest)]
            mask = np.arange(longest) < lengths[rows, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = np.concatenate([sequences[row] for row in rows])
            inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
            batches.append(self._session.run(None, inputs)[0])
            start += len(rows)
        logits = np.concatenate(batches)[np.argsort(order)]
        weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)


def export_teacher(teacher_folder: Path, folder: Path, texts: Sequence[str]) -> tuple[str, ...]:
    """Export, fuse and quantise, after checking the float graph on `texts`. Returns the aspects."""
    import torch
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    from keras_lfm.workflows.distill.teacher import Teacher

    teacher = Teacher.open(teacher_folder)
    teacher.network.encoder.set_attn_implementation("eager")
    config = teacher.network.encoder.config
    teacher.tokenizer.backend_tokenizer.save(str(folder / _TOKENIZER))
    example = teacher.tokenizer(["a text", "a longer text"], padding=True, return_tensors="pt")
    names = ["input_ids", "attention_mask"]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        exact = Path(scratch, _NETWORK)
        torch.onnx.export(
            teacher.network,
            tuple(example[name] for name in names),
            str(exact),
            input_names=names,
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in names},
            dynamo=False,
        )
        fused = optimize_model(str(exact), "bert", config.num_attention_heads, config.hidden_size)
        fused.save_model_to_file(str(exact))
        # Tracing can freeze a shape or drop the mask without a word.
        np.testing.assert_allclose(
            OnnxTeacher(exact, folder / _TOKENIZER, 1).predict_proba(texts),
            teacher.predict_proba(texts),
            atol=1e-3,
        )
        # Full-range weights overflow on processors without VNNI.
        quantize_dynamic(
            exact,
            folder / _NETWORK,
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": TensorProto.FLOAT},
        )
    return teacher.aspects
