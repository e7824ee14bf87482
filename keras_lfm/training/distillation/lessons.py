"""The texts that the student learns from, besides the labelled ones."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from keras_lfm.classes import UNKNOWN
from keras_lfm.data.examples import Examples, match_key
from keras_lfm.data.fingerprints import Fingerprints, fingerprint
from keras_lfm.data.wording import listing
from keras_lfm.errors import DataError
from keras_lfm.messages import logger
from keras_lfm.training.corpus import Corpus
from keras_lfm.training.distillation.augmentation import augment
from keras_lfm.training.distillation.pool import prefer_rare_opinions, sample_pool
from keras_lfm.training.targets import Targets

_USUAL_TEXTS = 60_000
_USUAL_TOKENS = 1_500_000
_CANDIDATES_PER_TEXT = 4
_MADE_UP_SHARE = 0.2
_MADE_UP_PER_LABELLED = 20


def usual_budget(corpus: Corpus, pool: Sequence[str]) -> int:
    """Time grows with the tokens, so there are fewer whole reviews than sentences."""
    sequences = corpus.vocabulary.tokenizer.encode(pool[:1000]) or corpus.train_ids
    length = max(sum(map(len, sequences)) / len(sequences), 1)
    return int(min(_USUAL_TEXTS, _USUAL_TOKENS / length))


def draw_candidates(
    unlabelled: Iterable[Sequence[str]], corpus: Corpus, budget: int | None, seed: int
) -> list[str]:
    count = _CANDIDATES_PER_TEXT * (budget or _USUAL_TEXTS)
    candidates = sample_pool(unlabelled, count, _labelled(corpus), seed)
    if not candidates:
        raise DataError(
            "The unlabelled texts are all blank or among the labelled ones. Give others, or leave "
            "--unlabelled out, and texts are made from the labelled ones."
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
    """The candidates that are most worth labelling, and made-up texts for the rest of `budget`."""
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
    """Of labels from elsewhere, those for our aspects and for texts that have no true labels."""
    aspects = corpus.train.aspects
    ours, theirs = ({match_key(name) for name in names} for names in (aspects, given.aspects))
    if not ours & theirs:
        raise DataError(
            f"The teacher's labels are for {listing(given.aspects)}, and the true ones for "
            f"{listing(aspects)}. Use the same aspect names in both."
        )
    if strangers := [name for name in given.aspects if match_key(name) not in ours]:
        logger.warning("Only the teacher's labels have %s, which is left out.", listing(strangers))
    if absent := [name for name in aspects if match_key(name) not in theirs]:
        logger.warning("The teacher's labels never name %s, which stays unknown.", listing(absent))
    given = Examples(given.texts, given.aspects, given.labels, UNKNOWN).with_aspects(aspects)
    given = given.merge_repeats()[0]
    is_new = ~np.isin(fingerprint(given.texts), _labelled(corpus))
    rows = np.flatnonzero(is_new & (given.labels != UNKNOWN).any(axis=1))
    if not len(rows):
        raise DataError(
            "The teacher's labels cover no text that lacks true labels. Add such texts."
        )
    return given.select(np.random.default_rng(seed).permutation(rows)[:budget])


def _labelled(corpus: Corpus) -> Fingerprints:
    return fingerprint([*corpus.train.texts, *corpus.validation.texts])
