import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_lfm.metrics import corrected_rates, counted_rates

# P(verdict | true class) of a model that misses many complaints and nearly every neutral mention.
ERRORS = np.array(
    [[0.97, 0.02, 0.01, 0], [0.15, 0.8, 0.05, 0], [0.25, 0.15, 0.6, 0], [0.5, 0.3, 0.1, 0.1]]
)
COMMON, RARE = np.array([0.6, 0.25, 0.12, 0.03]), np.array([0.975, 0.015, 0.008, 0.002])
NO_PARTS = np.empty((0, 4), int)


def draw_confusion(rng, texts, shares):
    return rng.multinomial(texts, (shares[:, None] * ERRORS).ravel()).reshape(4, 4)


def covers(estimates, shares):
    truth = counted_rates(shares)[:, 0]
    return ~((truth < estimates[:, 1]) | (truth > estimates[:, 2]))


def test_mentions_are_shares_of_texts_and_polarities_of_mentions():
    assert_allclose(counted_rates(np.array([60, 20, 15, 5]))[:, 0], [0.4, 0.15, 0.5, 0.375, 0.125])
    assert np.isnan(counted_rates(np.array([9, 0, 0, 0]))[2:]).all()


def test_the_correction_worked_by_hand():
    # Of the model's silences, one in ten hides a complaint; a fifth of its praise is one too.
    confusion = np.array([[45, 0, 0, 0], [0, 16, 0, 0], [5, 4, 10, 0], [0, 0, 0, 0]])
    verdicts = np.array([700, 200, 100, 0])
    overall, (same,) = corrected_rates(verdicts, verdicts[None], confusion)
    assert_allclose(overall[:, 0], [0.37, 0.21, 16 / 37, 21 / 37, 0])
    assert_allclose(same[:, 0], overall[:, 0], atol=1e-9)


@pytest.mark.parametrize(("shares", "checked"), [(COMMON, 300), (COMMON, 30), (RARE, 100)])
def test_corrected_intervals_cover_the_truth(shares, checked):
    rng = np.random.default_rng(0)
    counted, corrected = [], []
    for seed in range(200):
        verdicts = draw_confusion(rng, 10_000, shares).sum(0)
        confusion = draw_confusion(rng, checked, shares)
        counted.append(covers(counted_rates(verdicts), shares))
        corrected.append(covers(corrected_rates(verdicts, NO_PARTS, confusion, seed)[0], shares))
    assert np.mean(counted) < 0.5
    assert np.mean(corrected, axis=0).min() >= 0.9
    assert checked < 300 or np.mean(corrected) < 0.975


def correct_parts(files, samples, **more):
    """The parts' estimates, from each one's confusion in the file and in the sample."""
    files, samples = np.array(files), np.array(samples)
    whole = slice(None) if not more else more["parents"] < 0
    return corrected_rates(
        files[whole].sum((0, 1)),
        files.sum(1),
        samples[whole].sum(0),
        part_confusions=samples,
        **more,
    )[1]


def test_parts_with_errors_of_their_own_are_covered():
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        joints = [
            rng.dirichlet(8 * COMMON + 0.2)[:, None]
            * [rng.dirichlet(8 * row + 0.1) for row in ERRORS]
            for _ in range(5)
        ]
        files, samples = (
            [rng.multinomial(texts, each.ravel()).reshape(4, 4) for each in joints]
            for texts in (2000, 40)
        )
        estimates = correct_parts(files, samples)
        covered += [covers(own, each.sum(1)) for own, each in zip(estimates, joints, strict=True)]
    assert np.mean(covered, axis=0)[:2].min() >= 0.9


def test_a_part_s_own_checked_texts_refute_its_false_complaints():
    rng = np.random.default_rng(0)
    fooled = np.zeros((4, 4), int)
    fooled[0] = [20, 0, 20, 0]
    files = [*(draw_confusion(rng, 1000, COMMON) for _ in range(5)), 25 * fooled]
    samples = [*(draw_confusion(rng, 40, COMMON) for _ in range(5)), fooled]
    # The last is that part in one month, of which no text was checked.
    parents = np.array([-1] * 6 + [5])
    *_, part, month = correct_parts([*files, 5 * fooled], [*samples, 0 * fooled], parents=parents)
    for value, low, _ in (part[1], month[1]):
        assert value < 0.06
        assert low < 0.001


def test_an_interval_narrows_with_a_part_s_own_checked_texts():
    confusions = [np.round(n * COMMON[:, None] * ERRORS).astype(int) for n in (0, 100, 1000, 5000)]
    estimates = correct_parts([confusions[-1]] * 3, confusions[:3])
    assert_allclose(estimates[:, 1, 0], COMMON[2], atol=0.01)
    widths = estimates[:, 1, 2] - estimates[:, 1, 1]
    assert widths[0] > widths[1] > 2 * widths[2]


def test_a_verdict_that_nobody_checked_could_be_anything():
    confusion = np.zeros((4, 4), int)
    confusion[0, 0] = 50
    value, low, high = corrected_rates(np.array([500, 0, 500, 0]), NO_PARTS, confusion)[0][1]
    assert value == 0.5
    assert low < 0.01 < 0.5 < high
