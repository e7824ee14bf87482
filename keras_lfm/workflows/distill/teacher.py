"""A transformer that gives the same four probabilities for each aspect as our model."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
import transformers
from numpy.typing import NDArray

from keras_lfm.common.classes import CLASSES
from keras_lfm.errors import DownloadError, ModelError
from keras_lfm.text import hub
from keras_lfm.training.targets import Targets, join_targets

_BATCH_TOKENS = {"cpu": 1024, "cuda": 16_384}
_MOST_TOKENS = 512
_HEAD_FILE = "head.safetensors"
_ASPECTS_FILE = "aspects.json"
_CURE = "A teacher is an encoder on the hub, or a folder that `save_pretrained` wrote."


class AttentionHead(torch.nn.Module):
    """Each aspect attends over the tokens, and is read by its own layer and by a shared one."""

    def __init__(self, width: int, num_aspects: int) -> None:
        super().__init__()
        self.queries = torch.nn.Parameter(0.02 * torch.randn(num_aspects, width))
        self.own = torch.nn.Parameter(0.02 * torch.randn(num_aspects, width, len(CLASSES)))
        self.shared = torch.nn.Parameter(0.02 * torch.randn(width, len(CLASSES)))
        prior = [math.log(num_aspects) + 1, 0.0, 0.0, 0.0]
        self.bias = torch.nn.Parameter(torch.tensor([prior] * num_aspects))

    def forward(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        scores = (states @ self.queries.T).masked_fill(mask[..., None] == 0, -1e4)
        contexts = scores.softmax(dim=1).transpose(1, 2) @ states
        return (contexts[..., None] * (self.own + self.shared)).sum(dim=2) + self.bias


class TeacherNetwork(torch.nn.Module):
    """Takes token ids and their mask to logits of shape (batch, aspects, 4)."""

    def __init__(self, encoder: Any, num_aspects: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = AttentionHead(encoder.config.hidden_size, num_aspects)
        self.in_bfloat16 = False

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.head(self.states(input_ids, attention_mask), attention_mask)

    def states(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.in_bfloat16):
            return self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0].float()


@dataclass(frozen=True, eq=False)
class Teacher:
    """An encoder with its head and tokenizer, which takes texts to probabilities."""

    network: TeacherNetwork
    tokenizer: Any
    aspects: tuple[str, ...]

    @classmethod
    def untrained(cls, source: str, aspects: tuple[str, ...]) -> Self:
        """Put a new head on the encoder that `source` names, on the hub or as a folder."""
        encoder, tokenizer = read_encoder(source)
        return cls(TeacherNetwork(encoder, len(aspects)), tokenizer, aspects)

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        aspects = json.loads((folder / _ASPECTS_FILE).read_bytes())
        teacher = cls.untrained(str(folder), tuple(aspects))
        teacher.network.head.load_state_dict(safetensors.torch.load_file(folder / _HEAD_FILE))
        teacher.network.eval()
        return teacher

    def save(self, folder: Path) -> None:
        with _quietly():
            self.network.encoder.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        safetensors.torch.save_file(self.network.head.state_dict(), folder / _HEAD_FILE)
        (folder / _ASPECTS_FILE).write_text(json.dumps(self.aspects), encoding="utf-8")

    @property
    def device(self) -> torch.device:
        return self.network.head.bias.device

    def on_best_device(self, precision: str) -> Self:
        """Move to a GPU if there is one. With "auto", use bfloat16 on a processor that has it."""
        self.network.to("cuda" if torch.cuda.is_available() else "cpu")
        if precision == "auto" and self.device.type == "cpu" and _cpu_has_bfloat16():
            self.network.in_bfloat16 = True
            try:
                self.predict_proba(["a", "a longer text"])
            except RuntimeError:  # DeBERTa v1, for one, masks with a number that bfloat16 lacks.
                self.network.in_bfloat16 = False
        return self

    def windows(self, texts: Sequence[str]) -> list[list[list[int]]]:
        """Split each text's ids into as many pieces as the encoder needs to read all of it."""
        encoded = self.tokenizer(
            # Half of an emoji is valid in a Python string, and the tokenizer raises on it.
            [text.encode(errors="ignore").decode() for text in texts],
            max_length=_longest_input(self.network.encoder, self.tokenizer),
            truncation=True,
            return_overflowing_tokens=True,
        )
        windows: list[list[list[int]]] = [[] for _ in texts]
        for text, ids in zip(
            encoded["overflow_to_sample_mapping"], encoded["input_ids"], strict=True
        ):
            windows[text].append(ids)
        return windows

    def logits(self, sequences: Sequence[list[int]]) -> torch.Tensor:
        lengths = torch.tensor([len(ids) for ids in sequences])
        mask = torch.arange(max(int(lengths.max()), 1)) < lengths[:, None]
        ids = torch.full(mask.shape, self.tokenizer.pad_token_id or 0)
        ids[mask] = torch.tensor([token for each in sequences for token in each], dtype=ids.dtype)
        return self.network(ids.to(self.device), mask.long().to(self.device))

    def predict_proba(self, texts: Sequence[str]) -> Targets:
        """Return probabilities of shape (texts, aspects, 4)."""
        windows = self.windows(texts)
        sequences = [ids for own in windows for ids in own]
        probabilities = np.empty((len(sequences), len(self.aspects), len(CLASSES)), np.float32)
        self.network.eval()
        with torch.inference_mode():
            for batch in _batches(sequences, _BATCH_TOKENS[self.device.type]):
                logits = self.logits([sequences[index] for index in batch])
                probabilities[batch] = logits.softmax(dim=-1).cpu().numpy()
        ends = np.cumsum([len(own) for own in windows])[:-1]
        return np.stack([join_targets(parts) for parts in np.split(probabilities, ends)])


