"""Choosing the texts that the student learns from, besides the labelled ones."""

import heapq
import random
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from keras_lfm.common.classes import POSITIVE, UNKNOWN
from keras_lfm.common.messages import listing, logger
from keras_lfm.data.examples import Examples
from keras_lfm.data.fingerprints import Fingerprints, fingerprint
from keras_lfm.errors import DataError
from keras_lfm.files.table import match_key
from keras_lfm.text import Vocabulary
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.targets import Targets

_USUAL_TEXTS = 60_000
_USUAL_TOKENS = 1_500_000
_CANDIDATES_PER_TEXT = 4
_MADE_UP_SHARE = 0.2
_MADE_UP_PER_LABELLED = 20
_SCORED_AT_ONCE = 10_000
_WORTH_OF_SILENCE = 0.02

# After a mark and a space, or after one of the marks that Chinese and Japanese write without.
_CLAUSE_END = re.compile(r"(?<=[,;:.!?])\s+|(?<=[，；。！？、])")
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_NEIGHBOURS = 30
_SWAPPED_SHARE = 0.3
_DROPPED_SHARE = 0.03
_MIXED_SHARE = 0.6


def usual_budget(corpus: Corpus, pool: Sequence[str]) -> int:
    """Choose the default budget. Time grows with the tokens, so long texts get a smaller one."""
    sequences = corpus.vocabulary.tokenizer.encode(pool[:1000]) or corpus.train_ids
    length = max(sum(map(len, sequences)) / len(sequences), 1)
    return int(min(_USUAL_TEXTS, _USUAL_TOKENS / length))


def draw_candidates(
    unlabelled: Iterable[Sequence[str]], corpus: Corpus, budget: int | None, seed: int
) -> list[str]:
    """Sample the unlabelled texts, several for each that the teacher will label."""
    count = _CANDIDATES_PER_TEXT * (budget or _USUAL_TEXTS)
    candidates = sample_pool(unlabelled, count, _labelled(corpus), seed)
    if not candidates:
        raise DataError(
            "The unlabelled texts are all blank or among the labelled ones. Give others, or give "
            "none, and texts are made from the labelled ones."
        )
    if len(candidates) < min(count, len(corpus.train)):
        logger.warning(
            "Only %d unlabelled texts are new and different, such as %.60r. If those are not your "
            "texts, name their column with --unlabelled-text-column.",
            len(candidates),
            candidates[0],
        )
    return candidates


def choose_texts(
    candidates: Sequence[str],
    corpus: Corpus,
    budget: int | None,
    predict: Callable[[Sequence[str]], Targets],
    seed: int,
) -> list[str]:
    """Choose the candidates most worth labelling, and make texts up for the rest of `budget`."""
    budget = budget or usual_budget(corpus, candidates)
    most_made_up = _MADE_UP_PER_LABELLED * len(corpus.train)
    wanted = budget - min(int(_MADE_UP_SHARE * budget), most_made_up)
    real = prefer_rare_opinions(candidates, wanted, predict, seed)
    count = min(budget - len(real), most_made_up)
    made_up = augment(corpus.train.texts, count, corpus.vocabulary, seed)
    is_new = ~np.isin(fingerprint(made_up), fingerprint(corpus.validation.texts))
    made_up = [text for text, keep in zip(made_up, is_new, strict=True) if keep]
    logger.info(
        "To label: %s unlabelled texts, and %s made from the labelled ones.",
        f"{len(real):,}",
        f"{len(made_up):,}",
    )
    return real + made_up


def choose_given(given: Examples, corpus: Corpus, budget: int | None, seed: int) -> Examples:
    """Keep the labels from elsewhere that are for our aspects and for texts without true ones."""
    aspects = corpus.train.aspects
    ours, theirs = ({match_key(name) for name in names} for names in (aspects, given.aspects))
    if not ours & theirs:
        raise DataError(
            f"The teacher's labels are for {listing(given.aspects)}, and the true ones for "
            f"{listing(aspects)}. Use the same aspect names in both."
        )
    if strangers := [name for name in given.aspects if match_key(name) not in ours]:
        logger.info("Only the teacher's labels have %s, which is left out.", listing(strangers))
    if absent := [name for name in aspects if match_key(name) not in theirs]:
        logger.info("The teacher's labels never name %s, which stays unknown.", listing(absent))
    given = Examples(given.texts, given.aspects, given.labels, UNKNOWN).with_aspects(aspects)
    given = given.merge_repeats()[0]
    is_new = ~np.isin(fingerprint(given.texts), _labelled(corpus))
    rows = np.flatnonzero(is_new & (given.labels != UNKNOWN).any(axis=1))
    if not len(rows):
        raise DataError(
            "The teacher's labels cover no text that lacks true labels. Add such texts."
        )
    return given.select(np.random.default_rng(seed).permutation(rows)[:budget])


