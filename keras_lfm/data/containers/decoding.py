"""From bytes to text, in whichever encoding they were saved."""

import codecs
import io
import itertools
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from keras_lfm.data.content import Content, in_whole_lines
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


@dataclass(frozen=True, eq=False)
class Text:
    """A source's text without its byte-order mark, to be read any number of times.

    Attributes:
        content: The source.
        encoding: What it was decoded from.
        blocks: Reads it from the start, in blocks of whole lines.
    """

    content: Content
    encoding: str
    blocks: Callable[[], Iterator[str]]

    @property
    def name(self) -> str:
        return self.content.name

    def lines(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(split_lines, self.blocks()))

    def start(self, size: int) -> str:
        parts, missing = [], size
        for block in self.blocks():
            parts.append(block[:missing])
            if not (missing := missing - len(parts[-1])):
                break
        return "".join(parts)

    def without_first_line(self) -> Self:
        def blocks() -> Iterator[str]:
            rest = self.blocks()
            first = next(rest)
            yield first[len(next(split_lines(first))) :]
            yield from rest

        return replace(self, blocks=blocks)


def split_lines(text: str) -> Iterator[str]:
    """Lines with their ends. Unlike `str.splitlines`, this breaks only at CR and LF."""
    return io.StringIO(text, newline="")


def decode(content: Content, encoding: str | None) -> Text:
    """The text, once all of it has proved valid."""
    chosen = encoding or _evident_encoding(content) or _guess_code_page(content)

    def blocks() -> Iterator[str]:
        return in_whole_lines(_decoded(content, chosen), "\r", "\n", content)

    if content.held is None:
        text = Text(content, chosen, blocks)
        for _ in _decoded(content, chosen):
            pass
    else:
        text = Text(content, chosen, list(blocks()).__iter__)
    if _is_binary(text.start(1024)):
        raise _not_text(content.name)
    return text


def _decoded(content: Content, encoding: str) -> Iterator[str]:
    decoder = _decoder(content, encoding)
    line, is_at_start = 1, True
    for block in itertools.chain(content.blocks(), [b""]):
        state = decoder.getstate()
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            valid = block[: max(0, len(block) - len(error.object) + error.start)]
            decoder.setstate(state)
            decoder.errors = "replace"
            line += decoder.decode(valid).count("\n")
            raise DataError(
                f"Line {line} of {content.name} is not valid {encoding}. Mend the line, save the "
                "file again as UTF-8, or name its encoding with --encoding."
            ) from None
        except ValueError:
            raise _unknown_encoding(encoding) from None
        if is_at_start:
            text = text.lstrip("\ufeff")
            is_at_start = not text
        line += text.count("\n")
        yield text


def _decoder(content: Content, encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"text".decode(encoding, "ignore")  # Refuses codecs such as hex, which give no text.
        codec = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise _unknown_encoding(encoding) from None
    marks = tuple(mark for mark, marked in _BYTE_ORDER_MARKS.items() if marked == codec)
    if codec in ("utf-16", "utf-32") and not content.start().startswith(marks):
        codec += f"-{sys.byteorder[0]}e"  # Their incremental decoders insist on a mark.
    return codecs.getincrementaldecoder(codec)()


def _evident_encoding(content: Content) -> str | None:
    start = content.start(1024)
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = (start[first::2].count(0) for first in (0, 1))
    if max(even, odd) > 4 * min(even, odd) + len(start) / 32:
        return "utf-16-be" if even > odd else "utf-16-le"
    # A few invalid bytes among valid ones are damage to report, not a sign of another encoding.
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    invalid_bytes = non_ascii = 0
    for block in content.blocks():
        valid = decoder.decode(block)
        invalid_bytes += len(block) - len(valid.encode())
        non_ascii += len(valid) - len(valid.encode("ascii", "ignore"))
    return "utf-8" if invalid_bytes <= non_ascii else None


def _telling_lines(content: Content) -> bytes:
    """The first lines that are not ASCII, wherever in the file they are."""
    lines: list[bytes] = []
    size = 0
    for block in in_whole_lines(content.blocks(), b"\r", b"\n", content):
        for line in itertools.filterfalse(bytes.isascii, block.splitlines()):
            if size > _SAMPLE_BYTES:
                return b"\n".join([*lines, b""])
            lines.append(line)
            size += len(line) + 1
    return b"\n".join(lines)


def _guess_code_page(content: Content) -> str:
    name = content.name
    if _is_binary(content.start(1024).decode("latin-1")):
        raise _not_text(name)
    sample = _telling_lines(content)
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


def _unknown_encoding(encoding: str) -> SettingsError:
    return SettingsError(
        f"--encoding must name a text encoding, such as utf-8 or cp1252. Received: {encoding!r}"
    )


def _not_text(name: str) -> DataError:
    return DataError(
        f"{name} is not a CSV, TSV, XLSX, JSON, JSON Lines, Parquet, XML or text file, or it is "
        "damaged. Export it again as one of those."
    )
