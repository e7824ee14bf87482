"""What `AspectClassifier.explain` returns."""

import html
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Phrase:
    """Neighbouring words that speak for a verdict.

    Attributes:
        text: The words as they were written: `text[start:end]` of the text that was explained.
        start: The offset of the first character, counted in code points as Python does.
        end: The offset after the last character.
        weight: Their share, from 0 to 1, of all that speaks for the verdict in the text.
    """

    text: str
    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Evidence:
    """A verdict on one aspect, and the phrases that decided it.

    Attributes:
        polarity: "positive", "negative" or "neutral", as `predict` gives it.
        probability: The probability of that polarity, as `predict_proba` gives it.
        phrases: The heaviest first; they never overlap. There are none if no word speaks for the
            verdict, which is then what the model says by default.
        against: The phrases of other sentences or clauses that say the opposite, where a text both
            praises and criticises the aspect.
    """

    polarity: str
    probability: float
    phrases: tuple[Phrase, ...]
    against: tuple[Phrase, ...] = ()


@dataclass(frozen=True)
class Explanation:
    """The verdicts on one text, with their evidence.

    Attributes:
        text: The text, unchanged.
        aspects: The evidence for each aspect that the text is predicted to mention.
        chunk_weights: Of shape (blocks, C), or (blocks, C, C) with `pairing="all"`: the mean
            over the text's segments. None for a variant that has no chunk weights. They are worked
            out when they are first read.
    """

    text: str
    aspects: dict[str, Evidence]
    chunk_weights: NDArray[np.float32] | None = field(compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text, self.aspects, self.chunk_weights)

    def to_dict(self) -> dict[str, Any]:
        """The same fields, as `json.dumps` takes them."""
        weights = None if self.chunk_weights is None else self.chunk_weights.tolist()
        return {**asdict(self), "chunk_weights": weights}

    def _repr_html_(self) -> str:
        """Show each verdict in a notebook, beside the text with its phrases marked."""
        rows = []
        for aspect, evidence in self.aspects.items():
            marked, done = "", 0
            for phrase in sorted(evidence.phrases + evidence.against, key=lambda each: each.start):
                tag = "u" if phrase in evidence.against else "mark"
                marked += html.escape(self.text[done : phrase.start])
                words = self.text[max(phrase.start, done) : phrase.end]
                marked += f"<{tag}>{html.escape(words)}</{tag}>"
                done = max(phrase.end, done)
            verdict = f"{evidence.polarity} ({evidence.probability:.0%})"
            rows.append((html.escape(aspect), verdict, marked + html.escape(self.text[done:])))
        cells = "<tr><th>{}</th><td>{}</td><td style='text-align: left'>{}</td></tr>"
        rows = rows or [("", "no aspect", html.escape(self.text))]
        # The classes keep a notebook from reading "$5 or $6" as maths.
        body = "".join(cells.format(*row) for row in rows)
        return f"<table class='tex2jax_ignore mathjax_ignore'>{body}</table>"


class _Deferred:
    """A field that may be given a function, which is called when the field is first read."""

    def __set__(self, owner: Explanation, value: Any) -> None:
        vars(owner)["chunk_weights"] = value

    def __get__(self, owner: Explanation | None, kind: type) -> Any:
        if owner is None:
            return self
        if callable(value := vars(owner)["chunk_weights"]):
            self.__set__(owner, value := value())
        return value


# Set afterwards, since a dataclass would take it for the field's default.
Explanation.chunk_weights = _Deferred()  # type: ignore[assignment]
