import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_lfm.text.tokenizer import PADDING, UNKNOWN_TOKEN, Tokenizer, WordSplitter

TOKENS = [PADDING, UNKNOWN_TOKEN, "caf", "##e", "##é", "end", "a", "##a"]
TOKENIZERS = [
    Tokenizer.from_tokens(TOKENS, WordSplitter(strip_accents=strip)) for strip in (False, True)
]
AWKWARD = "aE '.\r\n\0\u0301\u0323\u0344\u200d\ufe0f\ufffd\ud83d\u1112\u1161\u11abéİßǅ好😀\uf900"

pytestmark = pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=["accents", "no accents"])


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["😀", "CAFE\u0301", "cafe\u0323\u0301", "end"],
        ["👨\u200d👩\u200d👧", "❤\ufe0f", "İ", "好", "end"],
        ["wasn't", "l’eau", "'", "ca\ud83dfe", "end"],
        ["wasn&#39;t", "&quot;", "caf&eacute;", "&Eacute;nd", "&amp;amp;", "isn\\'t", "…"],
        ["\u1112\u1161\u11ab", "end"],
    ],
    ids=ascii,
)
def test_spans_hold_whole_words(tokenizer, words):
    text = " \ud83d " + " ".join(words)
    (located,) = tokenizer.locate([text])
    assert [text[start:end] for start, end in located.spans] == words


def test_tags_and_links_shift_nothing(tokenizer):
    text = '<a href="x">a</a> https://example.org/a <b>end</b>'
    assert tokenizer.locate([text])[0].spans.tolist() == [[12, 13], [43, 46]]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text(st.sampled_from(AWKWARD), max_size=12))
def test_nothing_shifts_what_follows(tokenizer, start):
    text = f"{start} end"
    (located,) = tokenizer.locate([text])
    assert located.ids.tolist() == tokenizer.encode([text])[0].tolist()
    assert located.spans[-1].tolist() == [len(text) - 3, len(text)]
    assert (np.diff(located.spans.ravel()) >= 0).all()
