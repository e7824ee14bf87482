"""The table of spelling. tests/scoring and tests/export hold its other engines to the library."""

import hashlib
import json
import textwrap
from pathlib import Path

import pytest

from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.text import Tokenizer
from keras_lfm.text.spelling import RULES, respell
from keras_lfm.text.tokenizer import WordSplitter

SPELLING, LITERAL = WordSplitter(), WordSplitter(spelling=False)
REVIEW = (
    "We waited for 40 minutes although we had booked, and when the pasta came it was not very "
    "good at all. Our waiter told us that the kitchen in New York is better, which I can believe."
)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("wasn&#39;t, isn&amp;#x27;t, don’t, can`t, won\\'t", "wasn't, isn't, don't, can't, won't"),
        ("Fish &amp; chips&nbsp;were &quot;fresh&quot;&hellip;", 'Fish & chips were "fresh"...'),
        ("“Fresh” – didnâ€™t last…", '"Fresh" - didn\'t last...'),
        ("Cr&egrave;me br&ucirc;l&#233;e &lt;3", "Crème brûlée <3"),
        ('The <b>soup</b> was <span class="x">cold</span>.', "The soup was cold."),
        ("Cold soup<br /><br />Kind staff<BR>Low price", "Cold soup\nKind staff\nLow price"),
        ("<ul><li>cold soup</li><li>kind staff", "||cold soup||kind staff"),
        ("Cold soup&lt;br&gt;Kind staff<style>p {color: red}</style>", "Cold soup\nKind staff"),
        ("Rude staff https://example.org/great-pizza.jpg?a=1&b=2", "Rude staff"),
        ("See www.example.org/nice. Or bit.ly/Good1, rude staff", "See . Or , rude staff"),
        ("Cold soup\\nKind staff\\r\\nLow price", "Cold soup\nKind staff\nLow price"),
        ("Great, friendly\nstaff.", "Great, friendly staff."),
        ("The soup was not\r\ngood", "The soup was not good"),
        ("Rude staff \n  and cold soup", "Rude staff and cold soup"),
        *((textwrap.fill(REVIEW, width), REVIEW) for width in (30, 40, 60, 72)),
    ],
)
def test_a_spelling_reads_as_the_plain_text(written, plain):
    assert SPELLING(written) == LITERAL(plain)


@pytest.mark.parametrize(
    "text",
    [
        "I <3 it, </3 the price, a < b, x<b and c>d, <sigh> >_< :-> <--- under <5 or >10",
        "B&B; R&D, fish&chips; AT&T",
        "awww.so good, food/service, 5/5, w/o Amazon.com, good.but/or",
        "great food\nslow service",
        "Easy check in\nClean room",
        "The soup was as good as it could ever be\nSlow service",
        "food: as good as it could ever be\nservice: slow",
        "what I liked most about it was\n- the soup,\n- the staff\n1. the price\n2) the view",
    ],
)
def test_what_only_looks_like_a_spelling_is_left_alone(text):
    assert SPELLING(text) == LITERAL(text)


def test_a_blank_line_always_ends_a_segment():
    assert SPELLING("it was the\n \nand then") == ["it", "was", "the", "|", "and", "then"]


@pytest.mark.parametrize("part", [" ", "\\", "a.", "<a b=", "<style>", "&amp;", "http://.", "a"])
def test_no_text_takes_quadratic_time(part):
    # It would not end.
    text = part * (MAX_TEXT_CHARACTERS // len(part)) + "&a <a ww \t\\ x\n"
    assert SPELLING.normalize(text) == LITERAL.normalize(respell(text))


def test_a_stored_tokenizer_has_the_table_only_if_it_was_made_with_it():
    stored = Path(__file__).parents[1] / "storage/formats/2/classifier/tokenizer.json"
    assert Tokenizer.from_json(stored.read_text("utf-8")).splitter == LITERAL
    new = Tokenizer.from_tokens(["[PAD]", "[UNK]"], SPELLING)
    assert Tokenizer.from_json(new.to_json()).splitter == SPELLING


def test_the_table_that_classifiers_have_stored_is_unchanged():
    table = json.dumps([(rule.looking_around, rule.new) for rule in RULES])
    assert hashlib.sha256(table.encode()).hexdigest()[:16] == "f6b02c0bb629397f"
