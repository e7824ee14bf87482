"""`WordSplitter` in core TensorFlow ops.

A batch is one flat run of code points, so nothing is padded to the longest text.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_lfm.export import unicode_tables
from keras_lfm.export.graph_ops import hash_table, owners, positions
from keras_lfm.text.tokenizer import WordSplitter

_NOTHING, _ITSELF = -1, -2
_CODE_POINTS = 0x110000


class Characters(NamedTuple):
    """Each character's code point, and the row of the batch that it belongs to."""

    points: tf.Tensor
    rows: tf.Tensor


class GraphSplitter(tf.Module):
    """Takes UTF-8 strings to the characters of their words, with spaces between the words."""

    def __init__(self, splitter: WordSplitter) -> None:
        super().__init__()
        self._first, self._last = map(_replacement_table, unicode_tables.replacements(splitter))
        ranks = unicode_tables.combining_ranks()
        self._ranks = _RangeTable({ord(mark): [rank] for mark, rank in ranks.items()}, default=0)
        self._composites = None if splitter.strip_accents else _composition_table()

    def __call__(self, texts: tf.Tensor) -> Characters:
        # A space is a starter that composes with nothing, so it keeps the texts apart. Invalid
        # bytes become U+FFFD, which BERT's cleaning drops.
        spaced = tf.strings.join([" ", texts, " "])
        decoded = tf.raw_ops.UnicodeDecode(input=spaced, input_encoding="UTF-8", Tsplits=tf.int32)
        characters = Characters(decoded.char_values, owners(decoded.row_splits))
        characters = _replace(characters, self._first)
        characters = self._order_marks(characters)
        if self._composites is not None:
            characters = self._compose(characters)
        return _replace(characters, self._last)

    def _order_marks(self, characters: Characters) -> Characters:
        """Unicode's canonical ordering: a stable sort by rank within each run of marks."""
        ranks = self._ranks[characters.points][:, 0]
        marks = positions(ranks > 0)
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
        starters = tf.gather(positions(is_starter), counts - 1)
        is_unblocked = is_starter[:-1] | (ranks[:-1] < ranks[1:])
        pairs = tf.cast(tf.gather(points, starters), tf.int64) * _CODE_POINTS
        composites = self._composites.lookup(pairs + tf.cast(points[1:], tf.int64))

        able = positions(is_unblocked & (composites > 0))
        takers, groups = tf.unique(tf.gather(starters, able))
        taken = tf.math.segment_min(able, groups)
        joined = tf.gather(composites, taken)
        points = tf.tensor_scatter_nd_update(points, takers[:, None], joined)
        points = tf.tensor_scatter_nd_update(
            points, taken[:, None] + 1, tf.fill(tf.shape(taken), _NOTHING)
        )
        kept = positions(tf.not_equal(points, _NOTHING))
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
    return hash_table(composites, tf.int64)
