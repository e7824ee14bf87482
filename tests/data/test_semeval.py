import codecs
import contextlib
import logging
import os
import re
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_lfm.common.classes import CLASSES, NIL, UNKNOWN
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.common.messages import logger
from keras_lfm.data import catalogue
from keras_lfm.data.semeval import MAX_DEPTH, read_semeval, read_semeval_texts
from keras_lfm.errors import DataError, Error
from keras_lfm.files.source import Source

seeded = settings(derandomize=True, deadline=None, database=None)

SENTENCES = """<?xml version="1.0" encoding="UTF-8"?>
<sentences>
  <sentence id="a">
    <text>Crème brûlée &amp; coffee were superb.</text>
    <aspectTerms><aspectTerm term="coffee" polarity="negative"/></aspectTerms>
    <aspectCategories><aspectCategory category="food" polarity="positive"/></aspectCategories>
  </sentence>
  <sentence id="b"><text>We came by tram.</text></sentence>
  <sentence id="c">
    <text>Kind but slow staff, and steep bills.</text>
    <aspectCategories>
      <aspectCategory category="service" polarity="conflict"/>
      <aspectCategory category="price" polarity="negative"/>
    </aspectCategories>
  </sentence>
</sentences>
"""
SENTENCES_READ = [
    ("Crème brûlée & coffee were superb.", {"food": "positive"}),
    ("We came by tram.", {}),
    ("Kind but slow staff, and steep bills.", {"price": "negative", "service": "?"}),
]
FOOD = '<Opinion category="food" polarity="positive"/>'


@pytest.fixture
def notices(caplog, monkeypatch):
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, logger.name)
    return caplog


def xml(document):
    content = document if isinstance(document, bytes) else document.encode()
    return Source.of_bytes("reviews.xml", content)


def read(document):
    examples = read_semeval(xml(document))
    words = dict(enumerate(CLASSES)) | {UNKNOWN: "?"}
    return [
        (text, {a: words[n] for a, n in zip(examples.aspects, row, strict=True) if n != NIL})
        for text, row in zip(examples.texts, examples.labels.tolist(), strict=True)
    ]


def sentences(*bodies):
    inner = "".join(f'<sentence id="s{i}">{body}</sentence>' for i, body in enumerate(bodies, 1))
    return f"<sentences>{inner}</sentences>"


def opinion(category, polarity):
    return f"<Opinion category={quoteattr(category)} polarity={quoteattr(polarity)}/>"


def test_reads_categories_and_ignores_terms():
    assert read(SENTENCES) == SENTENCES_READ


def test_other_aspects_are_nil():
    assert read_semeval(xml(SENTENCES)).unlisted == NIL


def test_a_repeated_pair_counts_once_and_two_polarities_are_unknown():
    twice = opinion("FOOD#QUALITY", "neutral") * 2
    both = opinion("FOOD#QUALITY", "positive") + opinion("FOOD#QUALITY", "negative")
    assert read(sentences(f"<text>Soup.</text>{twice}", f"<text>Soup.</text>{both}")) == [
        ("Soup.", {"FOOD#QUALITY": "neutral"}),
        ("Soup.", {"FOOD#QUALITY": "?"}),
    ]


def test_no_polarity_is_unknown_with_a_notice(notices):
    assert read(sentences('<text>Soup.</text><Opinion category="food"/>')) == [
        ("Soup.", {"food": "?"})
    ]
    assert "no polarity" in notices.text


def test_out_of_scope_is_left_out_of_examples_only(notices):
    document = f"""<Reviews><Review rid="1"><sentences>
        <sentence OutOfScope="TRUE"><text>Next door is better.</text></sentence>
        <sentence OutOfScope="NULL"><text>Fine soup.</text><Opinions>{FOOD}</Opinions></sentence>
        <sentence><text/></sentence>
    </sentences></Review></Reviews>"""
    assert read(document) == [("Fine soup.", {"food": "positive"}), ("", {})]
    assert "left out 1 of 3" in notices.text
    assert read_semeval_texts(xml(document)) == ["Next door is better.", "Fine soup.", ""]


