"""A summary's answers as plain sentences, each said once, whose figures lead to their reviews."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from keras_lfm.common.messages import counted
from keras_lfm.reports.figures import Figures
from keras_lfm.reports.findings import Finding, Trend
from keras_lfm.reports.pages import share
from keras_lfm.reports.ratings import RatingDrop
from keras_lfm.reports.slices import FEW_REVIEWS, Slice, spell_period
from keras_lfm.reports.themes import OTHER, Theme

_MOST_NAMED = 3
# Beside a trend of all reviews, a group is news only if its change is so many times as large, and
# a theme only if it makes so much of the change.
_TIMES_IN_A_GROUP, _PART_OF_A_THEME = 1.5, 1 / 3


class Link(NamedTuple):
    """Words that lead to the reviews which pass the filters in `show`."""

    text: str
    show: dict[str, str | None]

    def __str__(self) -> str:
        return self.text


Words = list[str | Link]


@dataclass(frozen=True)
class Headline:
    """One answer; `str` gives it as text. Those that `lead` fill the page's first screen."""

    topic: str
    words: Words
    leads: bool = True

    def __str__(self) -> str:
        return "".join(map(str, self.words))


def on_aspects(figures: Mapping[str, Figures], themes: Sequence[Theme]) -> Iterator[Headline]:
    """Say what all reviews complain of most, and what they praise most."""
    complaints = _highest({name: own.complaints.value for name, own in figures.items()})
    praise = _highest({name: own.praise for name, own in figures.items()})
    for topic, verb, polarity, ranked in [
        ("Complaints", "complain of", "negative", complaints),
        ("Praise", "praise", "positive", praise),
    ]:
        if not ranked:
            yield Headline(topic, ["The model finds none."])
            continue
        (first, rate), *others = ranked
        words: Words = [f"People most often {verb} ", _link(first, aspect=first, polarity=polarity)]
        words.append(f" ({share(rate)} of reviews")
        _, low, high = astuple(figures[first].complaints)
        is_bad = polarity == "negative"
        words.append(f", and likely {share(low)} to {share(high)})" if is_bad and high else ")")
        if others:
            named = [(_link(x, aspect=x, polarity=polarity), share(rate)) for x, rate in others]
            words += [", then ", *_listed(named)]
        yield Headline(topic, [*words, ".", *(_largest_themes(first, themes) if is_bad else ())])


def on_groups(
    overall: Mapping[Slice, Figures], worst: Sequence[Finding], findings: Sequence[Finding]
) -> Iterator[Headline]:
    """Name the worst group, and give each other group that stands out one sentence."""
    by_group: dict[str | None, list[Finding]] = {each.group: [each] for each in worst}
    for each in findings:
        if each.period is None:
            by_group.setdefault(each.group, []).append(each)
    rates = sorted(
        (own.complaints.value, group)
        for (group, period), own in overall.items()
        if group and not period and own.reviews >= FEW_REVIEWS
    )
    if not worst and len(rates) > 1:
        low, high = (_listed([(_link(g, group=g), share(x))]) for x, g in (rates[0], rates[-1]))
        words: Words = ["None is clearly worst. The share of reviews that complain runs from "]
        yield Headline("Worst group", [*words, *low, " to ", *high, "."])
    for i, (group, (first, *others)) in enumerate(by_group.items()):
        words = ["In ", _link(f"{group}", group=group, aspect=first.aspect)]
        words.append(f", {share(first.rate)} of reviews complain")
        words.append(f" of {first.aspect}" if first.aspect else "")
        words.append(f", against {share(first.usual)} elsewhere.")
        if others:
            named = [
                (
                    _link(f"{each.aspect}", group=group, aspect=each.aspect),
                    f"{share(each.rate)} against {share(each.usual)}",
                )
                for each in others[: _MOST_NAMED - 1]
            ]
            words += [" It stands out for " if worst[i:] else " So too for ", *_listed(named), "."]
        yield Headline("Worst group" if worst and not i else "Stands out", words, leads=i == 0)


