"""Where segments start, and how their answers combine, in the layers and in the kernels."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_lfm
from keras_lfm.layers import SegmentMerge, Segments
from keras_lfm.scoring.kernels.segments import Segmenter
from keras_lfm.text import load_vocabulary, token_roles
from keras_lfm.text.padding import join_ids
from keras_lfm.text.segments import Role, split_segments, split_sentences
from tests.maths import run

pytestmark = pytest.mark.backend

CUTS = [
    ["Great soup, ", "but slow staff."],
    ["Great soup. ", "Slow staff! ", "Nice room; ", "low price"],
    ["Great soup\r\n\r\n- ", "slow staff\n"],
    ["Despite the slow staff, ", "great soup, nice room"],
    ["Great soup, ", "although the staff is slow, ", "nice room"],
    ["Great soup. ", "But slow staff"],
    ['... "Great soup." ', "Slow staff"],
    ["Great soup though. ", "Slow staff"],
    ["The soup was great, ", "the staff was slow, ", "and the room nice"],
    ["Well, the soup, the room and the staff were great, nice, and slow"],
    ["The soup? Awful."],
    ["Mr. Smith gave the soup 4.5 stars"],
    ["The soup! 😍😍 ", "Slow staff"],
    ["Rica sopa ", "pero servicio lento"],
    ["Bonne soupe, ", "mais service lent"],
    ["O prato mais caro"],
    ["汤很好。", "服务慢，", "但便宜"],
    ["soup " * 64, "soup " * 64, "soup"],
]
TOKENIZER = load_vocabulary("none", ["".join(parts) for parts in CUTS] * 2).tokenizer


def numbers(ids, *tables):
    layer = Segments(len(tables[0]), languages=len(tables) > 1)
    layer.set_weights(tables)
    return run(layer, ids)


def test_segments_start_where_a_reader_would_say():
    ids = TOKENIZER(["".join(parts) for parts in CUTS])
    for parts, row, own in zip(CUTS, ids, numbers(ids, token_roles(TOKENIZER)), strict=True):
        line_break = TOKENIZER.encode(["\n"])[0][0]
        expected = [each[each != line_break].tolist() for each in TOKENIZER.encode(parts)]
        assert [row[own == number].tolist() for number in np.unique(own[own > 0])] == expected


def test_the_kernel_cuts_any_run_of_roles_as_the_layer_does():
    roles, rng = np.arange(len(Role), dtype=np.int32), np.random.default_rng(0)
    odds = rng.dirichlet([0.3] * len(roles), 300)
    ids = np.array([rng.choice(roles, 140, p=own) for own in odds])
    foreignness = rng.integers(-6, 7, len(roles), np.int32) * (roles != Role.BREAK)
    cut = Segmenter(roles, foreignness, whole_texts=False).cut(*join_ids(list(ids)))
    assert 30 < cut.is_foreign.sum() < 270
    ours = np.repeat(np.arange(1, len(cut.offsets)) * cut.is_read, np.diff(cut.offsets))
    ranks = [
        np.unique(each, return_inverse=True)[1].ravel().tolist()
        for each in (ours * (cut.ids > 0), numbers(ids, roles, foreignness))
    ]
    assert ranks[0] == ranks[1]


def test_without_clauses_only_sentences_are_cut():
    ids = TOKENIZER(["Despite the slow staff, the soup was great, but the room slow. Nice room"])
    segmenter = Segmenter(token_roles(TOKENIZER, clauses=False), whole_texts=False)
    assert segmenter.cut(*join_ids(list(ids))).offsets.tolist() == [0, 15, 17]


def test_a_text_or_a_sentence_in_another_language_is_not_read():
    roles = np.array([Role.PADDING, Role.WORD, Role.WORD, Role.END], np.int32)
    ids = np.array([[1, 2, 2, 3, 0, 0], [1, 3, 2, 2, 3, 0], [2, 3, 2, 0, 0, 0]])
    is_read = numbers(ids, roles, np.array([99, -30, 30, 0], np.int32)) > 0
    assert is_read.tolist() == [[1, 1, 1, 1, 0, 0], [1, 1, 0, 0, 0, 0], [0] * 6]


def merged(*segments):
    """One aspect of one text, from the probabilities of its segments."""
    ids = np.arange(1, 2 * len(segments) + 1)[None] // 2 * (np.arange(2 * len(segments)) % 2)
    layer = SegmentMerge()
    rows = len(run(keras_lfm.layers.NGramConv(1), np.ones((*ids.shape, 1), "f4"), segments=ids))
    probabilities = np.full((rows, 1, 4), 0.25, np.float32)
    probabilities[1 : len(segments) + 1, 0] = segments
    return run(layer, [probabilities, ids.astype("int32")])[0, 0]


def test_one_segment_keeps_its_answer_and_filler_adds_no_verdict():
    filler, praise = [0.97, 0.005, 0.005, 0.02], [0.1, 0.8, 0.05, 0.05]
    assert_allclose(merged(praise), praise, atol=1e-6)
    assert_allclose(merged(*[filler] * 200), filler, atol=1e-6)
    assert_allclose(merged(*[filler] * 200, praise), praise, atol=0.01)


def test_the_segments_that_speak_outvote_a_surer_one():
    praise, complaint = [0.1, 0.9, 0, 0], [0.001, 0, 0.999, 0]
    assert merged(praise, complaint, praise).argmax() == 1


@pytest.mark.parametrize("attention", [False, True])
def test_a_segment_is_read_as_if_it_stood_alone(attention):
    small = {"embedding_dim": 6, "num_kernels": 4, "num_chunks": 2, "aspect_attention": attention}
    model = keras_lfm.build_model(tokenizer=TOKENIZER, segments=True, seed=0, **small)
    whole = keras_lfm.build_model(TOKENIZER.size, seed=0, **small)
    rows = keras.Model(model.input, model.get_layer("head").output)
    expected = whole.predict_on_batch(TOKENIZER(CUTS[1]))
    assert_allclose(run(rows, TOKENIZER(["".join(CUTS[1])]))[1:5], expected, atol=1e-6)
    assert run(model, np.zeros((2, 0), "int32"))[..., 0].tolist() == [[1] * 5] * 2


def test_segments_need_a_tokenizer():
    with pytest.raises(keras_lfm.SettingsError, match="needs tokenizer="):
        keras_lfm.build_model(segments=True)


def test_texts_can_be_cut_without_a_vocabulary():
    text = "Dr. Lee gave 4.5 stars, but I did not.\n\nThe soup? Awful! ..."
    assert split_segments(text) == ["Dr. Lee gave 4.5 stars,", "but I did not.", "The soup? Awful!"]
    assert split_sentences(text) == ["Dr. Lee gave 4.5 stars, but I did not.", "The soup? Awful!"]
