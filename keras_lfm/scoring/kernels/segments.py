"""`Segments` and `SegmentMerge`: cutting texts before the network, and joining answers after it.

In between, each segment is scored as if it were a text.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_lfm.common.classes import NIL, POSITIVE
from keras_lfm.scoring.kernels.compiler import Kernel
from keras_lfm.text.padding import Ids, Offsets
from keras_lfm.text.segments import LONGEST_SEGMENT, MOST_FOREIGNNESS, Role


class Cut(NamedTuple):
    """Texts that are cut into segments. Every token keeps its place.

    Attributes:
        ids: The ids, in which line breaks have become padding.
        offsets: (segments + 1,), where each segment starts in them.
        firsts: (texts + 1,), each text's first segment.
        is_read: (segments,), false for one without tokens, in another language, or in a text
            with nothing to read.
        is_foreign: (texts,), true for one in another language.
    """

    ids: Ids
    offsets: Offsets
    firsts: Offsets
    is_read: NDArray[np.bool_]
    is_foreign: NDArray[np.bool_]

    def merge(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        """Combine the segments' probabilities into the texts'."""
        merged = np.zeros((len(self.firsts) - 1, *probabilities.shape[1:]), np.float32)
        _merge(probabilities, self.firsts, self.is_read, merged)
        return merged


class Segmenter:
    """Cuts texts by their tokens' roles. With `whole_texts`, each text is one segment."""

    def __init__(
        self,
        roles: NDArray[np.int32],
        foreignness: NDArray[np.int32] | None = None,
        *,
        whole_texts: bool,
    ) -> None:
        self.whole_texts, self.knows_languages = whole_texts, foreignness is not None
        self._foreignness = np.zeros(len(roles), np.int16)
        if foreignness is not None:
            self._foreignness[1:] = foreignness[1:]
        # Without the roles that cut, the kernel only finds out what there is to read.
        kept = roles.clip(Role.MARK, Role.PIECE) if whole_texts else roles
        self._roles = kept.astype(np.int8)
        self._roles[0] = Role.PADDING
        self._longest = 2**62 if whole_texts else LONGEST_SEGMENT

    def cut(self, ids: Ids, offsets: Offsets) -> Cut:
        room = len(ids) + len(offsets)
        ids, starts, firsts = ids.copy(), np.empty(room, np.int64), np.empty_like(offsets)
        is_read, is_foreign = np.empty(room, bool), np.zeros(len(offsets) - 1, bool)
        count = _cut(self._roles, self._longest, offsets, ids, starts, firsts, is_read)
        cut = Cut(ids, starts[: count + 1], firsts, is_read[:count], is_foreign)
        if self.knows_languages:
            _leave_out_other_languages(self._foreignness, *cut)
        return cut


@Kernel
def _cut(
    roles: NDArray[np.int8],
    longest: int,
    text_offsets: Offsets,
    ids: Ids,
    offsets: Offsets,
    firsts: Offsets,
    is_read: NDArray[np.bool_],
) -> int:
    count = 0
    for text in range(len(text_offsets) - 1):
        first, end = text_offsets[text], text_offsets[text + 1]
        firsts[text], offsets[count], is_read[count] = count, first, False
        readable = before = words = words_before_comma = 0
        opener = after = roles[ids[first]] if first < end else 0
        has_ended = was_wanted = False
        for at in range(first, end):
            role, after = after, roles[ids[at + 1]] if at + 1 < end else 0
            readable += role >= Role.PIECE
            is_wanted = has_ended and role >= Role.WORD
            has_ended &= role < Role.WORD
            if role >= Role.CONTRAST_AFTER_COMMA:
                may_open = role >= Role.CONTRAST or before == Role.COMMA
                if may_open and (after >= Role.WORD or Role.COMMA <= after <= Role.MARK):
                    is_wanted, opener = True, role
            elif before == Role.COMMA and role >= Role.SUBJECT:
                is_subject = role == Role.SUBJECT or after == Role.SUBJECT
                is_wanted |= is_subject and words_before_comma >= 3
            elif role == Role.COMMA:
                words_before_comma = words
                has_ended |= opener == Role.CONCESSION
                opener = role
            elif Role.BREAK <= role <= Role.STOP:
                in_number = before == Role.NUMBER and after == Role.NUMBER
                if role != Role.STOP or not (in_number or before == Role.ABBREVIATION):
                    has_ended, opener = True, role

            words = words + 1 if role >= Role.MARK else 0
            is_wanted &= readable > 1
            if (is_wanted and not was_wanted) or at - offsets[count] == longest:
                count += 1
                offsets[count], is_read[count] = at, False
            if role > Role.BREAK:
                is_read[count] = True
            else:
                ids[at] = 0
            before, was_wanted = role, is_wanted
        count += 1
        if not readable:
            for segment in range(firsts[text], count):
                is_read[segment] = False
    firsts[-1], offsets[count] = count, text_offsets[-1]
    return count


@Kernel
def _leave_out_other_languages(
    foreignness: NDArray[np.int16],
    ids: Ids,
    offsets: Offsets,
    firsts: Offsets,
    is_read: NDArray[np.bool_],
    is_foreign: NDArray[np.bool_],
) -> None:
    for text in range(len(is_foreign)):
        of_text = np.int64(0)
        for segment in range(firsts[text], firsts[text + 1]):
            of_segment = np.int64(0)
            for at in range(offsets[segment], offsets[segment + 1]):
                of_segment += foreignness[np.uint32(ids[np.uint64(at)])]
            is_read[segment] &= of_segment <= MOST_FOREIGNNESS
            of_text += of_segment
        if of_text > MOST_FOREIGNNESS:
            is_foreign[text] = True
            for segment in range(firsts[text], firsts[text + 1]):
                is_read[segment] = False


@Kernel
def _merge(
    probabilities: NDArray[np.float32],
    firsts: Offsets,
    is_read: NDArray[np.bool_],
    merged: NDArray[np.float32],
) -> None:
    for text in range(len(merged)):
        first, end = firsts[text], firsts[text + 1]
        for aspect in range(merged.shape[1]):
            own = merged[text, aspect]
            if end - first == 1 and is_read[first]:
                for label in range(len(own)):
                    own[label] = probabilities[first, aspect, label]
                continue
            nil, most, positive, negative, neutral = 1.0, 0.0, 0.0, 0.0, 0.0
            for segment in range(first, end):
                if is_read[segment]:
                    said = probabilities[segment, aspect]
                    mention = np.float64(said[POSITIVE]) + said[POSITIVE + 1] + said[POSITIVE + 2]
                    nil, most = min(nil, said[NIL]), max(most, mention)
                    positive += mention * mention * said[POSITIVE]
                    negative += mention * mention * said[POSITIVE + 1]
                    neutral += mention * mention * said[POSITIVE + 2]
            scale = most / max(positive + negative + neutral, 1e-300)
            own[NIL], own[POSITIVE] = nil, positive * scale
            own[POSITIVE + 1], own[POSITIVE + 2] = negative * scale, neutral * scale
