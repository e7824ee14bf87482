"""A text cut into pieces, so that a template can mark its evidence and still escape it all."""

from collections.abc import Iterator, Sequence

from keras_lfm.evidence import Phrase

_LONGEST = 600


def excerpt(text: str, phrases: Sequence[Phrase]) -> Iterator[tuple[str, bool]]:
    """Each piece, and whether it is evidence. A long text is cut around its heaviest phrase."""
    centre = phrases[0].start if phrases else 0
    position = max(0, min(centre - _LONGEST // 2, len(text) - _LONGEST))
    stop = position + _LONGEST
    if position:
        yield "…", False
    for phrase in sorted(phrases, key=lambda phrase: phrase.start):
        start, end = max(phrase.start, position), min(phrase.end, stop)
        if start < end:
            yield text[position:start], False
            yield text[start:end], True
            position = end
    yield text[position:stop] + ("…" if stop < len(text) else ""), False