def test_reviews_are_joined_where_whole_reviews_are_labelled():
    first = sentences("<text>Fine soup.</text>", "<text>Fresh bread.</text>")
    second = sentences("<text>Shut on Mondays.</text>")
    document = (
        f"<Reviews><Review>{first}<Opinions>{FOOD}</Opinions></Review>"
        f"<Review>{second}</Review></Reviews>"
    )
    expected = [("Fine soup. Fresh bread.", {"food": "positive"}), ("Shut on Mondays.", {})]
    assert read(document) == expected
    assert read_semeval_texts(xml(document)) == [text for text, _ in expected]


def test_markup_inside_a_text_loses_no_words():
    body = f"<text>A <b>very</b> good<!-- note --> <![CDATA[<soup>]]></text>{FOOD}"
    assert read(sentences(body))[0][0] == "A very good <soup>"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(SENTENCES.encode("utf-8-sig"), id="utf-8 mark"),
        pytest.param(SENTENCES.encode("utf-16"), id="utf-16, declared as utf-8"),
        pytest.param(codecs.BOM_UTF16_BE + SENTENCES.encode("utf-16-be"), id="utf-16 big-endian"),
        pytest.param(SENTENCES.encode("utf-16-le"), id="utf-16 without a mark"),
        pytest.param(SENTENCES.encode("utf-32"), id="utf-32"),
        pytest.param(SENTENCES.replace("UTF-8", "windows-1252").encode("cp1252"), id="code page"),
        pytest.param(SENTENCES.replace("UTF-8", "GB18030").encode("gb18030"), id="multi-byte"),
        pytest.param(SENTENCES.replace("UTF-8", "latin-1").encode(), id="utf-8, declared as other"),
        pytest.param(SENTENCES.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(f"\n  {SENTENCES}\n\n".encode(), id="blank lines around"),
        pytest.param(SENTENCES.replace("<text>", "<text>\n  ").encode(), id="indented texts"),
        pytest.param(SENTENCES.replace('"positive"', '" Positive "').encode(), id="padded label"),
        pytest.param(SENTENCES.replace('"food"', '" food "').encode(), id="padded category"),
        pytest.param(re.sub("sentence|polarity", lambda m: m[0].upper(), SENTENCES), id="case"),
        pytest.param(SENTENCES.replace("<sentences>", '<sentences xmlns="urn:a">'), id="namespace"),
    ],
)
def test_other_ways_of_saving_give_the_same_result(content):
    assert read(content) == SENTENCES_READ


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"<text>Soup.</text>{opinion('food', 'postive')}", "polarity 'postive'"),
        (f"<text>Soup.</text>{opinion(' ', 'positive')}", "no category"),
        ('<text>Soup.</text><Opinion polarity="positive"/>', "no category"),
        (FOOD, "exactly one <text>"),
        ("<text>Soup.</text><text>Bread.</text>", "exactly one <text>"),
        ("<text>Soup.</text><sentence><text>Bread.</text></sentence>", "holds another"),
        (f"<text>{'a' * (MAX_TEXT_CHARACTERS + 1)}</text>", "limit is 200,000"),
        ("<text>Fish & chips</text>", "line 1, column"),
        ("<text>Soup.&nbsp;</text>", "undefined entity"),
        ("<a>" * 100_000, f"more than {MAX_DEPTH} deep"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_names_the_file_and_the_sentence(body, message):
    with pytest.raises(DataError, match=message) as caught:
        read(sentences(f"<text>Fine.</text>{FOOD}", body))
    assert "reviews.xml" in str(caught.value)
    assert "sentence 2 (id 's2')" in str(caught.value)


def test_a_text_at_the_limit_is_read_whole():
    text = "a" * MAX_TEXT_CHARACTERS
    assert read(sentences(f"<text>{text}</text>{FOOD}"))[0][0] == text


def test_one_run_lists_the_first_faults_and_counts_the_rest():
    with pytest.raises(DataError, match=r"(?s)sentence 1 .*sentence 20 .*and 5 more"):
        read(sentences(*[f"<text>Soup.</text>{opinion('food', 'yum')}"] * 25))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged before its first sentence"),
        (SENTENCES[:-30], "damaged in or after sentence 3"),
        ("<html><body>Sign in</body></html>", "no <sentence>"),
        (f"<all>{sentences('<text>Soup.</text>')}{FOOD}</all>", "outside any <sentence>"),
        (sentences('<text>Soup.</text><aspectTerm term="Soup"/>'), "no aspect categories"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unusable_files_are_refused(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize("declared", ["UTF-8", "unheard-of"])
def test_a_wrong_declaration_is_overruled_by_the_flag(declared):
    source = xml(SENTENCES.replace("UTF-8", declared).encode("cp1252"))
    with pytest.raises(Error, match="--encoding"):
        read_semeval(source)
    assert read_semeval(source, "cp1252").texts[0] == SENTENCES_READ[0][0]


def test_texts_are_read_whatever_the_labels():
    document = sentences("<text>Soup.</text>", f"<text>Soup.</text>{opinion('food', 'yum')}")
    assert read_semeval_texts(xml(document)) == ["Soup.", "Soup."]


@pytest.mark.parametrize("reader", [read_semeval, read_semeval_texts])
@pytest.mark.parametrize("definition", ['"soup"', 'SYSTEM "{uri}"'])
def test_entities_are_never_expanded(reader, definition, tmp_path):
    (tmp_path / "dish.txt").write_text("soup")
    entity = definition.format(uri=(tmp_path / "dish.txt").as_uri())
    document = f"<!DOCTYPE s [<!ENTITY dish {entity}>]>" + sentences(f"<text>&dish;</text>{FOOD}")
    with pytest.raises(DataError, match="entities are never expanded"):
        reader(xml(document))


@seeded
@given(
    st.lists(
        st.tuples(
            st.text(st.characters(exclude_categories=["C"])).map(str.strip),
            st.dictionaries(
                st.sampled_from(["FOOD#QUALITY", "a/b", "R&D", "服务"]),
                st.sampled_from(CLASSES[1:]),
                min_size=1,
            ),
        ),
        min_size=1,
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_written_records_are_read_back(records, encoding):
    bodies = [
        f"<text>{escape(text)}</text>" + "".join(opinion(*pair) for pair in pairs.items())
        for text, pairs in records
    ]
    assert read(sentences(*bodies).encode(encoding)) == records


@seeded
@given(st.integers(0, len(SENTENCES)), st.integers(0, 40), st.binary(max_size=8))
def test_damage_raises_nothing_but_a_data_error(start, length, noise):
    content = SENTENCES.encode()
    with contextlib.suppress(DataError):
        assert 1 <= len(read(content[:start] + noise + content[start + length :])) <= 3


def count_with_patterns(document):
    """Each kept record's known pairs and unknown aspects, found without an XML parser."""
    by_review = re.search(r"</sentences>\s*<Opinions", document)
    tag = "Review" if by_review else "sentence"
    for attributes, body in re.findall(rf"(?s)<{tag}\b([^>]*)>(.*?)</{tag}>", document):
        if 'OutOfScope="TRUE"' not in attributes:
            found = {}
            for category, polarity in re.findall(r'category="(.*?)" polarity="(.*?)"', body):
                agrees = found.get(category, polarity) == polarity != "conflict"
                found[category] = polarity if agrees else "?"
            yield found


@pytest.mark.skipif(not os.environ.get("KERAS_LFM_DATA"), reason="needs $KERAS_LFM_DATA")
@pytest.mark.parametrize("name", sorted(set(catalogue.names()) - {"sample", "cebab"}))
def test_every_label_of_the_benchmarks(name):
    paths = list(Path(os.environ["KERAS_LFM_DATA"], "benchmarks", name).glob("*.xml*"))
    assert len(paths) == len(catalogue.datasets()[name].splits)
    for path in paths:
        document = path.read_text(encoding="utf-8")
        assert [pairs for _, pairs in read(path.read_bytes())] == list(
            count_with_patterns(document)
        )
        unit = "<Review " if name.endswith("-reviews") else "</sentence>"
        assert len(read_semeval_texts(xml(path.read_bytes()))) == document.count(unit)