def read_encoder(source: str) -> tuple[Any, Any]:
    """Open the encoder and the tokenizer that `source` names, on the hub or as a folder."""
    folder = Path(source).expanduser()
    name = str(folder) if folder.is_dir() else source
    try:
        options = {} if folder.is_dir() else hub.pretrained_options(source)
        # Never a model's own code: a name that a user mistypes may be a stranger's.
        options["trust_remote_code"] = False
        with _quietly():
            encoder, report = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, **options
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    # Its own errors, the hub's, its HTTP library's and those of each file format come through.
    except Exception as error:
        if not folder.is_dir():
            raise DownloadError(f"{hub.describe_failure(source, error)} {_CURE}") from error
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(f"Cannot open the teacher {source} ({reason}). {_CURE}") from error
    if fault := _fault(encoder, tokenizer, report["missing_keys"]):
        raise ModelError(f"The teacher {source} {fault}")
    return encoder, tokenizer


def _longest_input(encoder: Any, tokenizer: Any) -> int:
    """Count the most tokens that the encoder is given at once."""
    positions = getattr(encoder.config, "max_position_embeddings", 0)
    # Some encoders keep two positions for themselves, and some say -1 for "no limit".
    own_limit = positions - 2 if positions > 0 else _MOST_TOKENS
    return int(min(_MOST_TOKENS, tokenizer.model_max_length, own_limit))


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the progress bars and reports of `transformers` until the block ends."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _fault(encoder: Any, tokenizer: Any, missing: set[str]) -> str | None:
    if encoder.config.is_encoder_decoder or not hasattr(encoder.config, "hidden_size"):
        return "is no text encoder. Choose one like BERT, RoBERTa or MPNet."
    # Missing weights are made up at random. The pooler's do not matter, since it is not used.
    if made_up := sorted(name for name in missing if "pooler" not in name):
        return (
            f"lacks {len(made_up)} of its weights, such as {made_up[0]}. Save it again with "
            "`save_pretrained`, or choose another."
        )
    # Without its files, a tokenizer is made up that knows only the special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        return "has no tokenizer.json. Save its tokenizer in the same folder, or choose another."
    if len(tokenizer) > (rows := len(encoder.get_input_embeddings().weight)):
        return (
            f"has vectors for {rows:,} tokens, and its tokenizer has {len(tokenizer):,}. Save it "
            "with its own tokenizer."
        )
    return None


def _cpu_has_bfloat16() -> bool:
    """Say whether the processor computes in bfloat16. One that does not emulates it, slowly."""
    can_tell = hasattr(torch.cpu, "get_capabilities")  # older versions cannot
    return can_tell and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _batches(sequences: Sequence[list[int]], tokens: int) -> Iterator[NDArray[np.intp]]:
    order = np.argsort([-len(ids) for ids in sequences], kind="stable")
    while len(order):
        rows = max(tokens // max(len(sequences[order[0]]), 1), 1)
        yield order[:rows]
        order = order[rows:]
