"""From raw text to verdicts with an ONNX export. It needs onnxruntime and tokenizers alone.

keras-lfm export model --format onnx --out onnx
python examples/onnx_verdicts.py onnx "Delicious pasta, but the waiter was rude."
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers


class OnnxClassifier:
    def __init__(self, folder: Path) -> None:
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_padding()
        self.session = onnxruntime.InferenceSession(folder / "model.onnx")
        self.rule = json.loads((folder / "aspects.json").read_bytes())

    def predict(self, texts: list[str]) -> list[dict[str, str]]:
        """For each text, give the aspects that it mentions and their polarities."""
        ids = np.array([encoding.ids for encoding in self.tokenizer.encode_batch(texts)], np.int32)
        (probabilities,) = self.session.run(None, {"ids": ids})  # (texts, aspects, classes)
        nil, negative = probabilities[..., 0], probabilities[..., 2]
        polarity = np.array(self.rule["classes"][1:])[probabilities[..., 1:].argmax(axis=-1)]
        mentioned = 1 - nil >= np.float32(self.rule["thresholds"])
        is_sure = negative >= np.float32(self.rule["complaint_thresholds"])
        mentioned &= (polarity != "negative") | is_sure
        return [
            {self.rule["aspects"][column]: str(row[column]) for column in np.flatnonzero(kept)}
            for row, kept in zip(polarity, mentioned, strict=True)
        ]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for verdicts in OnnxClassifier(Path(sys.argv[1])).predict(sys.argv[2:]):
        print(json.dumps(verdicts, ensure_ascii=False))
