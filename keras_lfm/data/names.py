"""What the name of a column or a JSON field suggests about its content."""

import functools
import re
import unicodedata

from keras_lfm.common.classes import CLASSES

PREDICTION_PREFIX = "pred_"
PROBABILITY_PREFIX = "prob_"
ERROR_COLUMN = PREDICTION_PREFIX + "error"
EVIDENCE_COLUMNS = (PREDICTION_PREFIX + "evidence", PREDICTION_PREFIX + "explanation")

_PROBABILITY = re.compile(rf"{PROBABILITY_PREFIX}.+_({'|'.join(CLASSES)})(_\d+)?")


def _words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TEXT = _words(
    """text texts comment comments review reviews sentence sentences feedback body content message
    description verbatim tweet reviewtext reviewbody texto texte testo tekst teks comentario
    comentarios commentaire commento kommentar resena avis frase satz ulasan kalimat
    текст отзыв 文本 评论 内容"""
)
_ASPECT = _words(
    """aspect aspects aspecto aspekt aspek aspetto topic theme thema tema attribute feature
    аспект 方面"""
)
_CATEGORY = _words(
    "category categories categoria categorie kategorie kategori aspectcategory категория 类别"
)
_POLARITY = _words(
    """polarity polarities sentiment sentiments label polaridad polaridade polarite polaritat
    polarita sentimiento sentimento sentimen bewertung тональность 情感 极性"""
)
_NOTES = _words(
    """note notes remark remarks reason rationale explanation bemerkung bemerkungen notas
    observaciones remarques 备注"""
)
_BOOKKEEPING = _NOTES | _words(
    """id ids idx index no nr n num number row unnamed date time timestamp year month week day
    created updated at star stars rating score overall count votes likes helpful verified fold split
    source url language lang author user annotator name title extra email age gender purchase
    checked by datum fecha sterne estrellas estrelas etoiles stelle 星级"""
)


@functools.lru_cache(maxsize=1024)
def name_words(name: str) -> tuple[str, ...]:
    """The words of "reviewText", "Review text" or "review_text", in lower case, unaccented."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    letters = unicodedata.normalize("NFKD", spaced).casefold()
    return tuple(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", letters)))


def is_plain_text_name(name: str) -> bool:
    """Whether the whole name is a word for a text, as a header's cell may be and a title is not."""
    return "".join(name_words(name)) in _TEXT


def is_text_name(name: str) -> bool:
    words = name_words(name)
    return 0 < len(words) <= 3 and words[-1] in _TEXT


@functools.lru_cache(maxsize=1024)
def is_category_name(name: str) -> bool:
    return not _CATEGORY.isdisjoint(name_words(name)[-1:])


@functools.lru_cache(maxsize=1024)
def is_aspect_name(name: str) -> bool:
    words = name_words(name.lower().removesuffix("name"))
    return is_category_name(name) or not _ASPECT.isdisjoint(words[-1:])


@functools.lru_cache(maxsize=1024)
def is_polarity_name(name: str) -> bool:
    """True of "polarity" and "aspect sentiment", but not of "food sentiment"."""
    words = set(name_words(name))
    return bool(words & _POLARITY) and words <= _POLARITY | _ASPECT | _CATEGORY | {"gold", "all"}


def is_overall_name(name: str) -> bool:
    """True of "sentiment" and "review polarity", which judge a text and name no aspect of it."""
    words = set(name_words(name))
    return bool(words & _POLARITY) and words <= _POLARITY | _TEXT | {"overall", "gold"}


def is_opinions_name(name: str) -> bool:
    words = set(name_words(name))
    return bool(words & (_ASPECT | _CATEGORY | _POLARITY | {"labels", "opinions", "gold"}))


def is_prediction_name(name: str) -> bool:
    """True of the columns that `predict` adds."""
    return name.startswith(PREDICTION_PREFIX) or is_probability_name(name)


def is_probability_name(name: str) -> bool:
    """True of "prob_food_positive", but not of a user's "prob_solving"."""
    return bool(_PROBABILITY.fullmatch(name))


def is_notes_name(name: str) -> bool:
    return not _NOTES.isdisjoint(name_words(name)[-1:])


def is_bookkeeping_name(name: str) -> bool:
    """True of "review_id", "n_star" and "is_spam", but not of "food_rating" or "wait_time"."""
    words = name_words(name)
    if words and (words[0] in ("is", "has", "num") or words[-1] in ("id", "flag", "count")):
        return True
    return all(word in _BOOKKEEPING or word in _TEXT or word.isdigit() for word in words)


@functools.lru_cache(maxsize=1024)
def tidy_name(name: str) -> str:
    """The name of an aspect or a group in one Unicode form, without stray spaces."""
    whole = name.encode(errors="replace").decode()
    return " ".join(unicodedata.normalize("NFC", whole).split())