def on_time(
    trends: Sequence[Trend], themes: Sequence[Theme], findings: Sequence[Finding]
) -> Iterator[Headline]:
    """Give each aspect's rise or fall one sentence, in however many groups and themes it shows."""
    signs: dict[tuple[str, str], list[tuple[Trend, str | None]]] = defaultdict(list)
    found = [(each, None) for each in trends] + [(x.trend, x.name) for x in themes if x.trend]
    for trend, theme in sorted(found, key=lambda pair: -pair[0].strength):
        signs[trend.direction, trend.aspect].append((trend, theme))
    if not signs:
        yield Headline("Trend", ["No complaint is rising or falling by more than chance."])
    for direction, most in [("rising", 2), ("falling", 1)]:
        told = [_tell_trend(own) for (way, _), own in signs.items() if way == direction]
        yield from (Headline(direction.title(), own, i < most) for i, own in enumerate(told))

    peaks: dict[str | None, Finding] = {}
    for each in findings:
        if each.period:
            peaks.setdefault(each.aspect, each)
    for i, each in enumerate(peaks.values()):
        show = {"aspect": each.aspect, "group": each.group, "since": each.period}
        when = " to ".join(dict.fromkeys(spell_period(f"{x}") for x in (each.period, each.until)))
        words: Words = ["Complaints about ", _link(f"{each.aspect}", **show, until=each.until)]
        words.append(f" in {each.group}" if each.group else "")
        words.append(f" reached {share(each.rate)} of reviews in {when}, against ")
        words.append(f"{share(each.usual)} at other times, and came down again.")
        yield Headline("Past peak", words, leads=i == 0 and len(signs) < 2)


def on_ratings(drops: Sequence[RatingDrop], unit: str, *, is_reversed: bool) -> Headline:
    """Say which complaint costs the most, in one review and over all of them."""
    if not drops:
        return Headline("Ratings", ["Too few rated reviews complain to tell what that costs."])
    if not (clear := [each for each in drops if each.is_clear]):
        return Headline("Ratings", ["No complaint clearly goes with a worse rating."])
    first, widest = clear[0], max(clear, key=lambda each: each.drop_of_mean)
    words: Words = ["A complaint about ", _link(first.aspect, aspect=first.aspect)]
    words.append(f" costs the most: {first.drop:.1f} {unit}, with other complaints held equal. ")
    if widest is first:
        words.append("That takes ")
    else:
        words += [
            "Being commoner, ",
            _link(widest.aspect, aspect=widest.aspect),
            " takes more than any: ",
        ]
    words.append(f"{widest.drop_of_mean:.2f} off the mean rating")
    words.append("." if widest.nps is None else f", and {widest.nps:.0f} points off the NPS.")
    words.append(" On this scale, a lower rating is better." if is_reversed else "")
    return Headline("Ratings", words)


def _largest_themes(aspect: str, themes: Sequence[Theme]) -> Words:
    named = [
        (_link(f"“{each.name}”", aspect=aspect, theme=each.name), counted(each.count, "review"))
        for each in themes
        if each.aspect == aspect and each.name != OTHER
    ]
    noun = "themes are" if len(named) > 1 else "theme is"
    return [f" Under {aspect}, the largest {noun} ", *_listed(named[:2]), "."] if named else []


def _tell_trend(signs: Sequence[tuple[Trend, str | None]]) -> Words:
    """Tell the trend of all reviews, or else the strongest, and then where else it shows."""

    def link(trend: Trend, theme: str | None, text: str) -> Link:
        show = {"aspect": trend.aspect, "group": trend.group, "theme": theme}
        return _link(text, **show, since=trend.since)

    wholes = [(trend, theme) for trend, theme in signs if not trend.group and not theme]
    first, theme = (wholes or signs)[0]
    words: Words = ["Complaints about ", link(first, theme, first.aspect)]
    words.append(f" in {first.group}" if first.group else f" that say “{theme}”" if theme else "")
    words.append(f" {'rose' if first.direction == 'rising' else 'fell'} from {share(first.before)}")
    words.append(f" of reviews to {share(first.after)} since {spell_period(first.since)}.")
    least = _size(first) if wholes else 0
    parts = {
        bool(name): (x, name)
        for x, name in reversed(signs)
        if x is not first and _size(x) > least * (_PART_OF_A_THEME if name else _TIMES_IN_A_GROUP)
    }
    named = [
        (link(x, name, x.group or f"“{name}”"), f"{share(x.before)} to {share(x.after)}")
        for _, (x, name) in sorted(parts.items())
    ]
    if named:
        words += [" It shows most in " if wholes else " It also shows in ", *_listed(named), "."]
    return words


def _size(trend: Trend) -> float:
    return abs(trend.after - trend.before)


def _highest(rates: Mapping[str, float]) -> list[tuple[str, float]]:
    ranked = sorted(rates.items(), key=lambda item: -item[1])
    return [(name, rate) for name, rate in ranked[:_MOST_NAMED] if rate]


def _link(text: str, **show: str | None) -> Link:
    return Link(text, {"polarity": "negative", **show})


def _listed(items: Sequence[tuple[Link, str]]) -> Words:
    """Join one or two links with "and", each with its figures in brackets if it has any."""
    words: Words = []
    for link, figures in items:
        words += [" and " if words else "", link, figures and f" ({figures})"]
    return words
