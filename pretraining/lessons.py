"""What the student sees in an epoch: the teachers' texts and labelled ones, mistyped and joined."""

import random
import string
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from corpus import ANYTHING, Corpus
from generate import OVERALL, TOPICS, topic_name
from numpy.typing import NDArray
from teachers import Outputs

from keras_lfm import Examples
from keras_lfm.common.classes import NEGATIVE, NEUTRAL, NIL, POSITIVE
from keras_lfm.text import Tokenizer
from keras_lfm.text.segments import split_segments
from keras_lfm.text.tokenizer import Ids
from keras_lfm.training.targets import as_targets, join_targets

Batch = dict[str, NDArray[Any]]

TARGET_WIDTH = 128

_BATCH_TOKENS = 1536
_MISTYPED_SHARE, _APOSTROPHES_DROPPED = 0.12, 0.3
_MADE_UP_AN_EPOCH, _BY_ASPECT_AN_EPOCH = 18_000, 4000
_JOINED_SHARE, _OPPOSED_SHARE, _THREE_PARTS_SHARE = 0.55, 0.6, 0.15
_LONGEST_PART, _LONGEST_LESSON = 18, 64
_SURE = 0.8
_TOPICS_BY_NAME_SHARE, _FEWEST_NAMES = 0.35, 4
# What stands before the first part and between the two, and how often.
_JOINTS = {
    ("", ","): 12,
    ("", "and"): 11,
    ("", ", and"): 2,
    ("", "but"): 4,
    ("", ", but"): 5,
    ("", ""): 3,
    ("", "-"): 2,
    **{("", word): 0.4 for word in ["while", ", yet", "&", ", plus", "/", "though", "whereas"]},
    **{("", word): 0.6 for word in [", although", ", however", ", however,", "even though"]},
    **{(word, ","): 0.6 for word in ["although", "while", "though", "even though"]},
}


class Lesson(NamedTuple):
    """One text and its targets. Zeros stand for what is unknown.

    Attributes:
        ids: (tokens,).
        states: (tokens,), each token's row in the opinion teacher's states.
        polarities: (tokens, 3), the polarity of the part that the token is in.
        aspects: (aspects, 4).
        text: The text's row in what both teachers say of whole texts.
    """

    ids: Ids
    states: NDArray[np.int32]
    polarities: NDArray[np.float32]
    aspects: NDArray[np.float32]
    text: int = 0


