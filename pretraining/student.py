"""Training the word vectors and the kernels to predict what the teachers say, resumably."""

import random
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from corpus import Corpus
from numpy.typing import NDArray
from teachers import Outputs
from torch import Tensor, nn

from keras_lfm import Examples
from keras_lfm.layers import AspectHead, NGramConv, SegmentMerge, Segments
from keras_lfm.text import Vocabulary, token_roles
from keras_lfm.text.padding import pad
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.targets import as_targets

WIDTH, NUM_KERNELS, TARGET_WIDTH = 192, 100, 128

_HIDDEN = 384
_BATCH_TOKENS = 1024
# At the read-outs' rate, most kernels would soon never fire again.
_KERNEL_RATE, _READ_OUT_RATE, _OWN_VECTOR_RATE = 7e-4, 2.5e-3, 1e-2
# Now and then only the first kernels of each size are used, so that those alone are good too.
_NESTED = (40, 60, *[NUM_KERNELS] * 8)
# The scorer skips the features that are zero.
_SPARSITY = 0.1
_MISSPELT_SHARE = 0.12
_MADE_UP_AN_EPOCH, _BY_ASPECT_AN_EPOCH, _RATED_AN_EPOCH = 24_000, 4000, 2400


class Student(nn.Module):
    """Our n-gram layer, its word vectors, and the read-outs through which it is taught.

    A word's vector is a function of its starting vector plus a part of its own. Through the
    function, words that the texts lack move along with those that are like them.
    """

    def __init__(self, vocabulary: Vocabulary, num_aspects: int) -> None:
        super().__init__()
        self.start = torch.tensor(vocabulary.vectors)
        self.project = nn.Linear(self.start.shape[1], WIDTH, bias=False)
        self.project.weight.data = 0.8 * torch.linalg.eigh(self.start.T.cov())[1][:, -WIDTH:].T
        self.bend = nn.Sequential(
            nn.Linear(self.start.shape[1], _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, WIDTH)
        )
        self.own = nn.Embedding.from_pretrained(
            torch.zeros(len(self.start), WIDTH), freeze=False, sparse=True
        )
        width = 3 * NUM_KERNELS
        self.segments, self.merge = Segments(len(self.start)), SegmentMerge()
        self.segments.set_weights([token_roles(vocabulary.tokenizer)])
        self.ngrams = NGramConv(NUM_KERNELS, return_features=True, seed=0)
        self.ngrams.build((None, None, WIDTH))
        self.head = AspectHead(num_aspects, aspect_attention=True, seed=0)
        self.head.build([(None, width), (None, None, width)])
        self.to_state = nn.Linear(width, TARGET_WIDTH)
        self.to_text = nn.Linear(width, 2 * TARGET_WIDTH)

    def vectors(self, ids: Tensor) -> Tensor:
        tokens, places = ids.unique(return_inverse=True)
        start = self.start[tokens]
        own = self.own(tokens) * (torch.rand(len(tokens), 1) > 0.15 if self.training else 0.85)
        return nn.functional.embedding(places, self.project(start) + self.bend(start) + own)

    def loss(self, ids: Tensor, targets: dict[str, Tensor], kernels: int) -> Tensor:
        """A teacher's texts are one segment each. Labelled ones are cut as users' are."""
        is_taught = "text" in targets
        by_segment = {} if is_taught else {"segments": self.segments(ids)}
        pooled, features = self.ngrams(self.vectors(ids), mask=ids > 0, **by_segment)
        loss = _SPARSITY * features.mean()
        if kernels < NUM_KERNELS:
            kept = (torch.arange(NUM_KERNELS) < kernels).repeat(3) * NUM_KERNELS / kernels
            pooled, features = pooled * kept, features * kept
        dropped = nn.functional.dropout(pooled, 0.1)
        said = self.head([dropped, features], mask=[None, ids > 0], **by_segment)
        if is_taught:
            loss += 2 * nn.functional.mse_loss(self.to_text(pooled), targets["text"])
        else:
            said = self.merge([said, by_segment["segments"]])
        if "states" in targets:
            loss += nn.functional.mse_loss(self.to_state(features[ids > 0]), targets["states"])
        # The square root keeps a text with one known cell from counting a tenth of one with ten.
        cells = targets["aspects"].sum(dim=(1, 2), keepdim=True).clamp(min=1).sqrt()
        return loss - 0.4 * (targets["aspects"] * (said + 1e-7).log() / cells).sum() / len(ids)