def sample_pool(
    batches: Iterable[Sequence[str]], count: int, barred: Fingerprints, seed: int
) -> list[str]:
    """Draw up to `count` different texts, in random order, from a stream of any length.

    Those with the highest scrambled fingerprints stay. Repeats share theirs, so a text that occurs
    a thousand times has no better chance than any other.
    """
    mask, odd_factor = np.random.default_rng(seed).integers(2**64, size=2, dtype=np.uint64) | 1
    heap: list[int] = []
    kept: dict[int, str] = {}
    for texts in batches:
        prints = fingerprint(texts)
        ranks = ((prints ^ mask) * odd_factor).tolist()
        for text, rank, is_barred in zip(texts, ranks, np.isin(prints, barred), strict=True):
            is_full = len(heap) == count
            if is_barred or (is_full and rank < heap[0]) or rank in kept or not text.strip():
                continue
            kept[rank] = text
            heapq.heappush(heap, rank)
            if is_full:
                del kept[heapq.heappop(heap)]
    return [kept[rank] for rank in sorted(kept, reverse=True)]


def prefer_rare_opinions(
    texts: Sequence[str], count: int, predict: Callable[[Sequence[str]], Targets], seed: int
) -> list[str]:
    """Draw `count` texts, each by the number and rarity of the opinions that `predict` finds in it.

    Most reviews praise the food, and the ten-thousandth of those teaches nothing.
    """
    if len(texts) <= count:
        return list(texts)
    frequency = predict(texts[:_SCORED_AT_ONCE])[..., POSITIVE:].mean(axis=0)
    rarity = (frequency + 1 / _SCORED_AT_ONCE) ** -0.5
    worth = np.concatenate(
        [
            (predict(texts[start : start + _SCORED_AT_ONCE])[..., POSITIVE:] * rarity).sum((1, 2))
            for start in range(0, len(texts), _SCORED_AT_ONCE)
        ]
    )
    worth += _WORTH_OF_SILENCE * worth.mean() + 1e-9
    # The smallest of exponential draws at these rates are a sample in proportion to the rates.
    order = np.argsort(np.random.default_rng(seed).exponential(size=len(texts)) / worth)
    return [texts[index] for index in order[:count]]


def augment(texts: Sequence[str], count: int, vocabulary: Vocabulary, seed: int) -> list[str]:
    """Make `count` texts by swapping words for similar ones, and by mixing two originals.

    Swaps bring in words that the labelled texts lack, and mixing puts opinions side by side.
    The teacher labels the results, so their meaning may change.
    """
    rng = random.Random(seed)
    similar_words = _similar_words(vocabulary)
    clauses = [[*filter(None, _CLAUSE_END.split(text))] or [""] for text in texts]

    def vary(match: re.Match[str]) -> str:
        draw = rng.random()
        if draw < _SWAPPED_SHARE:
            return rng.choice(similar_words(match[0].lower()) or [match[0]])
        return "" if draw > 1 - _DROPPED_SHARE else match[0]

    def new_text() -> str:
        parts = rng.choice(clauses)
        if rng.random() < _MIXED_SHARE:
            other = rng.choice(clauses)
            parts = parts[: rng.randint(1, len(parts))] + other[rng.randrange(len(other)) :]
        return " ".join(_WORD.sub(vary, " ".join(parts)).split())

    return [new_text() for _ in range(count)]


def _similar_words(vocabulary: Vocabulary) -> Callable[[str], list[str]]:
    if vocabulary.vectors is None:
        return lambda word: []
    rows = {token: row for row, token in enumerate(vocabulary.tokens) if token.isalpha()}
    words = list(rows)
    vectors = vocabulary.vectors[list(rows.values())]
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    index_of = {word: index for index, word in enumerate(words)}

    @cache
    def similar_words(word: str) -> list[str]:
        # Short words hold the sentence together, except where one character is a word.
        if word not in index_of or (len(word) < 4 and word.isascii()):
            return []
        distances = -(vectors @ vectors[index_of[word]])
        nearest = np.argpartition(distances, min(_NEIGHBOURS, len(words) - 1))[:_NEIGHBOURS]
        return sorted(words[index] for index in nearest)

    return similar_words


def _labelled(corpus: Corpus) -> Fingerprints:
    return fingerprint([*corpus.train.texts, *corpus.validation.texts])
