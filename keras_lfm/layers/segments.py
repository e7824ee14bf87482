from typing import Any

import keras
from keras import ops

from keras_lfm.common.checks import check_integer
from keras_lfm.layers.common import Shape, Tensor, known_sizes, shifted
from keras_lfm.text.segments import LONGEST_SEGMENT, MOST_FOREIGNNESS, Role


@keras.saving.register_keras_serializable(package="keras_lfm")
class Segments(keras.Layer):
    """Numbers the sentences and contrasting clauses of a batch of texts.

    Give its result as `segments=` to `NGramConv` and `AspectHead`, which then have a row for each
    segment, and to `SegmentMerge`, which gives a row for each text again. A segment starts:

    - at the first word after an end mark or a line break, or after the comma of "Although X, Y";
    - at a word such as "but", unless it closes its sentence;
    - where "the", "we" or the like, or "and" and one of those, follow three words and a comma;
    - but never right after another such place;
    - and after every 64 tokens without any of these.

    Its weight `roles` holds each token's role. Set it from `keras_lfm.text.token_roles`. With
    `clauses=False` there, only the first rule's end marks and line breaks, and the last rule, cut.

    Args:
        vocabulary_size: One more than the largest id.
        languages: Add a second weight, `foreignness`, with a score for each token. A text or a
            segment whose scores add up to more than 40 is in another language, and is not read.

    Shapes:
        Ids of (batch, length) to integers of the same shape, which count up from 1 through the
        whole batch. They are 0 at padding, and throughout what is not read.

    Example:
        >>> import numpy as np
        >>> layer = Segments(4)
        >>> layer.set_weights([np.array([Role.PADDING, Role.WORD, Role.END, Role.CONTRAST])])
        >>> ops.convert_to_numpy(layer(np.array([[1, 1, 3, 1, 0], [1, 2, 1, 1, 2]]))).tolist()
        [[1, 1, 2, 2, 0], [3, 3, 4, 4, 4]]
    """

    def __init__(self, vocabulary_size: int, *, languages: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_integer("vocabulary_size", vocabulary_size)
        self.vocabulary_size = int(vocabulary_size)
        # XLA needs fixed shapes, and only on JAX is the number of rows padded to one.
        self.supports_jit = keras.config.backend() == "jax"
        self.roles = self._add_table("roles", Role.WORD)
        self.foreignness = self._add_table("foreignness", 0) if languages else None

    def build(self, input_shape: Shape) -> None:
        known_sizes(self, input_shape, ("batch", "length"))

    def call(self, inputs: Tensor) -> Tensor:
        # One more position gives even a batch of length 0 a first one.
        ids = ops.pad(ops.cast(inputs, "int32"), [[0, 0], [0, 1]])
        roles = _look_up(self.roles, ids)
        position = ops.cumsum(ops.ones_like(roles), axis=1)
        is_first = _is(position, 1)
        is_readable = ops.cast(roles >= int(Role.PIECE), "int32")

        is_wanted = _wanted_starts(roles, is_first) & (ops.cumsum(is_readable, axis=1) > 1)
        starts = is_first | (is_wanted & ~shifted(is_wanted, -1))
        starts = _is(ops.mod(position - _latest(position, starts), LONGEST_SEGMENT), 0)

        is_read = (roles > int(Role.BREAK)) & (ops.max(is_readable, axis=1, keepdims=True) > 0)
        if self.foreignness is not None:
            scores = _look_up(self.foreignness, ids)
            is_read &= _sums(scores, starts) <= MOST_FOREIGNNESS
            is_read &= ops.sum(scores, axis=1, keepdims=True) <= MOST_FOREIGNNESS
        return ops.where(is_read, _count_through_batch(starts), 0)[:, :-1]

    def compute_output_spec(self, inputs: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor(inputs.shape, dtype="int32")

    def get_config(self) -> dict[str, Any]:
        own = {"vocabulary_size": self.vocabulary_size, "languages": self.foreignness is not None}
        return {**super().get_config(), **own}

    def _add_table(self, name: str, start: int) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=(self.vocabulary_size,),
            initializer=keras.initializers.Constant(int(start)),
            dtype="int",
            trainable=False,
        )


def _look_up(table: Tensor, ids: Tensor) -> Tensor:
    """Each id's entry, and 0 for padding."""
    return ops.cast(ops.take(table, ids, axis=0), "int32") * ops.minimum(ids, 1)


def _wanted_starts(roles: Tensor, is_first: Tensor) -> Tensor:
    before, after = shifted(roles, -1), shifted(roles, 1)
    is_word, is_comma = roles >= int(Role.WORD), _is(roles, Role.COMMA)
    in_number = _is(before, Role.NUMBER) & _is(after, Role.NUMBER)
    is_stop = _is(roles, Role.STOP) & ~in_number & ~_is(before, Role.ABBREVIATION)
    is_end = is_stop | _is(roles, Role.END) | _is(roles, Role.BREAK)

    is_contrast = (roles >= int(Role.CONTRAST)) | (
        _is(roles, Role.CONTRAST_AFTER_COMMA) & _is(before, Role.COMMA)
    )
    is_contrast &= (after >= int(Role.WORD)) | _is(after, Role.COMMA) | _is(after, Role.MARK)
    opener = _latest(roles, is_first | is_end | is_comma | is_contrast)
    is_end |= is_comma & _is(shifted(opener, -1), Role.CONCESSION)

    has_ended = _latest(ops.cast(is_end, "int32"), is_first | is_end | is_word) > 0
    is_subject = _is(roles, Role.SUBJECT) | (_is(roles, Role.AND) & _is(after, Role.SUBJECT))
    is_clause = is_subject & _is(before, Role.COMMA)
    for offset in (-2, -3, -4):
        is_clause &= shifted(roles, offset) >= int(Role.MARK)
    return is_contrast | is_clause | (is_word & shifted(has_ended, -1))


def _is(values: Tensor, value: int) -> Tensor:
    return ops.equal(values, int(value))


def _count_through_batch(marks: Tensor) -> Tensor:
    counts = ops.cumsum(ops.reshape(ops.cast(marks, "int32"), (-1,)))
    return ops.reshape(counts, ops.shape(marks))


def _latest(values: Tensor, marks: Tensor) -> Tensor:
    """At each position, the value at the last mark so far. Each text must start with a mark."""
    return _sums(ops.where(marks, values, 0), marks)


def _sums(values: Tensor, marks: Tensor) -> Tensor:
    """At each position, the sum of the values from the last mark so far up to the next."""
    runs = _count_through_batch(marks)
    batch, length = ops.shape(values)
    flat_values, flat_runs = ops.reshape(values, (-1,)), ops.reshape(runs, (-1,))
    by_run = ops.segment_sum(flat_values, flat_runs, batch * length + 1)
    return ops.take(by_run, runs, axis=0)
