"""Fit each token's foreignness, by which a classifier knows a text in another language.

    python pretraining/foreignness.py FOLDER

FOLDER holds English texts in .jsonl.gz files, as for make_preset.py. The other languages are those
of languages.toml. A token's score is the log of how much likelier it is in those.
"""

import argparse
import gzip
import json
import random
import re
import string
import tomllib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keras_lfm.text import Tokenizer, read_preset
from keras_lfm.text.languages import TABLE_FILE
from keras_lfm.text.tokenizer import CONTINUATION

Shares = NDArray[np.float64]

# A text is foreign above 40 points. An English word outweighs a foreign one, so that a name or a
# dish in an English sentence does not tip it.
_POINTS_FOR_FOREIGN, _POINTS_FOR_ENGLISH = 4.5, 6
# Typos and jargon are spelled in pieces too, so a piece can say less than a word.
_MOST_FOR_WORD, _MOST_FOR_PIECE = 26, 11
# Only a whole English word says much for English. Any language may have the pieces of one.
_LEAST_FOR_WORD, _LEAST_FOR_PIECE = -30, -8
# A word in another script is spelled letter by letter. Of Chinese, the vocabulary has very little.
_FIRST_LETTER, _LATER_LETTER, _CHINESE_CHARACTER, _FOREIGN_MARK = 30, 3, 42, 15
_FOREIGN_MARKS = "¿¡，。、！？،।"
_MADE_UP_WORDS = 20


def english_shares(tokenizer: Tokenizer, words: Counter[str], informal: list[str]) -> Shares:
    """How often each token occurs in English, with room for rare words, names and typos."""
    rng = random.Random(0)
    misspelled: Counter[str] = Counter()
    for word in rng.choices([*words], np.sqrt([*words.values()]).tolist(), k=200_000):
        misspelled[_misspell(word, rng)] += 1
    # BERT's vocabulary lists the commonest tokens first, and knows subjects that the texts lack.
    by_rank = 1 / np.arange(1000, 1000 + tokenizer.size)
    return (
        0.7 * _shares(tokenizer, words)
        + 0.05 * _shares(tokenizer, Counter(informal))
        + 0.1 * _shares(tokenizer, dict.fromkeys(words, 1))
        + 0.05 * _shares(tokenizer, misspelled)
        + 0.1 * by_rank / by_rank.sum()
    )


def foreign_shares(tokenizer: Tokenizer, languages: Sequence[list[str]]) -> Shares:
    """How often each token occurs in the languages' words, and in made-up words like them."""
    rng = random.Random(0)
    written = Counter(word for words in languages for word in words)
    made_up = Counter(word for words in languages for word in _words_like(words, rng))
    return 0.6 * _shares(tokenizer, written) + 0.4 * _shares(tokenizer, made_up)


def points(token: str, english: float, foreign: float, whole: float) -> int:
    """Score a token by its shares of both kinds of text, and its share of English as a word."""
    letters = [letter for letter in token if letter.isalpha()]
    is_piece = token.startswith(CONTINUATION)
    if token in _FOREIGN_MARKS:
        return _FOREIGN_MARK
    if not letters or token.startswith("["):
        return 0
    if not any("LATIN" in unicodedata.name(letter) for letter in letters):
        is_chinese = "CJK" in unicodedata.name(letters[0])
        return _CHINESE_CHARACTER if is_chinese else _LATER_LETTER if is_piece else _FIRST_LETTER
    # Any language borrows English words, and has words that the few texts lack.
    ratio = np.log((foreign + 0.005 * english + 3e-6) / (english + 3e-6))
    least = _LEAST_FOR_WORD if whole > 0.25 * english else _LEAST_FOR_PIECE
    scale = _POINTS_FOR_FOREIGN if ratio > 0 else _POINTS_FOR_ENGLISH
    return int(
        np.clip(round(scale * ratio), least, _MOST_FOR_PIECE if is_piece else _MOST_FOR_WORD)
    )


def _shares(tokenizer: Tokenizer, words: Mapping[str, int]) -> Shares:
    sequences = tokenizer.encode([*words])
    weights = np.repeat([*words.values()], [len(ids) for ids in sequences])
    counts = np.bincount(np.concatenate(sequences), weights, tokenizer.size)
    return np.asarray(counts / weights.sum())


def _misspell(word: str, rng: random.Random) -> str:
    at = rng.randrange(len(word))
    slips = ["", word[at] * 2, word[at] * 4, rng.choice(string.ascii_lowercase)]
    return word[:at] + rng.choice(slips) + word[at + 1 :]


def _words_like(words: Sequence[str], rng: random.Random) -> Iterator[str]:
    """Draw each letter from those that follow the last one or two in `words`."""
    followers = defaultdict(list)
    for word in dict.fromkeys(words):
        padded = f"  {word} "
        for at in range(2, len(padded)):
            followers[padded[at - 2 : at]].append(padded[at])
            followers[padded[at - 1]].append(padded[at])
    for _ in range(_MADE_UP_WORDS * len(words)):
        word = " "
        while (letter := rng.choice(followers.get(word[-2:]) or followers[word[-1]])) != " ":
            word += letter
        yield word.strip()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    words: Counter[str] = Counter()
    for path in sorted(parser.parse_args().folder.glob("*.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            words.update(_words(" ".join(json.loads(line)["text"] for line in file)))
    written = tomllib.loads(Path(__file__).with_name("languages.toml").read_text("utf-8"))

    tokenizer = read_preset("english").vocabulary.tokenizer
    english = english_shares(tokenizer, words, _words(written["english"]))
    foreign = foreign_shares(tokenizer, [_words(text) for text in written["other"].values()])
    by_score = defaultdict(list)
    total = words.total()
    for token, in_english, in_others in zip(tokenizer.tokens, english, foreign, strict=True):
        if score := points(token, in_english, in_others, words[token] / total):
            by_score[score].append(token)
    table = {score: " ".join(by_score[score]) for score in sorted(by_score)}
    TABLE_FILE.write_text(json.dumps(table, indent=0, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
