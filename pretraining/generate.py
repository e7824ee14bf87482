"""Made-up opinions with known labels: negations, contrasts, lists and emoji, on nine topics."""

import random
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_lfm.text.emoji import APPROVING, DISAPPROVING

Verdicts = dict[str, str]

OVERALL = "overall"

_OPPOSITE = {"positive": "negative", "negative": "positive"}
_SIGNS = {"+": "positive", "-": "negative", "=": "neutral"}
_DEGREES = ["very", "really", "so", "quite", "pretty", "extremely", "always", "absolutely", "super"]
_SOFTENERS = ["a bit", "a little", "rather", "somewhat", "too", "kind of"]
_NEGATIONS = [
    *["{be} not", "{be}n't"] * 4,
    *["{be} not very", "{be}n't very", "{be} not that", "{be}n't too", "{be} not at all"],
    *["{be} never", "{be} hardly", "{be} far from", "{be} not exactly", "{be} no longer"],
    *["{be} not really", "{be} not so", "{be}n't even", "{be} less than", "did not seem"],
]
# Before a comparative, the first kind confirms it and the second denies it.
_AT_THE_LIMIT = ["could not be", "couldn't be", "could not have been", "couldn't have been"]
_FALLING_SHORT = ["could be", "could have been", "should be", "needs to be", "used to be"]
_JOINTS = [", ", " and ", ", and ", " - ", " ", " while ", ", yet ", ", plus ", " & "]
_LEADS = ["but", "although", "though", "however,", "and", "also", "honestly", "I think", "overall"]
_ENDINGS = [".", ".", ".", "", "", ",", "!", "!!", "...", ";"]


def _lists(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _lists(value) if isinstance(value, dict) else [s.strip() for s in value.split(",")]
        for key, value in table.items()
    }


_PHRASES = _lists(tomllib.loads(Path(__file__).with_name("phrases.toml").read_text("utf-8")))
TOPICS = tuple(_PHRASES["topics"])


def opinion(rng: random.Random, *, emoji: bool) -> tuple[str, Verdicts]:
    """One or two clauses on different topics, and the polarity of each topic and of the whole."""
    topics = rng.sample(TOPICS, rng.choice([1, 1, 2]))
    polarities = rng.choices(["positive", "negative", "neutral"], [9, 9, 2], k=len(topics))
    verdicts = dict(zip(topics, polarities, strict=True))
    clauses = [_clause(rng, *verdict, emoji) for verdict in verdicts.items()]
    lead = rng.choice(_LEADS) + " " if rng.random() < 0.15 else ""
    if len(set(polarities)) == 1:
        verdicts[OVERALL] = polarities[0]
    return lead + rng.choice(_JOINTS).join(clauses) + rng.choice(_ENDINGS), verdicts


def written_opinions() -> Iterator[tuple[str, Verdicts]]:
    """Read written/*.tsv, whose lines are labels such as "food+ price-", a tab, and a text."""
    for path in sorted(Path(__file__).with_name("written").glob("*.tsv")):
        for line in path.read_text("utf-8").splitlines():
            labels, text = line.split("\t")
            yield text, {each[:-1]: _SIGNS[each[-1]] for each in labels.split() if each != "none"}


def word_in_context(rng: random.Random, word: str) -> str:
    """A short text around any word, so that a teacher can say what rare words mean."""
    topic = _PHRASES["topics"][rng.choice(TOPICS)]
    subject = rng.choice(topic["subjects"]).rstrip("*")
    said = rng.choice(_PHRASES["any"][rng.choice(["good", "bad"])])
    return rng.choice([f"the {subject} was {word}", f"the {word} is {said}", f"{word} {subject}"])


def _clause(rng: random.Random, name: str, polarity: str, emoji: bool) -> str:
    topic, general = _PHRASES["topics"][name], _PHRASES["any"]
    subject = rng.choice(topic["subjects"])
    be = rng.choice(["are", "were"] if subject.endswith("*") else ["is", "was"])
    subject = subject.rstrip("*")
    named = rng.choices(["the ", "", "our ", "their ", "my "], [12, 4, 1, 2, 1])[0] + subject
    if polarity == "neutral":
        middling = f"{named} {be} {rng.choice(general['middling'])}"
        facts = [rng.choice(topic["facts"]), f"I asked about {named}"]
        return rng.choice([middling, middling, middling, *facts])

    def pick(table: dict[str, list[str]], positive: str, negative: str) -> str:
        return rng.choice(table[positive if polarity == "positive" else negative])

    def quality(of: str = polarity) -> str:
        return str(rng.choice(rng.choice([topic, general])["good" if of == "positive" else "bad"]))

    is_complaint = polarity == "negative"
    degree = rng.choice(_DEGREES + _SOFTENERS * is_complaint)
    negated = f"{rng.choice(_NEGATIONS).format(be=be)} {quality(_OPPOSITE[polarity])}"
    face = rng.choice(APPROVING if polarity == "positive" else DISAPPROVING) * rng.randint(1, 3)
    forms = {
        f"{named} {be} {quality()}": 4,
        f"{named} {be} {degree} {quality()}": 3,
        f"{named} {be} {quality()} and {quality()}": 1,
        f"{named} {be} not only {quality()}": 0.1,
        f"{named} {negated}": 5,
        f"{named} {negated} at all": 0.5,
        f"{named} {rng.choice(_AT_THE_LIMIT)} {_comparative(quality())}": 1,
        f"{named} {rng.choice(_FALLING_SHORT)} {_comparative(quality('positive'))}": is_complaint,
        f"{named} {be} {rng.choice(['nothing short of', 'nothing but'])} {quality()}": 0.3,
        f"not {quality(_OPPOSITE[polarity])} {subject}": 0.3,
        f"{quality()} {subject}": 3,
        f"{degree} {quality()} {subject}": 1,
        f"{named}{rng.choice('?:')} {quality()}": 1,
        f"I {pick(general, 'liked', 'disliked')} {named}": 3,
        f"{named} {pick(general, 'succeeds', 'fails')}": 1,
        pick(topic, "praise", "complaints"): 1.5,
        f"{named} {face}": 2 * emoji,
        f"{face} {subject}": 0.5 * emoji,
        f"{named} {be} {quality()} {face}": 0.5 * emoji,
    }
    return rng.choices(list(forms), list(forms.values()))[0]


def _comparative(quality: str) -> str:
    if quality in ("good", "bad"):
        return "better" if quality == "good" else "worse"
    if " " not in quality and quality.endswith("y"):
        return f"{quality[:-1]}ier"
    return f"{quality.removesuffix('e')}er" if len(quality) <= 5 else f"more {quality}"
