"""The table that gives a text its plain spelling before it is cut into words.

Three engines apply it: Oniguruma in `tokenizers`, Python's in the scorer, and RE2 in a SavedModel.
So the patterns keep to what all three read alike: no flags, and no class such as \\w, \\s or \\b.
None may take more than linear time. Classifiers store the table, so a change needs a second one.
"""

import re
from dataclasses import dataclass
from string import ascii_letters


@dataclass(frozen=True)
class Rule:
    """Replaces the pattern `old` by the text `new`, where it stands between two other patterns.

    `after` must not match what could start another match, since RE2 cannot look ahead.
    """

    old: str
    new: str
    before: str = ""
    after: str = ""

    @property
    def looking_around(self) -> str:
        """A pattern that matches `old` alone, for `tokenizers`, which cannot put back a group."""
        before = self.before and rf"(?:{self.before})\K"
        return f"{before}(?:{self.old}){self.after and f'(?={self.after})'}"

    @property
    def with_groups(self) -> tuple[str, str]:
        """A pattern and its replacement, for Python and RE2."""
        if self.before:
            return f"({self.before})(?:{self.old})", rf"\1{self.new}"
        if self.after:
            return f"(?:{self.old})({self.after})", rf"{self.new}\1"
        return self.old, self.new


def _either(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _followed_by(mark: str, characters: str) -> tuple[str, ...]:
    return tuple(mark + character for character in characters)


def _entity(names: str) -> str:
    return f"&{_either(names)};"


def _tag(names: str) -> str:
    """Only HTML's own names make a tag, and "a<b and c>d" has no attribute."""
    return f"</?{_either(f'{names} {names.upper()}')}(?:{_ATTRIBUTES}|[ ]*/?)>"


_MARKS = {"‘’ʼ´`": "'", "“”„": '"', "…": "...", "–—": "-"}

_ATTRIBUTES = r"[ \n]+[A-Za-z:-]+=[^<>]*"
_BLOCK_TAGS = "p div li ul ol dl dt dd table tr td th h[1-6] hr blockquote pre section article"
_INLINE_TAGS = """a b i u s em strong span font small big sub sup mark del ins strike code center
    img html head body tbody thead o:p"""
_ACCENTS = {"grave": 768, "acute": 769, "circ": 770, "tilde": 771, "uml": 776, "cedil": 807}
_OTHER_ENTITIES = """nbsp ensp emsp thinsp bull middot copy reg trade deg euro pound laquo raquo
    #[0-9]{1,7} #[xX][0-9a-fA-F]{1,6}"""

# A link is printable ASCII, and leaves the sentence its closing mark.
_REST_OF_LINK = r"[!#-;=?-~]*[#$%&+/0-9=A-Z_a-z~-]"
_DOMAINS = "com org net io co ly gl be"
_SITE = rf"[Ww]ww\.|WWW\.|(?:[a-z0-9-]{{1,30}}\.){{1,3}}{_either(_DOMAINS)}/"

_ITEM_STARTS = r"[*•+-] |[0-9]{1,2}[.)] |[A-Za-z]{1,20}:"
_GOES_ON = r"[a-zß-ÿа-я($]|[0-9]{1,4} [a-z]"
_STARTS_NO_ITEM = "and but or nor is was are were of than because which"
_ENDS_NO_ITEM = """a an the my our your their its and but or nor of at from as than because if
    when is was are were very really quite not I we they"""
_SELDOM_ENDS_AN_ITEM = "in on to for with by that so too no be been have has had"

# Each group of rules comes with the strings of which a text needs one for them to change it.
# Among the line breaks, \v is one that stays, \f one that only wraps a line, and \r one in doubt.
SPELLING: tuple[tuple[tuple[str, ...], tuple[Rule, ...]], ...] = (
    (("\\",), (Rule(r"(?:\\\\?r)?\\\\?n", "\n"), Rule(r"\\", "", after="['\"]"))),
    (
        _followed_by("&", f"#{ascii_letters}"),
        (
            Rule("&(?:amp;|#0?38;)+", "&"),
            Rule(_entity("#0?39 #x27 apos [lr]squo #821[67] #x201[89]"), "'"),
            Rule(_entity("#0?34 #x22 quot [lr]dquo #822[01] #x201[cCdD]"), '"'),
            Rule(_entity("hellip #8230"), "..."),
            Rule(_entity("[mn]dash #821[12]"), "-"),
            Rule(_entity("lt #60 #x3[cC]"), "<"),
            Rule(_entity("gt #62 #x3[eE]"), ">"),
            Rule(_entity("#10 #x0?[aA]"), "\n"),
            Rule(_entity("#233 #x[eE]9"), "é"),
            *(Rule(f"{name};", chr(mark), before="&[A-Za-z]") for name, mark in _ACCENTS.items()),
            Rule("&", "", after="[A-Za-z][\u0300-\u0327]"),
            Rule(_entity(_OTHER_ENTITIES), " "),
        ),
    ),
    (("â€™",), (Rule("â€™", "'"),)),
    *((tuple(marks), (Rule(f"[{marks}]", plain),)) for marks, plain in _MARKS.items()),
    (("\r",), (Rule(r"\r\n?", "\n"),)),
    (
        _followed_by("<", f"/!{ascii_letters}"),
        (
            Rule(_tag("br") + r"\n?", "\n"),
            Rule(_tag(_BLOCK_TAGS), "\v"),
            Rule(
                "<style[^<>]*>[^<]*</style>|<script[^<>]*>[^<]*</script>|<!--[^<>]*-->|"
                f"<[A-Za-z]+{_ATTRIBUTES}>|{_tag(_INLINE_TAGS)}",
                " ",
            ),
        ),
    ),
    (("://",), (Rule(f"(?:https?|Https?|HTTPS?)://{_REST_OF_LINK}", " "),)),
    (
        ("ww", "WW", *(f"{domain}/" for domain in _DOMAINS.split())),
        (Rule(f"(?:{_SITE}){_REST_OF_LINK}", " ", before="^|[^A-Za-z0-9]"),),
    ),
    ((" \n", "\n ", "\t"), (Rule(r"[ \t]{0,8}\n[ \t]*", "\n"),)),
    (("\n",), (Rule(r"\n\n+", "\v"), Rule(r"\n", "\v", after=_ITEM_STARTS))),
    (
        ("\n",),
        (
            Rule(r"\n", "\f", after=f"{_either(_STARTS_NO_ITEM)} "),
            Rule(r"\n", "\f", before=f",| {_either(_ENDS_NO_ITEM)}"),
            # Who ends a sentence with a mark has ended none without one.
            Rule(r"\n", "\f", after=rf"(?:{_GOES_ON})[^\n\v\f.!?]{{0,200}}[.!?]"),
            Rule(r"\n", "\r", after=_GOES_ON),
        ),
    ),
    (
        ("\r", "\f"),
        (
            Rule(r"\r", "\f", before=rf"[^\n\r\v]{{24}}| {_either(_SELDOM_ENDS_AN_ITEM)}"),
            # After one wrapped line, the next full one is wrapped too, whatever follows it.
            Rule(r"\n", " ", before=r"\f[^\n\r\v\f]{24,100}"),
            Rule(r"\f", " "),
            Rule(r"\r", "\n"),
        ),
    ),
)
RULES = tuple(rule for _, rules in SPELLING for rule in rules)
HINTS = frozenset(hint for hints, _ in SPELLING for hint in hints)

_COMPILED = [
    (
        hints if len(hints) < len(ascii_letters) else hints[0][0],  # the mark alone is found faster
        [(re.compile(rule.with_groups[0]), rule.with_groups[1]) for rule in rules],
    )
    for hints, rules in SPELLING
]


def respell(text: str) -> str:
    """Apply the table, as a tokenizer with `spelling` does first of all."""
    for hints, rules in _COMPILED:
        for hint in hints:
            if hint in text:
                for old, new in rules:
                    # A search that finds nothing is several times faster than a `sub`.
                    text = old.sub(new, text) if old.search(text) else text
                break
    return text
