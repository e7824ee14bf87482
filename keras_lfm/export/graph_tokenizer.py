"""`Tokenizer` in core TensorFlow ops, which gives the same ids."""

import json
from typing import Any

import tensorflow as tf

from keras_lfm.export.graph_ops import hash_table, owners, positions
from keras_lfm.export.graph_splitter import GraphSplitter
from keras_lfm.limits import MAX_TEXT_CHARACTERS
from keras_lfm.text.tokenizer import CONTINUATION, UNKNOWN_TOKEN, Tokenizer

_NO_ID = 0  # what the table gives for a miss; it is padding, which no text gives


class GraphTokenizer(tf.Module):
    """Takes a vector of UTF-8 strings to their ids, ragged."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        config = json.loads(tokenizer.to_json())
        ids = config["model"]["vocab"]
        self._splitter = GraphSplitter(tokenizer.splitter)
        self._ids = hash_table(ids, tf.string)
        self._unknown_id = ids[UNKNOWN_TOKEN]
        self._longest_token = max(map(len, ids))
        self._longest_word = config["model"]["max_input_chars_per_word"]

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        points, rows = self._splitter(_within_limit(texts))
        in_word = tf.not_equal(points, ord(" "))
        letters = positions(in_word)
        # Every text starts and ends with a space, so each letter has a character before it.
        starts = positions(~tf.gather(in_word, letters - 1))
        splits = tf.concat([starts, tf.shape(letters)], axis=0)
        words = tf.raw_ops.UnicodeEncode(
            input_values=tf.gather(points, letters), input_splits=splits, output_encoding="UTF-8"
        )
        ids = self._ids_by_letter(words, splits)
        found = positions(tf.not_equal(ids, _NO_ID))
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
                tf.gather(active, positions((sizes > 0) & (sizes < left))),
            )

        in_pieces = tf.equal(whole, _NO_ID)
        ids, read, _ = tf.while_loop(
            lambda ids, read, active: tf.size(active) > 0,
            match_next,
            (ids, tf.where(in_pieces, 0, ends - starts), positions(in_pieces)),
            shape_invariants=(tf.TensorShape([None]),) * 3,
        )
        # A word that cannot be spelled to its end is one unknown token.
        unspelled = read < ends - starts
        unknown = tf.where(unspelled, self._unknown_id, _NO_ID)
        return tf.where(
            tf.gather(unspelled, owners(splits)),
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
        word_of = owners(splits)
        starts = tf.gather(offsets, word_of)
        pieces = tf.strings.substr(tf.gather(words, word_of), starts, sizes, unit="UTF8_CHAR")
        ids = self._ids.lookup(tf.strings.join([tf.where(starts > 0, CONTINUATION, ""), pieces]))
        longest = tf.math.segment_max(tf.where(tf.equal(ids, _NO_ID), 0, sizes), word_of)
        return longest, tf.gather(ids, splits[:-1] + tf.maximum(longest - 1, 0))


def _within_limit(texts: tf.Tensor) -> tf.Tensor:
    # Stray continuation bytes count as no character, so the bytes are limited too.
    too_long = positions(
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
