from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from keras_lfm import DataError
from keras_lfm.metrics import decide
from keras_lfm.scoring.encoder import join_ids
from keras_lfm.scoring.kernels.table import TableBuilder
from keras_lfm.scoring.scorer import Scorer
from keras_lfm.scoring.stages import Stages
from keras_lfm.scoring.threads import plan_chunks
from tests.scoring.networks import TOKENIZER, network_of, random_ids, random_model

SEQUENCES = random_ids(np.arange(2500) % 60)


@pytest.fixture(scope="module")
def network():
    return network_of(random_model())


def unguarded(network, sequences):
    builder = TableBuilder(network.embeddings, network.ngram_kernels, network.ngram_biases)
    return Stages(network, builder.open(quantised=True)).score(*join_ids(sequences))


def exact(network, sequences):
    return Scorer(network, TOKENIZER, "exact").score_ids(sequences)


@pytest.mark.parametrize("precision", ["auto", "exact"])
@pytest.mark.parametrize("settings", [{}, {"pairing": "all", "decoder": "basis"}], ids=str)
def test_an_answer_depends_on_no_other_text_or_thread(settings, precision):
    network = network_of(random_model(**settings))
    scorer = Scorer(network, TOKENIZER, precision, threads=3)
    assert len(plan_chunks(SEQUENCES)) > 3
    together = scorer.score_ids(SEQUENCES)
    assert_array_equal(Scorer(network, TOKENIZER, precision, 1).score_ids(SEQUENCES), together)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda ids: scorer.score_ids([ids])[0], SEQUENCES[::17]))
    assert_allclose(alone, together[::17], atol=1e-6, rtol=0)


def test_long_texts_get_fewer_neighbours():
    texts = ["a"] * 10 + ["a" * 200_000] * 3 + ["a"] * 10
    chunks = [texts[chunk] for chunk in plan_chunks(texts)]
    assert [text for chunk in chunks for text in chunk] == texts
    assert max(len("".join(chunk)) for chunk in chunks) < 300_000


@pytest.mark.parametrize("wrong", [-1, TOKENIZER.size])
def test_an_id_outside_the_table_is_refused(network, wrong):
    scorer = Scorer(network, TOKENIZER, "exact", threads=2)
    with pytest.raises(DataError, match="ids must be from 0 to 39"):
        scorer.score_ids([*SEQUENCES, np.array([3, wrong], np.int32)])


def test_sums_at_their_largest_do_not_overflow(network):
    """Every weight is positive and every token the same, so each bound is reached at once."""
    block = replace(network.blocks[0], views=np.ones_like(network.blocks[0].views))
    extreme = replace(
        network,
        embeddings=np.ones_like(network.embeddings),
        ngram_kernels=[np.full_like(kernel, 0.01) for kernel in network.ngram_kernels],
        ngram_biases=[np.full_like(bias, 0.01) for bias in network.ngram_biases],
        blocks=[replace(block, merge=block.merge / 10)],
        attention=np.full_like(network.attention, 0.1),
    )
    sequences = random_ids([9])
    assert_allclose(unguarded(extreme, sequences), exact(extreme, sequences), atol=1e-3)


def test_weights_too_large_to_round_are_scored_exactly(network):
    large = replace(network, head=network.head * 100, attention=network.attention * 100)
    expected = exact(large, SEQUENCES)
    assert abs(unguarded(large, SEQUENCES) - expected).max() > 0.02
    assert_array_equal(Scorer(large, TOKENIZER, "auto").score_ids(SEQUENCES), expected)


@pytest.mark.parametrize("pairing", ["matched", "all"])
def test_a_cosine_of_a_support_that_rounds_to_zero_is_redone(pairing):
    network = network_of(random_model(projection="random", pairing=pairing))
    # Token 2 alone leaves all features of one support barely above zero, and the others well above.
    embeddings, biases = network.embeddings.copy(), np.ones(54, np.float32)
    embeddings[2], biases[network.blocks[0].views[:18]] = 0, 1e-5
    network = replace(network, embeddings=embeddings, ngram_biases=np.split(biases, 3))
    sequences = [*SEQUENCES[:9], np.array([2], np.int32), SEQUENCES[9]]
    expected = exact(network, sequences)
    assert abs(unguarded(network, sequences) - expected).max() > 0.02

    scorer = Scorer(network, TOKENIZER, "auto")
    assert scorer.stages.table.rows.dtype == np.int16
    assert_allclose(scorer.score_ids(sequences), expected, atol=2e-3)


def test_rounding_never_changes_a_verdict():
    network = network_of(random_model(context=True))
    expected = exact(network, SEQUENCES)
    rounded = Scorer(network, TOKENIZER, "auto").score_ids(SEQUENCES)
    # Each threshold lies between the two precisions' answers for some text.
    worst = abs(rounded - expected)[..., 0].argmax(axis=0), range(3)
    mentions = 1 - (rounded[..., 0][worst] + expected[..., 0][worst]) / 2
    assert (decide(rounded, mentions) != decide(expected, mentions)).any()

    scorer = Scorer(network, TOKENIZER, "auto", thresholds=np.array([mentions, [0] * 3], "f4"))
    guarded = scorer.score_ids(SEQUENCES)
    assert_array_equal(decide(guarded, mentions), decide(expected, mentions))
    assert (guarded == rounded).all(axis=(1, 2)).mean() > 0.8
