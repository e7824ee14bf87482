"""Finding the nouns that name subjects, and giving words vectors that say what they are about."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from keras_lfm.scoring.subjects import english_reader
from keras_lfm.text.presets import unit_length

Reals = NDArray[np.floating]
WordLists = Sequence[Sequence[str]]

USUAL_NAMES = (
    *("atmosphere", "booking", "cleanliness", "comfort", "communication", "controls", "decor"),
    *("delivery", "design", "drinks", "ease of use", "food", "location", "noise", "price"),
    *("reliability", "seating", "size", "sound", "staff", "transport", "waiting time"),
)
"""Names for subjects that people speak of in other words: "an hour" is about waiting time."""

_MOST_WORDS = 3000
_SHARE_POINTED_AT = 0.1


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_MOOD_WORDS = _words(
    """good great excellent best better love loved wonderful amazing perfect nice happy pleased
    fantastic superb pleasant lovely awesome satisfied outstanding brilliant enjoy fine
    bad terrible awful worst worse hate hated horrible disappointing poor nasty unhappy
    disappointed dreadful mediocre unpleasant lousy useless annoyed pathetic rubbish dislike
    wrong"""
)


@dataclass(frozen=True)
class Grammar:
    """The function words by which nouns are told from other words."""

    before_nouns: frozenset[str]
    after_nouns: frozenset[str]
    before_others: frozenset[str]
    stop_words: frozenset[str]


ENGLISH_GRAMMAR = Grammar(
    before_nouns=_words("the a an my our your their his her its"),
    after_nouns=_words("is was are were isn wasn has"),
    before_others=_words(
        """is was are were be been am m re very so too really quite not t i we you they he she it
        to will would can could ve ll d"""
    ),
    # Function words, and then the nouns and verbs that name no subject in any field, such as
    # dates and the writer's company.
    stop_words=_words(
        """a about above across after again against all almost alone along already also although
        always am among an and another any anyone anything anyway anywhere are around as at back be
        became because become becomes been before behind being below beside besides between beyond
        both but by can cannot could couldn did didn do does doesn doing don done down due during
        each either else elsewhere enough etc even ever every everyone everything everywhere except
        few first for from further had has hasn have haven he her here hers herself him himself his
        how however i if in indeed into is isn it its itself just last least less ll many may me
        might mine more most mostly much must my myself neither never next no nobody none nor not
        nothing now nowhere of off often on once one ones only onto or other others otherwise our
        ours ourselves out over own per perhaps please rather re really same several she should
        since so some somehow someone something sometimes somewhere still such than that the their
        them themselves then there therefore these they this those though through throughout thus
        to together too toward towards under until up upon us ve very via was wasn we well were
        weren aren what whatever when whenever where whether which while who whole whom whose why
        will with within without won would wouldn yet you your yours yourself two three four five
        six eight nine ten twenty third

        amount bit couple day days end fact find found front full get give go issue issues keep kind
        lot lots made make month months move name night overall part people point problem problems
        put reason see seem seemed seems show side sort take thing things time times today top try
        way week weeks year years came come comes went going got getting having need needs makes
        took taken trying little plenty rest second yes thank thanks person experience stay visit
        trip like maybe lack

        january february march april june july august september october november december jan feb
        aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday weekend
        morning afternoon evening nights yesterday tonight summer winter spring autumn fall

        wife husband partner boyfriend girlfriend fiance son daughter mother father mom mum dad
        sister brother parents family friend friends"""
    ),
)

# Spanish, French, German, Italian, Portuguese and Dutch.
_ARTICLES = _words(
    """el la los las un una del al le les l une du des der die das den dem ein eine einen il lo gli
    della o a os as um uma do da het een"""
)
_COPULAS = _words("es son era fue está est sont était ist sind war waren è sono é são foi is was")
_ADVERBS = _words("muy más no très pas trop sehr nicht zu molto non muito não heel zeer niet")
_LINKS = _words(
    """de en y que con por para pero se et à pour avec mais und mit für aber e di che per ma com em
    mas van met voor maar"""
)
OTHER_GRAMMAR = Grammar(
    _ARTICLES, _COPULAS, _COPULAS | _ADVERBS, _ARTICLES | _COPULAS | _ADVERBS | _LINKS
)


@dataclass(frozen=True)
class Lexicon:
    """The commonest words of some segments, without function words and words of mood alone.

    Attributes:
        words: The words.
        occurs: (segments, words), 1 where a segment has a word.
        weights: (words,), near 1 for a noun and near 0 for an adjective or a verb.
        importance: (words,), high for a noun on which opinions are often given.
        vectors: (words, width), of length 1, and close for words of one subject.
        usual_names: (names, width), the same for `USUAL_NAMES`.
    """

    words: list[str]
    occurs: sparse.csr_matrix
    weights: Reals
    importance: Reals
    vectors: Reals
    usual_names: Reals


def build_lexicon(
    segments: WordLists, grammar: Grammar, capitalised: Counter[str]
) -> Lexicon | None:
    """Weigh and embed the words of `segments`. Returns `None` if they have no word of content.

    A word that is mostly `capitalised` within a sentence names a brand or a town, and no subject.
    """
    ignored = grammar.stop_words | _MOOD_WORDS
    content = [
        {w for w in segment if w.isalpha() and (len(w) > 1 or not w.isascii())} - ignored
        for segment in segments
    ]
    frequencies = Counter(word for segment in content for word in segment)
    if len(frequencies) < 2:
        return None
    words = sorted(sorted(frequencies, key=lambda word: (-frequencies[word], word))[:_MOST_WORDS])
    columns = {word: column for column, word in enumerate(words)}
    cells = [(row, columns[w]) for row, own in enumerate(content) for w in own if w in columns]
    shape = len(segments), len(words)
    occurs = sparse.csr_matrix((np.ones(len(cells)), np.transpose(cells)), shape)
    counts = np.array([frequencies[word] for word in words], float)
    nouns = _noun_likeness(segments, words, grammar)

    # Opinions are given on "decor" more often than on "husband". Rare words get the mean rate.
    judged = np.array([not _MOOD_WORDS.isdisjoint(segment) for segment in segments], float)
    rates = (occurs.T @ judged + 5 * judged.mean()) / (counts + 5) + 0.01

    importance = counts * nouns**2 * rates * (nouns > 0.35)
    importance[_names_the_whole(segments, words, counts)] = 0
    importance[np.array([capitalised[word] for word in words]) > counts / 2] = 0

    reader = english_reader()
    meanings = reader.vectors(words)
    mean = np.average(meanings, axis=0, weights=nouns)
    # Both staff and service are friendly or rude, so the segments that have a word count too.
    subjects = reader.vectors([" ".join(segment) for segment in segments])
    company = unit_length(occurs.T @ (subjects - subjects.mean(axis=0)))
    vectors = unit_length(unit_length(meanings - mean) + company)
    usual_names = unit_length(reader.vectors(USUAL_NAMES) - mean)
    return Lexicon(words, occurs, nouns**2, importance, vectors, usual_names)


def fold_plurals(segments: WordLists, grammar: Grammar) -> list[list[str]]:
    """Spell a word and its plural in -s or -es alike, as the commoner of the two."""
    ignored = grammar.stop_words | _MOOD_WORDS
    counts = Counter(word for segment in segments for word in segment if word not in ignored)
    spelling = {}
    for plural in counts:
        stem = plural[:-2] if plural.endswith(("shes", "ches", "sses", "xes")) else plural[:-1]
        if plural.endswith("s") and len(stem) > 2 and stem in counts:
            spelling[plural] = spelling[stem] = max(stem, plural, key=counts.__getitem__)
    return [[spelling.get(word, word) for word in segment] for segment in segments]


def _noun_likeness(segments: WordLists, words: Sequence[str], grammar: Grammar) -> Reals:
    """Estimate how often each word is a noun, from "the old WORD." against "is very WORD"."""
    noun: defaultdict[str, float] = defaultdict(lambda: 0.5)
    other: defaultdict[str, float] = defaultdict(lambda: 1)
    for segment in segments:
        padded = ["", "", *segment, ""]
        for index, word in enumerate(segment):
            earlier, before, _, after = padded[index : index + 4]
            ends_phrase = after in grammar.stop_words or not after.isalpha() or after[-2:] == "ed"
            # Comments often start without the article, as in "Battery died".
            is_opening = not before and after.isalpha()
            has_article = is_opening or not grammar.before_nouns.isdisjoint((earlier, before))
            is_inflected = word.endswith(("ed", "ly")) and before not in grammar.before_nouns
            if before in grammar.before_others or (is_inflected and not word.endswith("eed")):
                other[word] += 1
            elif after in grammar.after_nouns or (ends_phrase and has_article):
                noun[word] += 1
            elif ends_phrase:
                noun[word] += 0.2
                other[word] += 0.1
            else:
                other[word] += 0.3
    return np.array([noun[word] / (noun[word] + other[word]) for word in words])


def _names_the_whole(segments: WordLists, words: Sequence[str], counts: Reals) -> NDArray[np.bool_]:
    """Tell the names of the thing that is reviewed from its aspects: it is "this hotel"."""
    pairs = itertools.chain.from_iterable(map(itertools.pairwise, segments))
    pointed_at = Counter(second for first, second in pairs if first in ("this", "these"))
    return np.array([pointed_at[word] for word in words]) > _SHARE_POINTED_AT * counts + 2
