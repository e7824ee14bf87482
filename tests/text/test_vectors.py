import gzip
import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tokenizers
from numpy.testing import assert_allclose

from keras_lfm import DataError
from keras_lfm.text import load_vocabulary, multilingual, sources, word_vectors
from keras_lfm.text.transformer_vectors import read_transformer

TOKENS = ["[PAD]", "[UNK]", "[SEP]", "[", "]", "sep", "good", "cafe", "##s"]


def write_model(folder, tokens=TOKENS, lowercase=True, dtype=np.float32):
    """A BERT-like folder, with padding and truncation switched on as on the hub."""
    folder.mkdir(exist_ok=True)
    ids = {token: index for index, token in enumerate(tokens)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens([token for token in tokens if token in ("[PAD]", "[SEP]")])
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=20)
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(3, 2, (len(tokens), 4)).astype(dtype)
    tensors = {"bert.embeddings.word_embeddings.weight": table}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return table.astype(np.float32)


def tokens_of(vocabulary, text):
    return [vocabulary.tokens[index] for index in vocabulary.tokenizer.encode([text])[0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_folder_gives_centred_and_scaled_vectors(tmp_path, dtype):
    table = write_model(tmp_path / "bert", dtype=dtype)[1:]
    vocabulary = load_vocabulary(str(tmp_path / "bert"), [])
    assert (vocabulary.name, vocabulary.tokens) == ("bert", TOKENS)
    centred = table - table.mean(axis=0)
    assert_allclose(vocabulary.vectors[1:], 0.5 * centred / centred.std(), atol=1e-5)
    assert tokens_of(vocabulary, "Good CAFÉS [SEP]") == ["good", "cafe", "##s", "[", "sep", "]"]


def test_a_word_never_gets_the_id_of_padding(tmp_path):
    table = write_model(tmp_path, ["good", "bad", "[PAD]", "[UNK]"])
    vocabulary = load_vocabulary(str(tmp_path), [])
    assert vocabulary.tokens == ["[PAD]", "good", "bad", "[UNK]"]
    ratios = (vocabulary.vectors[1] - vocabulary.vectors[2]) / (table[0] - table[1])
    assert_allclose(ratios, ratios[0], rtol=1e-4)


def test_a_folder_with_only_vocab_txt(tmp_path):
    write_model(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "vocab.txt").write_text("\n".join(TOKENS) + "\n")
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert tokens_of(load_vocabulary(str(tmp_path), []), "Good good") == ["[UNK]", "good"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", json.dumps({"model": {"type": "Unigram"}}), "tokenizer of .* Unigram"),
        ("tokenizer.json", json.dumps({"model": {"merges": []}}), "tokenizer of .* is BPE"),
        ("tokenizer.json", "{", "damaged"),
        ("tokenizer.json", None, "no WordPiece tokenizer.json"),
        ("model.safetensors", "torn", "damaged"),
        ("model.safetensors", None, "no model.safetensors"),
    ],
)
def test_an_unusable_folder_is_refused(tmp_path, name, content, message):
    write_model(tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=message):
        load_vocabulary(str(tmp_path), [])


GLOVE = "The 1 0\nthe 9 9\ncafé 0 1\ne-mail 5 5\n. . . 7 7\n2 -1 -1\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("fasttext.vec", ("6 2\n" + GLOVE.replace("\n", " \n")).encode()),
        ("windows.txt", (GLOVE + "\n").replace("\n", "\r\n").encode("utf-8-sig")),
        ("glove.txt.gz", gzip.compress(GLOVE.encode())),
    ],
)
def test_text_vectors(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    vocabulary = load_vocabulary(str(tmp_path / name), [])
    assert tokens_of(vocabulary, "THE Café 2 there") == ["the", "café", "2", "[UNK]"]
    expected = np.array([[0, 0], [0, 0], [1, 0], [0, 1], [-1, -1]])
    assert_allclose(vocabulary.vectors, 0.5 * expected / expected[2:].std(), atol=1e-6)


def test_of_rare_words_only_the_users_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "COMMON_WORDS", 1)
    (tmp_path / "v.txt").write_text("a 1 2\nb 3 4\nc 5 7\n")
    assert load_vocabulary(str(tmp_path / "v.txt"), ["C"]).tokens[2:] == ["a", "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 3\n", "Line 2 of v.txt has 1 numbers"),
        (b"a 1 2\nb 0.3 4 5\n", "Line 2 of v.txt has 3 numbers"),
        (b"a 1 2\nb 3 x\n", "Line 2 of v.txt"),
        (b"a 1 2\nb nan 2\n", "finite"),
        (b"only\nwords\n", "Line 1"),
        (b"", "two or more words"),
        (b"\xba\x16\x4f\x2f", "not the .bin"),
    ],
)
def test_damaged_text_vectors_are_refused(tmp_path, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(DataError, match=message):
        load_vocabulary(str(tmp_path / "v.txt"), [])


@pytest.fixture
def small_hub(tmp_path, monkeypatch):
    write_model(tmp_path / "english")
    many = ["[PAD]", "[UNK]", "Año", "ano", "Bueno", "bueno", "хорошо", "好", "##s"]
    write_model(tmp_path / "many", many, lowercase=False)
    folders = {sources.ENGLISH: "english", sources.MULTILINGUAL: "many"}
    monkeypatch.setattr(
        sources,
        "_from_hub",
        lambda name: read_transformer(name, (tmp_path / folders[name]).joinpath),
    )
    monkeypatch.setattr(multilingual, "DIMENSIONS", 3)


@pytest.mark.parametrize(
    ("text", "name", "notice"),
    [
        ("good cafe", sources.ENGLISH, sources.ENGLISH),
        ("bueno año", sources.MULTILINGUAL, sources.MULTILINGUAL),
        ("好好", sources.MULTILINGUAL, sources.MULTILINGUAL),
        ("ጥሩ ምግብ", "none", "learned from the texts"),
    ],
)
def test_auto_picks_what_fits_and_says_so(small_hub, capsys, text, name, notice):
    assert load_vocabulary("auto", [text]).name == name
    assert f"Word vectors: {notice}" in capsys.readouterr().err


def test_multilingual_vectors_are_reduced_to_the_texts_script(small_hub):
    vocabulary = load_vocabulary("auto", ["bueno"])
    assert vocabulary.tokens == ["[PAD]", "[UNK]", "año", "ano", "bueno", "好", "##s"]
    assert vocabulary.vectors.shape == (7, 3)
    assert tokens_of(vocabulary, "AÑOS ano") == ["año", "##s", "ano"]


def test_named_vectors_that_cannot_read_the_texts_get_a_warning(small_hub, capsys):
    assert load_vocabulary(sources.ENGLISH, ["好"]).name == sources.ENGLISH
    assert "cannot read 100%" in capsys.readouterr().err


def test_emoji_get_the_vectors_of_the_words_for_them(tmp_path):
    (tmp_path / "v.txt").write_text("love 1 0\nwonderful 1 1\ndisgusting -1 0\nawful -1 -1\n")
    vocabulary = load_vocabulary(str(tmp_path / "v.txt"), ["love"])
    (ids,) = vocabulary.tokenizer.encode(["love😍🤮"])
    word, adoring, sick = vocabulary.vectors[ids]
    assert word @ adoring > 0 > word @ sick
