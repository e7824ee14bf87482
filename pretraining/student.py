"""Training the network's lower layers to predict what the teachers say, resumably."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lessons import TARGET_WIDTH, Lessons
from numpy.typing import NDArray
from torch import Tensor, nn

from keras_lfm import Settings
from keras_lfm.common.options import KERNEL_SIZES
from keras_lfm.layers import (
    AspectHead,
    ChunkMerge,
    ChunkRelation,
    Context,
    NGramConv,
    SubspaceChunk,
)
from keras_lfm.models.pretrained import overwrite
from keras_lfm.text.presets import Preset

NUM_KERNELS = 48

_HIDDEN = 256
# At the read-outs' rate, most kernels would soon never fire again.
_KERNEL_RATE, _CONTEXT_RATE, _READ_OUT_RATE, _OWN_VECTOR_RATE = 8e-4, 2e-3, 2.5e-3, 1e-2
# The scorer skips the features that are zero.
_NGRAM_SPARSITY, _CONTEXT_SPARSITY = 0.1, 0.02
_WITHOUT_CONTEXT_SHARE = 0.04
# Adam's steps have one size for all weights. Larger kernels on smaller vectors give the same
# features, and change that many times more slowly than the head when users train them.
_KERNEL_SCALE = 2.0
# For the same reason, this sets how fast the head learns behind the maps.
_MAP_SCALE = 1.4


class Student(nn.Module):
    """Our layers below the head, their word vectors, and the read-outs that teach them.

    A word's vector is the starting preset's, plus a function of `meanings`, plus a part of its own.
    Through the function, words that the texts lack move along with those that are like them.
    """

    def __init__(self, start: Preset, meanings: NDArray[np.float32], num_aspects: int) -> None:
        super().__init__()
        self.start = _KERNEL_SCALE * torch.tensor(start.vocabulary.vectors)
        self.meanings = torch.hstack([self.start, torch.tensor(meanings)])
        channels, width = self.start.shape[1], len(KERNEL_SIZES) * NUM_KERNELS
        last = nn.Linear(_HIDDEN, channels)
        nn.init.zeros_(last.weight)
        self.bend = nn.Sequential(nn.Linear(self.meanings.shape[1], _HIDDEN), nn.GELU(), last)
        self.own = nn.Embedding.from_pretrained(0 * self.start, freeze=False, sparse=True)
        self.ngrams = NGramConv(NUM_KERNELS, return_features=True, seed=0)
        self.ngrams.build((None, None, channels))
        for weight in self.ngrams.weights:
            scale = _KERNEL_SCALE if weight.name.startswith("kernel") else 1
            overwrite(weight, start.weights[weight.name] / scale)
        self.context = Context(seed=0)
        self.context.build((None, None, width))
        if start.has_context:
            for weight in self.context.weights:
                weight.assign(start.context_weights(NUM_KERNELS)[weight.name])

        recipe = Settings()
        self.chunk = SubspaceChunk(recipe.num_chunks, projection=recipe.projection, seed=0)
        self.relate, self.merge = ChunkRelation(), ChunkMerge(seed=0)
        self.block(torch.zeros(1, width))
        self.head = AspectHead(num_aspects, aspect_attention=True, seed=0)
        self.head.build([(None, width), (None, None, width)])
        self.to_state = nn.Linear(width, TARGET_WIDTH)
        self.to_subject = nn.Linear(width, TARGET_WIDTH, bias=False)
        # A network without the block gets a map of its own, so that it is no worse off.
        self.to_text, self.block_to_text = (nn.Linear(width, 2 * TARGET_WIDTH) for _ in range(2))
        self.polarity_bias = nn.Parameter(torch.zeros(3))
        self.general = nn.Parameter(0.1 * torch.randn(TARGET_WIDTH))
        # How sharply a subject attends, how much its match counts, and what the match must pass.
        self.matching = nn.Parameter(torch.tensor([0.5, 0.7, -5.0]))

    def vectors(self, ids: Tensor) -> Tensor:
        tokens, places = ids.unique(return_inverse=True)
        own = self.own(tokens) * (torch.rand(len(tokens), 1) > 0.15 if self.training else 0.85)
        rows = self.start[tokens] + self.bend(self.meanings[tokens]) + own
        return nn.functional.embedding(places, rows)

    def block(self, pooled: Tensor) -> Tensor:
        return self.merge([pooled, self.relate(self.chunk(pooled))])

    def loss(self, batch: dict[str, Tensor], *, in_context: bool) -> Tensor:
        mask = batch["ids"] > 0
        pooled, features = self.ngrams(self.vectors(batch["ids"]), mask=mask)
        loss = _NGRAM_SPARSITY * features.mean()
        if in_context:
            pooled, features = self.context(features, mask=mask)
            loss += _CONTEXT_SPARSITY * features.mean()
        polarities = features @ self.head.polarity_kernel.value
        by_token = (polarities + self.polarity_bias).log_softmax(dim=-1) * batch["polarities"]
        loss -= 0.4 * by_token.sum() / mask.sum()
        if "names" in batch:
            loss += _surprise(self._by_name(features, polarities, mask, batch), batch["named"])
        if "aspects" in batch:
            blocked = self.block(pooled)
            said = self.head([nn.functional.dropout(blocked, 0.1), features], mask=[None, mask])
            mean = features.sum(dim=1) / mask.sum(dim=1, keepdim=True)
            text, has_text = batch["text"], batch["has_text"]
            loss += _error(self.to_state(features), batch["states"], batch["has_state"])
            loss += _error(self.to_subject(mean), text[:, TARGET_WIDTH:], has_text)
            loss += _error(self.block_to_text(blocked), text, has_text)
            loss += _error(self.to_text(pooled), text, has_text)
            loss += _surprise(said, batch["aspects"])
        return loss

    def _by_name(
        self, features: Tensor, polarities: Tensor, mask: Tensor, batch: dict[str, Tensor]
    ) -> Tensor:
        """Read the texts with a head that is made of nothing but the subjects' names."""
        with torch.no_grad():
            is_name = batch["names"] > 0
            ngrams = self.ngrams(self.vectors(batch["names"]), mask=is_name)[1]
            names = nn.functional.normalize(
                self.to_subject(self.context(ngrams, is_name)[1].sum(1))
            )
            names = nn.functional.normalize(names - names.mean(dim=0))
        names = torch.where(batch["is_general"][:, None], self.general, names)
        matches = features @ (names @ self.to_subject.weight).T
        sharpness, weight, bias = self.matching
        attention = (sharpness * matches).masked_fill(~mask[..., None], -1e4).softmax(dim=1)
        mention = weight * (attention * matches).sum(dim=1) + bias
        logits = attention.transpose(1, 2) @ polarities + self.polarity_bias + mention[..., None]
        return nn.functional.pad(logits, (1, 0)).softmax(dim=-1)

    @torch.no_grad()
    def preset_arrays(self) -> tuple[NDArray[np.float32], dict[str, NDArray[Any]]]:
        """Give the word vectors and the other weights, as `Preset` describes them."""
        vectors = self.vectors(torch.arange(len(self.start))) / _KERNEL_SCALE
        vectors[0] = 0
        states = _MAP_SCALE * self.to_state.weight.T
        by_feature = {
            "text_map": _MAP_SCALE * self.to_text.weight.T,
            "block_text_map": _MAP_SCALE * self.block_to_text.weight.T,
            "token_map": torch.hstack([self.head.polarity_kernel.value, states]),
            "subject_map": self.to_subject.weight.T,
            "input_kernel": self.context.input_kernel.value,
            "output_kernel": self.context.output_kernel.value.T,
        }
        shape = (len(KERNEL_SIZES), NUM_KERNELS, -1)
        weights = {name: each.detach().numpy().reshape(shape) for name, each in by_feature.items()}
        weights |= {each.name: _KERNEL_SCALE * each.numpy() for each in self.ngrams.kernels}
        weights |= {each.name: each.numpy() for each in self.ngrams.biases}
        sharpness, weight, bias = self.matching.tolist()
        return vectors.numpy(), weights | {
            "input_bias": self.context.input_bias.numpy(),
            "block_selection": self.chunk.selection.numpy().reshape(3, self.chunk.num_chunks, -1),
            "block_kernel": self.merge.kernel.numpy(),
            "general_subject": self.general.detach().numpy(),
            "matching": np.array([sharpness, weight, *(self.polarity_bias + bias).tolist()]),
        }


