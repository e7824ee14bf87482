"""`Tokenizer` and its `WordSplitter` in core TensorFlow ops, which give the same ids.

A batch is one flat run of code points, so nothing is padded to the longest text.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.export import unicode_tables
from keras_lfm.text.spelling import RULES
from keras_lfm.text.tokenizer import CONTINUATION, UNKNOWN_TOKEN, Tokenizer, WordSplitter

_NO_ID = 0  # what the table gives for a miss; it is padding, which no text gives

_NOTHING, _ITSELF = -1, -2
_CODE_POINTS = 0x110000


class GraphTokenizer(tf.Module):
    """Takes a vector of UTF-8 strings to their ids, ragged."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        config = json.loads(tokenizer.to_json())
        ids = config["model"]["vocab"]
        self._splitter = GraphSplitter(tokenizer.splitter)
        self._ids = _hash_table(ids, tf.string)
        self._unknown_id = ids[UNKNOWN_TOKEN]
        self._longest_token = max(map(len, ids))
        self._longest_word = config["model"]["max_input_chars_per_word"]

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        points, rows = self._splitter(_within_limit(texts))
        in_word = tf.not_equal(points, ord(" "))
        letters = _positions(in_word)
        # Every text starts and ends with a space, so each letter has a character before it.
        starts = _positions(~tf.gather(in_word, letters - 1))
        splits = tf.concat([starts, tf.shape(letters)], axis=0)
        words = tf.raw_ops.UnicodeEncode(
            input_values=tf.gather(points, letters), input_splits=splits, output_encoding="UTF-8"
        )
        ids = self._ids_by_letter(words, splits)
        found = _positions(tf.not_equal(ids, _NO_ID))
        id_rows = tf.gather(rows, tf.gather(letters, found))
        row_splits = tf.searchsorted(id_rows, tf.range(tf.size(texts) + 1))
        return tf.RaggedTensor.from_row_splits(tf.gather(ids, found), row_splits, validate=False)

    def _ids_by_letter(self, words: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        """For each letter of `words`, the id of the token that starts there, if one does."""
        starts, ends = splits[:-1], splits[1:]
        fits = ends - starts <= self._longest_word
        whole = tf.where(fits, self._ids.lookup(words), self._unknown_id)
        ids = tf.scatter_nd(starts[:, None], whole, splits[-1:])

        def match_next(ids: tf.Tensor, read: tf.Tensor, active: tf.Tensor) -> tuple[Any, ...]:
            """Match one more token in each active word, of which `read` letters are done."""
            done = tf.gather(read, active)
            cursors = tf.gather(starts, active) + done
            left = tf.gather(ends, active) - cursors
            sizes, matches = self._longest_match(tf.gather(words, active), done, left)
            return (
                tf.tensor_scatter_nd_update(ids, cursors[:, None], matches),
                tf.tensor_scatter_nd_add(read, active[:, None], sizes),
                tf.gather(active, _positions((sizes > 0) & (sizes < left))),
            )

        in_pieces = tf.equal(whole, _NO_ID)
        ids, read, _ = tf.while_loop(
            lambda ids, read, active: tf.size(active) > 0,
            match_next,
            (ids, tf.where(in_pieces, 0, ends - starts), _positions(in_pieces)),
            shape_invariants=(tf.TensorShape([None]),) * 3,
        )
        # A word that cannot be spelled to its end is one unknown token.
        unspelled = read < ends - starts
        unknown = tf.where(unspelled, self._unknown_id, _NO_ID)
        return tf.where(
            tf.gather(unspelled, _owners(splits)),
            tf.scatter_nd(starts[:, None], unknown, splits[-1:]),
            ids,
        )

    def _longest_match(
        self, words: tf.Tensor, offsets: tf.Tensor, left: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The size and the id of the longest token at each word's offset; zeros if none fits."""
        splits, sizes = tf.raw_ops.RaggedRange(
            starts=1, limits=tf.minimum(left, self._longest_token) + 1, deltas=1, Tsplits=tf.int32
        )
        word_of = _owners(splits)
        starts = tf.gather(offsets, word_of)
        pieces = tf.strings.substr(tf.gather(words, word_of), starts, sizes, unit="UTF8_CHAR")
        ids = self._ids.lookup(tf.strings.join([tf.where(starts > 0, CONTINUATION, ""), pieces]))
        longest = tf.math.segment_max(tf.where(tf.equal(ids, _NO_ID), 0, sizes), word_of)
        return longest, tf.gather(ids, splits[:-1] + tf.maximum(longest - 1, 0))


def _within_limit(texts: tf.Tensor) -> tf.Tensor:
    # Stray continuation bytes count as no character, so the bytes are limited too.
    too_long = _positions(
        (tf.strings.length(texts, unit="UTF8_CHAR") > MAX_TEXT_CHARACTERS)
        | (tf.strings.length(texts) > 4 * MAX_TEXT_CHARACTERS)
    )
    message = (
        f"A text has more than {MAX_TEXT_CHARACTERS:,} characters, which is the limit. Split it "
        "into shorter texts. Its index:"
    )
    check = tf.raw_ops.Assert(condition=tf.size(too_long) < 1, data=[message, too_long])
    with tf.control_dependencies([check]):
        return tf.identity(texts)


class Characters(NamedTuple):
    """Each character's code point, and the row of the batch that it belongs to."""

    points: tf.Tensor
    rows: tf.Tensor


class GraphSplitter(tf.Module):
    """Takes UTF-8 strings to the characters of their words, with spaces between the words."""

    def __init__(self, splitter: WordSplitter) -> None:
        super().__init__()
        self._spelling = splitter.spelling
        self._first, self._last = _replacement_tables(replace(splitter, spelling=False))
        ranks = unicode_tables.combining_ranks()
        self._ranks = _RangeTable({ord(mark): [rank] for mark, rank in ranks.items()}, default=0)
        self._composites = None if splitter.strip_accents else _composition_table()

    def __call__(self, texts: tf.Tensor) -> Characters:
        # Invalid bytes become U+FFFD, which BERT's cleaning drops.
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        for rule in RULES if self._spelling else ():
            texts = tf.strings.regex_replace(texts, *rule.with_groups)
        # A space is a starter that composes with nothing, so it keeps the texts apart.
        spaced = tf.strings.join([" ", texts, " "])
        decoded = tf.raw_ops.UnicodeDecode(input=spaced, input_encoding="UTF-8", Tsplits=tf.int32)
        characters = Characters(decoded.char_values, _owners(decoded.row_splits))
        characters = _replace(characters, self._first)
        characters = self._order_marks(characters)
        if self._composites is not None:
            characters = self._compose(characters)
        return _replace(characters, self._last)

    def _order_marks(self, characters: Characters) -> Characters:
        """Unicode's canonical ordering: a stable sort by rank within each run of marks."""
        ranks = self._ranks[characters.points][:, 0]
        marks = _positions(ranks > 0)
        runs = tf.cast(marks - tf.range(tf.size(marks)), tf.int64)  # the starters before each
        keys = runs * 256 + tf.cast(tf.gather(ranks, marks), tf.int64)
        order = tf.math.top_k(-keys, tf.size(keys)).indices  # of equals, the first comes first
        ordered = tf.gather(characters.points, tf.gather(marks, order))
        points = tf.tensor_scatter_nd_update(characters.points, marks[:, None], ordered)
        return Characters(points, characters.rows)

    def _compose(self, characters: Characters) -> Characters:
        """Unicode's canonical composition. No character has over four parts, so rounds are few."""
        any_length = tf.TensorShape([None])
        return tf.while_loop(
            lambda _, changed: changed,
            lambda characters, _: self._compose_once(characters),
            (characters, True),
            shape_invariants=(Characters(any_length, any_length), tf.TensorShape([])),
        )[0]

    def _compose_once(self, characters: Characters) -> tuple[Characters, tf.Tensor]:
        """Each starter takes in the first character that it can. Also says whether any did."""
        assert self._composites is not None
        points = characters.points
        ranks = self._ranks[points][:, 0]
        # For each character but the first, which is a space: the last starter before it.
        is_starter = tf.equal(ranks, 0)
        counts = tf.cumsum(tf.cast(is_starter[:-1], tf.int32))
        starters = tf.gather(_positions(is_starter), counts - 1)
        is_unblocked = is_starter[:-1] | (ranks[:-1] < ranks[1:])
        pairs = tf.cast(tf.gather(points, starters), tf.int64) * _CODE_POINTS
        composites = self._composites.lookup(pairs + tf.cast(points[1:], tf.int64))

        able = _positions(is_unblocked & (composites > 0))
        takers, groups = tf.unique(tf.gather(starters, able))
        taken = tf.math.segment_min(able, groups)
        joined = tf.gather(composites, taken)
        points = tf.tensor_scatter_nd_update(points, takers[:, None], joined)
        points = tf.tensor_scatter_nd_update(
            points, taken[:, None] + 1, tf.fill(tf.shape(taken), _NOTHING)
        )
        kept = _positions(tf.not_equal(points, _NOTHING))
        rows = tf.gather(characters.rows, kept)
        return Characters(tf.gather(points, kept), rows), tf.size(taken) > 0


class _RangeTable:
    """A row of numbers for every code point. Neighbours with equal rows share one entry."""

    def __init__(self, rows: Mapping[int, Sequence[int]], default: int) -> None:
        starts: list[int] = []
        entries: list[Sequence[int]] = []
        for point in sorted({0, *rows, *(point + 1 for point in rows)}):
            row = rows.get(point, [default])
            if not entries or row != entries[-1]:
                starts.append(point)
                entries.append(row)
        width = max(map(len, entries))
        self._starts = np.array(starts, np.int32)
        self._entries = np.array(
            [[*row, *[_NOTHING] * (width - len(row))] for row in entries], np.int32
        )

    def __getitem__(self, points: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._entries, tf.searchsorted(self._starts, points, side="right") - 1)


@cache
def _replacement_tables(splitter: WordSplitter) -> list[_RangeTable]:
    return [_replacement_table(each) for each in unicode_tables.replacements(splitter)]


def _replacement_table(replacements: unicode_tables.Replacements) -> _RangeTable:
    rows = {
        ord(old): [_ITSELF if character == old else ord(character) for character in new]
        for old, new in replacements.items()
    }
    return _RangeTable(rows, default=_ITSELF)


def _replace(characters: Characters, table: _RangeTable) -> Characters:
    entries = table[characters.points]
    entries = tf.where(tf.equal(entries, _ITSELF), characters.points[:, None], entries)
    kept = tf.where(tf.not_equal(entries, _NOTHING))
    return Characters(tf.gather_nd(entries, kept), tf.gather(characters.rows, kept[:, 0]))


def _composition_table() -> tf.lookup.StaticHashTable:
    composites = {
        ord(first) * _CODE_POINTS + ord(second): ord(composite)
        for (first, second), composite in unicode_tables.compositions().items()
    }
    return _hash_table(composites, tf.int64)


def _positions(condition: tf.Tensor) -> tf.Tensor:
    """The indices at which a vector is true."""
    return tf.cast(tf.reshape(tf.where(condition), [-1]), tf.int32)


def _owners(splits: tf.Tensor) -> tf.Tensor:
    """For each element of a ragged tensor, its row."""
    return tf.searchsorted(splits, tf.range(splits[-1]), side="right") - 1


def _hash_table(values: Mapping[Any, int], key_type: tf.DType) -> tf.lookup.StaticHashTable:
    """A table of int32 that gives 0 for any other key."""
    initializer = tf.lookup.KeyValueTensorInitializer(
        [*values], [*values.values()], key_type, tf.int32
    )
    table = tf.lookup.StaticHashTable(initializer, default_value=0)
    # An eager table leaves None in this global list, and a later ONNX export would warn of it.
    pending = tf.compat.v1.get_collection_ref(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS)
    pending[:] = [operation for operation in pending if operation is not None]
    return table