class Lessons:
    """Gives each epoch's batches."""

    def __init__(
        self,
        corpus: Corpus,
        tokenizer: Tokenizer,
        shards: Sequence[Sequence[str]],
        opinions: Outputs,
        subjects: NDArray[np.float16],
    ) -> None:
        self._corpus, self._encode = corpus, tokenizer.encode
        self._anything = corpus.aspects.index(ANYTHING)
        self._marks = set(np.concatenate(self._encode([". ! , ; ?"])).tolist())
        self._joints = [self._encode(joint) for joint in _JOINTS]
        self._texts = [text for shard in shards for text in shard]
        self._sources = np.cumsum([0, *map(len, shards)])
        states, ends = _condensed(opinions["states"]), opinions["lengths"].cumsum()
        means = np.stack([own.mean(0, dtype=np.float32) for own in np.split(states, ends[:-1])])
        by_text = np.hstack([means / means.std(), _condensed(subjects)]).astype(np.float16)
        self._states, self._by_text = (np.pad(each, [(1, 0), (0, 0)]) for each in (states, by_text))

        written = dict(zip(corpus.written.texts, as_targets(corpus.written.labels), strict=True))
        self._taught = []
        for row, (text, ids) in enumerate(zip(self._texts, self._encode(self._texts), strict=True)):
            aspects = opinions["probabilities"][row]
            if (known := written.get(text)) is not None:
                aspects = known + (1 - known.sum(axis=-1, keepdims=True)) * aspects
            # A teacher's one polarity for "good, but slow" is wrong for half of its words.
            lesson = _lesson(ids, aspects, self._anything, len(split_segments(text)) == 1)
            # The states are no use where the teacher has other tokens, such as at an emoji.
            if len(ids) == opinions["lengths"][row]:
                lesson.states[:] = np.arange(len(ids)) + ends[row] - len(ids) + 1
            self._taught.append(lesson._replace(text=row + 1))

    def epoch(self, seed: int) -> Iterator[tuple[float, Batch]]:
        """Give all batches in a shuffled order, each after the share of the epoch that is done."""
        rng = random.Random(seed)
        taught = self._mistyped(self._texts, self._taught, rng)
        made_up = self._labelled(self._corpus.made_up(_MADE_UP_AN_EPOCH, seed + 2, emoji=True), rng)
        written = self._labelled(self._corpus.written, rng)
        by_aspect = self._labelled(_balanced(self._corpus.by_aspect, rng), rng)
        lessons = [*taught, *made_up, *written, *by_aspect]
        for start, end in zip(self._sources, self._sources[1:], strict=False):
            lessons += self._joined(taught[start:end], rng)
        fragments = [each for each in made_up + written if len(each.ids) <= 4]
        for parts in (made_up + written, fragments, fragments):
            lessons += self._joined(parts, rng)

        plan: list[tuple[list[Lesson], Examples | None]]
        plan = [(own, None) for own in _batches(lessons, rng)]
        for domain in self._corpus.domains:
            own = self._labelled(domain, rng, has_anything=False)
            plan += [(each, domain) for each in _batches(own + self._joined(own, rng), rng)]
        rng.shuffle(plan)
        for step, (own, of_domain) in enumerate(plan):
            batch = self._stacked(own)
            if of_domain is not None:
                batch |= self._by_name(of_domain.aspects, batch.pop("aspects"))
            elif rng.random() < _TOPICS_BY_NAME_SHARE:
                topics = rng.sample(TOPICS, rng.randint(_FEWEST_NAMES, len(TOPICS)))
                labels = batch["aspects"][:, [*map(self._corpus.aspects.index, topics)]]
                batch |= self._by_name([topic_name(rng, topic) for topic in topics], labels)
            yield (step + 0.5) / len(plan), batch

    def _by_name(self, names: Sequence[str], labels: NDArray[Any]) -> Batch:
        ids = _padded(self._encode([name.replace("_", " ") for name in names]))
        return {"names": ids, "is_general": np.equal(names, OVERALL), "named": labels}

    def _labelled(
        self, examples: Examples, rng: random.Random, *, has_anything: bool = True
    ) -> list[Lesson]:
        lessons = []
        targets = as_targets(examples.labels)
        for ids, aspects in zip(self._encode(examples.texts), targets, strict=True):
            if has_anything:
                lessons.append(_lesson(ids, aspects, self._anything))
            else:
                said = aspects[aspects[:, NIL] == 0]
                whole = said.mean(axis=0) if len(said) else aspects[0]
                lessons.append(_lesson(ids, whole[None], 0)._replace(aspects=aspects))
        return self._mistyped(examples.texts, lessons, rng)

    def _mistyped(
        self, texts: Sequence[str], lessons: Sequence[Lesson], rng: random.Random
    ) -> list[Lesson]:
        changed = {row: new for row, old in enumerate(texts) if (new := mistype(old, rng)) != old}
        result = list(lessons)
        for row, ids in zip(changed, self._encode(list(changed.values())), strict=True):
            polarities = np.tile(lessons[row].polarities[0], (len(ids), 1))
            result[row] = lessons[row]._replace(
                ids=ids, states=np.zeros_like(ids), polarities=polarities
            )
        return result

    def _joined(self, lessons: Sequence[Lesson], rng: random.Random) -> list[Lesson]:
        """Join short texts, most often opposed ones. Each part keeps its own targets."""
        parts = [own for own in lessons if len(own.ids) <= _LONGEST_PART and own.polarities.any()]
        praise, complaints = (
            [own for own in parts if own.polarities[0, label - POSITIVE] > _SURE]
            for label in (POSITIVE, NEGATIVE)
        )
        if not praise or not complaints:
            return []
        joined = []
        for _ in range(int(_JOINED_SHARE * (len(praise) + len(complaints)))):
            is_opposed = rng.random() < _OPPOSED_SHARE
            pools = [praise, complaints] if is_opposed else [parts, parts]
            pools += [parts] * (rng.random() < _THREE_PARTS_SHARE)
            whole, *others = (rng.choice(pool) for pool in rng.sample(pools, len(pools)))
            for other in others:
                joint = rng.choices(self._joints, list(_JOINTS.values()))[0]
                whole = self._join(whole, other, *joint)
            joined.append(whole)
        return joined

    def _join(self, first: Lesson, second: Lesson, before: Ids, between: Ids) -> Lesson:
        end = len(first.ids)
        while end > 1 and first.ids[end - 1] in self._marks:
            end -= 1

        def spliced(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
            gaps = [np.zeros((len(ids), *left.shape[1:]), left.dtype) for ids in (before, between)]
            return np.concatenate([gaps[0], left[:end], gaps[1], right])

        return Lesson(
            np.concatenate([before, first.ids[:end], between, second.ids]),
            spliced(first.states, second.states),
            spliced(first.polarities, second.polarities),
            join_targets(np.stack([first.aspects, second.aspects])),
        )

    def _stacked(self, lessons: Sequence[Lesson]) -> Batch:
        ids, states, polarities, aspects, texts = zip(*lessons, strict=True)
        rows = _padded(states)
        return {
            "ids": _padded(ids),
            "has_state": rows > 0,
            "states": self._states[rows],
            "polarities": _padded(polarities),
            "aspects": np.stack(aspects),
            "has_text": np.array(texts) > 0,
            "text": self._by_text[list(texts)],
        }


def mistype(text: str, rng: random.Random) -> str:
    """Now and then drop the apostrophes, or misspell, stretch or hashtag one long word."""
    if rng.random() < _APOSTROPHES_DROPPED:
        text = text.replace("'", "").replace("\u2019", "") or text
    if rng.random() > _MISTYPED_SHARE:
        return text
    words = text.split(" ")
    long = [index for index, word in enumerate(words) if len(word) > 3 and word.isascii()]
    if not long:
        return text
    index = rng.choices(long, [len(words[index]) ** 2 for index in long])[0]
    word, at = words[index], rng.randrange(1, len(words[index]) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    other = rng.choice("aeiou" if letter in "aeiou" else string.ascii_lowercase)
    slips = [after, letter * 2 + after, after[0] + letter + after[1:], other + after]
    held = rng.choice([at for at, each in enumerate(word) if each in "aeiouy"] or [at])
    stretched = word[:held] + word[held] * rng.randint(2, 5) + word[held:]
    words[index] = rng.choice([*(before + slip for slip in slips), stretched, f"#{word}"])
    return " ".join(words)


def _lesson(ids: Ids, aspects: NDArray[Any], anything: int, is_one_clause: bool = True) -> Lesson:
    """Its tokens get the polarity of the aspect `anything`, if that is sure."""
    polarity = aspects[anything, POSITIVE:].astype(np.float32)
    polarity[NEUTRAL - POSITIVE] += aspects[anything, NIL]
    polarity *= is_one_clause and polarity.max() > _SURE
    return Lesson(ids, np.zeros_like(ids), np.tile(polarity, (len(ids), 1)), aspects)


def _condensed(outputs: NDArray[np.float16]) -> NDArray[np.float16]:
    """Keep the main directions, half whitened so that the strongest do not drown the rest."""
    sample = outputs[:: len(outputs) // 100_000 + 1].astype(np.float32)
    variances, axes = (each[..., -TARGET_WIDTH:] for each in np.linalg.eigh(np.cov(sample.T)))
    axes = (axes / variances**0.25 / np.sqrt(variances).mean() ** 0.5).astype(np.float32)
    mean, parts = sample.mean(axis=0), np.array_split(outputs, 32)
    return np.concatenate([((part - mean) @ axes).astype(np.float16) for part in parts])


def _balanced(examples: Examples, rng: random.Random) -> Examples:
    """Draw a sample in which common combinations of labels are less common."""
    _, kinds, sizes = np.unique(examples.labels, axis=0, return_inverse=True, return_counts=True)
    luck = np.array([rng.expovariate(1) for _ in kinds]) * sizes[kinds] ** 0.7
    return examples.select(np.argsort(luck)[:_BY_ASPECT_AN_EPOCH])


def _batches(lessons: Sequence[Lesson], rng: random.Random) -> Iterator[list[Lesson]]:
    kept = [own for own in lessons if 0 < len(own.ids) <= _LONGEST_LESSON]
    kept.sort(key=lambda own: rng.random() - len(own.ids))
    start = 0
    while start < len(kept):
        count = max(_BATCH_TOKENS // len(kept[start].ids), 1)
        yield kept[start : start + count]
        start += count


def _padded(rows: Sequence[NDArray[Any]]) -> NDArray[Any]:
    batch = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
    for index, row in enumerate(rows):
        batch[index, : len(row)] = row
    return batch