class Lessons:
    """Batches of ids and their targets: the teachers' outputs, and labelled texts."""

    def __init__(
        self, corpus: Corpus, vocabulary: Vocabulary, texts: Sequence[str], taught: Outputs
    ) -> None:
        self._corpus, self._texts, self._encode = corpus, texts, vocabulary.tokenizer.encode
        self._ids, self._aspects = self._encode(texts), taught["probabilities"]
        self._states = np.split(_condensed(taught["states"]), taught["lengths"].cumsum()[:-1])
        means = np.stack([own.mean(axis=0, dtype=np.float32) for own in self._states])
        self._by_text = np.hstack([means / means.std(), _condensed(taught["subjects"])])

    def epoch(self, seed: int) -> list[Any]:
        """Give all batches, in a shuffled order."""
        rng, typist = np.random.default_rng(seed), random.Random(seed)
        # The states are no use where the teacher has other tokens, such as at an emoji.
        fits = [len(ids) == len(own) for ids, own in zip(self._ids, self._states, strict=True)]
        is_plain = (rng.random(len(fits)) > _MISSPELT_SHARE) & fits
        plain, others = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
        misspelt = self._encode([misspell(self._texts[row], typist) for row in others.tolist()])
        made_up = self._corpus.made_up(_MADE_UP_AN_EPOCH, seed + 2, emoji=True)
        labelled = [
            _with_slips(made_up, 0.25, typist),
            _with_slips(self._corpus.written, 0.5, typist),
            _balanced(self._corpus.by_aspect, _BY_ASPECT_AN_EPOCH, rng),
            _balanced(self._corpus.rated, _RATED_AN_EPOCH, rng),
        ]
        batches = []
        for rows, sequences in [(plain, [self._ids[row] for row in plain]), (others, misspelt)]:
            for ids, chosen in _batches(sequences, rng):
                own = rows[chosen]
                targets = {"aspects": self._aspects[own], "text": self._by_text[own]}
                if rows is plain:
                    targets["states"] = np.concatenate([self._states[row] for row in own])
                batches.append((ids, targets))
        for examples in labelled:
            for ids, chosen in _batches(self._encode(examples.texts), rng):
                batches.append((ids, {"aspects": as_targets(examples.labels[chosen])}))
        return [batches[index] for index in rng.permutation(len(batches))]


def train(student: Student, lessons: Lessons, epochs: int, checkpoint: Path) -> None:
    """`checkpoint` is written after each epoch, and is where it goes on from."""

    def adam(rate: float, *parts: Any) -> torch.optim.Optimizer:
        return torch.optim.AdamW(nn.ModuleList(parts).parameters(), rate, (0.9, 0.98), fused=True)

    optimizers = [
        adam(_KERNEL_RATE, student.project, student.bend, student.ngrams),
        adam(_READ_OUT_RATE, student.head, student.to_state, student.to_text),
        torch.optim.SparseAdam(student.own.parameters(), _OWN_VECTOR_RATE),
    ]
    weights, done = [weight for weight in student.parameters() if weight.requires_grad], 0
    if checkpoint.exists():
        done, values, states = torch.load(checkpoint, weights_only=True)
        for weight, value in zip(weights, values, strict=True):
            weight.data = value
        for optimizer, state in zip(optimizers, states, strict=True):
            optimizer.load_state_dict(state)
    for epoch in range(done, epochs):
        torch.manual_seed(epoch)
        batches, rng, total = lessons.epoch(epoch), random.Random(epoch), 0.0
        for step, (ids, targets) in enumerate(batches):
            progress = (epoch + (step + 0.5) / len(batches)) / epochs
            tensors = {name: torch.from_numpy(own).float() for name, own in targets.items()}
            loss = student.loss(torch.from_numpy(ids), tensors, rng.choice(_NESTED))
            loss.backward()
            for optimizer in optimizers:
                share = min(30 * progress, 2 * (1 - progress), 1)
                optimizer.param_groups[0]["lr"] = share * optimizer.defaults["lr"]
                optimizer.step()
                optimizer.zero_grad()
            total += loss.item()
        print(f"Epoch {epoch + 1} of {epochs}: loss {total / len(batches):.3f}", flush=True)
        states = [optimizer.state_dict() for optimizer in optimizers]
        torch.save((epoch + 1, [w.data for w in weights], states), checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)
    student.eval()


def misspell(text: str, rng: random.Random) -> str:
    """Drop, double, swap or change a letter of one long word."""
    words = text.split(" ")
    long = [index for index, word in enumerate(words) if len(word) > 3 and word.isascii()]
    if not long:
        return text
    index = rng.choices(long, [len(words[index]) ** 2 for index in long])[0]
    word, at = words[index], rng.randrange(1, len(words[index]) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    other = rng.choice("aeiou" if letter in "aeiou" else string.ascii_lowercase)
    changed = [after, after, letter * 2 + after, after[0] + letter + after[1:], other + after]
    words[index] = before + rng.choice(changed)
    return " ".join(words)


def _with_slips(examples: Examples, share: float, rng: random.Random) -> Examples:
    texts = [misspell(text, rng) if rng.random() < share else text for text in examples.texts]
    return Examples(texts, examples.aspects, examples.labels)


def _condensed(outputs: NDArray[np.float16]) -> NDArray[np.float16]:
    """Keep the main directions, half whitened so that the strongest do not drown the rest."""
    sample = outputs[:: len(outputs) // 100_000 + 1].astype(np.float32)
    variances, axes = (each[..., -TARGET_WIDTH:] for each in np.linalg.eigh(np.cov(sample.T)))
    axes = (axes / variances**0.25 / np.sqrt(variances).mean() ** 0.5).astype(np.float32)
    mean, parts = sample.mean(axis=0), np.array_split(outputs, 32)
    return np.concatenate([((part - mean) @ axes).astype(np.float16) for part in parts])


def _balanced(examples: Examples, count: int, rng: np.random.Generator) -> Examples:
    """Draw a sample in which common combinations of labels are less common."""
    _, kinds, sizes = np.unique(examples.labels, axis=0, return_inverse=True, return_counts=True)
    luck = rng.exponential(size=len(examples)) * sizes[kinds] ** 0.7
    return examples.select(np.argsort(luck)[:count])


def _batches(
    sequences: Sequence[Ids], rng: np.random.Generator
) -> Iterator[tuple[Ids, NDArray[np.intp]]]:
    order = np.argsort([-len(ids) for ids in sequences] + rng.random(len(sequences)))
    while len(order):
        length = max(len(sequences[order[0]]), 1)
        chosen, order = np.split(order, [max(_BATCH_TOKENS // length, 1)])
        yield pad([sequences[row] for row in chosen], len(chosen), length), chosen
