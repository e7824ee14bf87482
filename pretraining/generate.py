"""Made-up opinions with known labels, on nine topics: negations, wishes, scores and emoji."""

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
_WISHES = ["I wish", "wish", "I just wish", "if only", "it would be nice if", "I'd be happy if"]
_HEADINGS = {
    "positive": ["Pros:", "Pro:", "Pros -", "Likes:", "The good:", "Best part:", "Highlights:"],
    "negative": ["Cons:", "Con:", "Cons -", "Dislikes:", "The bad:", "Downside:", "Negatives:"],
}
_EMOTICONS = {
    "positive": [":)", ":-)", ":D", "=)", ":))", "<3", "^_^", "(:"],
    "negative": [":(", ":-(", ":/", "=(", ":((", ":'(", ">:(", "-_-", ":-/"],
}
_SHARES = {"positive": (0.8, 1), "negative": (0, 0.4), "neutral": (0.5, 0.6)}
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
    """Make up a clause on one topic or a list of two, and give the polarity of each."""
    polarity = rng.choices(["positive", "negative", "neutral"], [9, 9, 2])[0]
    if polarity != "neutral" and rng.random() < 0.1:
        topics = rng.sample(TOPICS, rng.choice([1, 2, 2, 3]))
        listed = rng.choice([", ", ", ", " and "]).join(_subject(rng, name)[0] for name in topics)
        quality = rng.choice(_PHRASES["any"]["good" if polarity == "positive" else "bad"])
        headed = f"{rng.choice(_HEADINGS[polarity])} {listed}"
        text = rng.choice([headed, headed, f"{quality} {listed}", f"the {listed} were {quality}"])
    else:
        topics = [rng.choice(TOPICS)]
        text = _clause(rng, topics[0], polarity, emoji)
    lead = rng.choice(_LEADS) + " " if rng.random() < 0.1 else ""
    return lead + text + rng.choice(_ENDINGS), dict.fromkeys(topics, polarity)


def written_opinions(path: Path) -> Iterator[tuple[str, Verdicts]]:
    """Read a file whose lines are labels such as "food+ price-", a tab, and a text."""
    for line in path.read_text("utf-8").splitlines():
        labels, text = line.split("\t")
        yield text, {each[:-1]: _SIGNS[each[-1]] for each in labels.split() if each != "none"}


def topic_name(rng: random.Random, topic: str) -> str:
    """Pick a name that somebody might give the topic."""
    return str(rng.choice(_PHRASES["topics"][topic]["names"]))


def word_in_context(rng: random.Random, word: str) -> str:
    """A short text around any word, so that a teacher can say what rare words mean."""
    topic = _PHRASES["topics"][rng.choice(TOPICS)]
    subject = rng.choice(topic["subjects"]).rstrip("*")
    said = rng.choice(_PHRASES["any"][rng.choice(["good", "bad"])])
    return rng.choice([f"the {subject} was {word}", f"the {word} is {said}", f"{word} {subject}"])


def _clause(rng: random.Random, name: str, polarity: str, emoji: bool) -> str:
    topic, general = _PHRASES["topics"][name], _PHRASES["any"]
    subject, be = _subject(rng, name)
    named = rng.choices(["the ", "", "our ", "their ", "my "], [12, 4, 1, 2, 1])[0] + subject
    if polarity == "neutral":
        middling = f"{named} {be} {rng.choice(general['middling'])}"
        facts = [rng.choice(topic["facts"]), f"I asked about {named}"]
        return rng.choice([*[middling] * 4, *facts, f"{subject} {_score(rng, polarity)}"])

    def pick(table: dict[str, list[str]], positive: str, negative: str) -> str:
        return rng.choice(table[positive if polarity == "positive" else negative])

    def quality(of: str = polarity) -> str:
        return str(rng.choice(rng.choice([topic, general])["good" if of == "positive" else "bad"]))

    is_complaint = polarity == "negative"
    degree = rng.choice(_DEGREES + _SOFTENERS * is_complaint)
    negated = f"{rng.choice(_NEGATIONS).format(be=be)} {quality(_OPPOSITE[polarity])}"
    face = rng.choice(APPROVING if polarity == "positive" else DISAPPROVING) * rng.randint(1, 3)
    emoticon = rng.choice(_EMOTICONS[polarity])
    better = rng.choice([quality("positive"), _comparative(quality("positive"))])
    forms = {
        f"{named} {be} {quality()}": 4,
        f"{named} {be} {degree} {quality()}": 3,
        f"{named} {be} {quality()} and {quality()}": 1,
        f"{named} {be} not only {quality()}": 0.1,
        f"{named} {negated}": 5,
        f"{named} {negated} at all": 0.5,
        f"{named} {rng.choice(_AT_THE_LIMIT)} {_comparative(quality())}": 2,
        f"{rng.choice(_WISHES)} {named} {rng.choice(['was', 'were'])} {better}": 2 * is_complaint,
        f"{rng.choice([subject, named])}{rng.choice(['', ':'])} {_score(rng, polarity)}": 1.5,
        f"{_score(rng, polarity)} {rng.choice(['', 'for ', 'for the '])}{subject}": 0.7,
        f"{rng.choice([subject, named])} {emoticon}": 1.5,
        f"{named} {be} {quality()} {emoticon}": 0.3,
        f"{subject} {quality()}": 2,
        f"{named} {rng.choice(_FALLING_SHORT)} {_comparative(quality('positive'))}": is_complaint,
        f"{named} {be} {rng.choice(['nothing short of', 'nothing but'])} {quality()}": 0.3,
        f"not {quality(_OPPOSITE[polarity])} {subject}": 0.3,
        f"{quality()} {subject}": 6,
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


def _subject(rng: random.Random, topic: str) -> tuple[str, str]:
    """Pick a thing that belongs to the topic, with the form of "to be" that it takes."""
    subject = rng.choice(_PHRASES["topics"][topic]["subjects"])
    be = rng.choice(["are", "were"] if subject.endswith("*") else ["is", "was"])
    return subject.rstrip("*"), be


def _score(rng: random.Random, polarity: str) -> str:
    top = rng.choice([5, 10, 10])
    least, most = _SHARES[polarity]
    points = rng.choice([each for each in range(top + 1) if least <= each / top <= most])
    stars = [f"{points} stars"] * (top == 5)
    return rng.choice([f"{points}/{top}", f"{points}/{top}", f"{points} out of {top}", *stars])


def _comparative(quality: str) -> str:
    if quality in ("good", "bad"):
        return "better" if quality == "good" else "worse"
    if " " not in quality and quality.endswith("y"):
        return f"{quality[:-1]}ier"
    return f"{quality.removesuffix('e')}er" if len(quality) <= 5 else f"more {quality}"