def train(student: Student, lessons: Lessons, epochs: int, checkpoint: Path) -> None:
    """`checkpoint` is written after each epoch, and is where it goes on from."""
    rates = {"ngrams": _KERNEL_RATE, "bend": _KERNEL_RATE, "context": _CONTEXT_RATE}
    named = {name: each for name, each in student.named_parameters() if each.requires_grad}
    groups = [
        {"params": [each], "lr": rates.get(name.partition(".")[0], _READ_OUT_RATE)}
        for name, each in named.items()
        if each is not student.own.weight
    ]
    optimizers = [
        torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
        torch.optim.SparseAdam(student.own.parameters(), _OWN_VECTOR_RATE),
    ]
    peaks = [[group["lr"] for group in optimizer.param_groups] for optimizer in optimizers]
    weights, done = list(named.values()), 0
    if checkpoint.exists():
        done, values, states = torch.load(checkpoint, weights_only=True)
        for weight, value in zip(weights, values, strict=True):
            weight.data = value
        for optimizer, state in zip(optimizers, states, strict=True):
            optimizer.load_state_dict(state)
    for epoch in range(done, epochs):
        torch.manual_seed(epoch)
        rng, losses = random.Random(epoch), []
        for share, batch in lessons.epoch(epoch):
            progress = (epoch + share) / epochs
            tensors = {name: torch.from_numpy(own) for name, own in batch.items()}
            loss = student.loss(tensors, in_context=rng.random() > _WITHOUT_CONTEXT_SHARE)
            loss.backward()
            for optimizer, own_peaks in zip(optimizers, peaks, strict=True):
                for group, peak in zip(optimizer.param_groups, own_peaks, strict=True):
                    group["lr"] = peak * min(60 * progress, 1.6 * (1 - progress), 1)
                optimizer.step()
                optimizer.zero_grad()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1} of {epochs}: loss {np.mean(losses):.3f}", flush=True)
        states = [optimizer.state_dict() for optimizer in optimizers]
        torch.save((epoch + 1, [w.data for w in weights], states), checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)
    student.eval()


def _surprise(probabilities: Tensor, labels: Tensor) -> Tensor:
    # The square root keeps a text with one known cell from counting a tenth of one with ten.
    cells = labels.sum(dim=(1, 2), keepdim=True).clamp(min=1).sqrt()
    return -0.5 * (labels * (probabilities + 1e-7).log() / cells).sum() / len(labels)


def _error(predicted: Tensor, target: Tensor, is_known: Tensor) -> Tensor:
    """Give the mean squared error, to which rows that are not known add nothing."""
    errors = nn.functional.mse_loss(predicted, target.float(), reduction="none").mean(dim=-1)
    return (errors * is_known).mean()
