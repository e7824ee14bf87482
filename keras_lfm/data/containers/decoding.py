"""From bytes to text, in whichever encoding they were saved."""

import codecs
import re
import unicodedata

from keras_lfm.errors import DataError, SettingsError
from keras_lfm.messages import logger

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16's, with which it starts.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)] + ["gb18030"]
_WESTERN_ALPHABETS = (
    "àâæçéèêëîïôœùûü",
    "äöüßé",
    "áéíóúüñ",
    "áàâãçéêíóôõú",
    "àèéìòù",
    "åäöæøé",
)
_EASTERN_ALPHABETS = {
    "áčďéěíňóřšťúůýž": "cp1250",
    "áäčďéíĺľňóôŕšťúýž": "cp1250",
    "ąćęłńóśźż": "cp1250",
    "áéíóöőúüű": "cp1250",
    "ăâîşţ": "cp1250",
    "čćđšž": "cp1250",
    "âçğıîöşûü": "cp1254",
}
_SAMPLE_BYTES = 2**16
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def decode(content: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text without its byte-order mark, and the name of its encoding."""
    encoding = encoding or _evident_encoding(content) or _guess_code_page(content, name)
    try:
        text = content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise DataError(
            f"Line {line} of {name} is not valid {encoding}. Mend the line, save the file again "
            "as UTF-8, or name its encoding with --encoding."
        ) from None
    except (LookupError, ValueError):
        raise SettingsError(
            f"--encoding must name a text encoding, such as utf-8 or cp1252. Received: {encoding!r}"
        ) from None
    if _is_binary(text):
        raise _not_text(name)
    return text, encoding


def _evident_encoding(content: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    even, odd = (content[start:1024:2].count(0) for start in (0, 1))
    if max(even, odd) > 4 * min(even, odd) + min(len(content), 1024) / 32:
        return "utf-16-be" if even > odd else "utf-16-le"
    if content.isascii():
        return "utf-8"
    # A few invalid bytes among valid ones are damage to report, not a sign of another encoding.
    valid = content.decode("utf-8", "ignore")
    invalid_bytes = len(content) - len(valid.encode())
    non_ascii = len(valid) - len(valid.encode("ascii", "ignore"))
    return "utf-8" if invalid_bytes <= non_ascii else None


def _guess_code_page(content: bytes, name: str) -> str:
    if _is_binary(content[:1024].decode("latin-1")):
        raise _not_text(name)
    telling = b"\n".join(line for line in content.splitlines() if not line.isascii())
    sample = telling[: telling.find(b"\n", _SAMPLE_BYTES) + 1 or None]
    if eastern := _eastern_code_page(sample):
        encoding = eastern
    elif _is_western(sample.decode("cp1252", "replace")):
        encoding = "cp1252"
    elif _is_japanese(sample.decode("cp932", "replace")):
        encoding = "cp932"
    else:
        import charset_normalizer

        best = charset_normalizer.from_bytes(sample, cp_isolation=_CODE_PAGES).best()
        if best is None:
            raise DataError(
                f"Cannot tell the encoding of {name}. Save it as UTF-8, or name its encoding, "
                "as in --encoding cp1252."
            )
        encoding = best.encoding
    words = sample.decode(encoding, "replace").split()
    logger.warning(
        "%s is not UTF-8, and was read as %s. If %r looks wrong, name the right --encoding.",
        name,
        encoding,
        " ".join([word[:20] for word in words if not word.isascii()][:4]),
    )
    return encoding


def _accented_letters(text: str) -> list[str]:
    return [c for c in text.lower() if not c.isascii() and unicodedata.category(c) == "Ll"]


def _eastern_code_page(sample: bytes) -> str | None:
    """The code page in which the accents all belong to one language, if no Western one has them."""
    western = set(_accented_letters(sample.decode("cp1252", "replace")))
    if any(western <= set(alphabet) for alphabet in _WESTERN_ALPHABETS):
        return None
    for alphabet, encoding in _EASTERN_ALPHABETS.items():
        letters = _accented_letters(sample.decode(encoding, "replace"))
        # These languages are rich in accents, unlike English with a few loanwords.
        if len(letters) > max(4, len(sample) / 20) and set(letters) <= set(alphabet):
            return encoding
    return None


def _is_western(text: str) -> bool:
    """Whether Windows-1252 gives a plausible text. Detectors often take it for its neighbours."""
    letters = _accented_letters(text)
    symbols_in_words = len(re.findall(r"[^\W\d][£¥³¹¼¾¿\ufffd]+[^\W\d]", text))
    runs = len(re.findall(r"[^\x00-\x7f]{4}", text))
    strays = min(sum(c not in alphabet for c in letters) for alphabet in _WESTERN_ALPHABETS)
    # A loanword or a name from another Western language is no evidence against it.
    unlikely = sum(c in "ðýþÿøìšž" for c in letters) if strays else 0
    return 10 * (symbols_in_words + runs + unlikely) <= len(letters)


def _is_japanese(text: str) -> bool:
    """Whether Shift JIS gives hiragana. Detectors often take its bytes for Korean."""
    return 4 * len(re.findall("[\u3041-\u3096]", text)) > sum(not c.isascii() for c in text)


def _is_binary(text: str) -> bool:
    start = text[:1024]
    return len(_CONTROL.findall(start)) > 2 + len(start) / 20


def _not_text(name: str) -> DataError:
    return DataError(
        f"{name} is not a CSV, TSV, XLSX, JSON, JSON Lines, Parquet, XML or text file, or it is "
        "damaged. Export it again as one of those."
    )
