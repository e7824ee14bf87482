"""Keep only what a writer said: no non-answer, quoted mail, signature, agent or boilerplate."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

_FILLER = " .,!?-–—_*/\\[]()<>#`'\"…"
_NON_ANSWER = re.compile(
    r"""|n[./ ]{0,2}a|nan|null|nil|undefined|x+|yes|no(pe)?|idk
    |blank|empty|skip(ped)?|deleted|removed|name|ref|div/0|(grand[ ]|sub)?totals?:?
    |(no,?[ ])?(none|nothing)([ ](really|else|more|much|at[ ]all|to[ ](add|say|report)))?
    |no[ ](further[ ]|other[ ]|additional[ ])?
        (comments?|remarks?|feedback|review([ ]text)?|text|opinion|idea|negatives?|positives?)
    |no[ ](answer|response)([ ](given|provided))?|no,?[ ]thanks?([ ]you)?
    |(did[ ]not|didn['’]?t|declined[ ]to|prefer[ ]not[ ]to)[ ](answer|respond|say)
    |not[ ](applicable|answered|provided|specified|stated|sure)|(i[ ])?(do[ ]not|don['’]?t)[ ]know
    |(see|(same[ ])?as)[ ](above|before|previous([ ]answer)?)
    |keine[ ]angabe|nichts|rien|ras|nada|sin[ ]comentarios|niente|nvt|нет|无|没有|""",
    re.VERBOSE,
)
# Alone, "No complaints" is mild praise. Asked for faults, it only declines to name one.
_NON_ANSWER_TO_LEADING = re.compile(
    _NON_ANSWER.pattern
    + r"""|(?=.*(\bno|n['’]?t\b|cannot))((no|not|none|nothing|any(thing)?|can(not|['’]?t)?|could
    |do(n['’]?t|[ ]not)|i|me|my|we|a|the|this|that|there|is|was|are|were|have|had|of|to|at
    |in|for|as|about|all|really|absolutely|honestly|real|major|specific|particular|so|far|yet
    |right|now|present|moment|think|comes?|mind|say|add|else|thing|thanks?|you|complain(ts?)?
    |problems?|issues?|faults?|cons|pros|suggestions?|dislikes?|changes?|improve(ments?)?)\b\W*+)+""",
    re.VERBOSE,
)
_ABOUT_THE_FORM = re.compile(
    r"\b(comments?|question|survey|blank|skipped|unknown|withheld|redacted|unanswered)\b"
    r"|\b(answer(ed)?|respon(d|se))\b(?! (the|my|to|from|time)\b)|^missing( data| value)?$"
    r"|^[\[<(].*[\]>)]$|^-\d+$|^9\d+$",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")

_MAIL = re.compile(r"\w@\w|^>|^---|^____|^From: ", re.MULTILINE)
_SIGNATURE = re.compile(
    r"""\n[ \t]*(?:
        (?i:(?:(?:kind|best|warm|with)\w*[ ])*(?:regards|wishes)
            |(?:yours[ ])?(?:sincerely|faithfully)
            |(?:sent[ ]from[ ]my|get[ ]outlook[ ]for)[ ].{1,40})[,.!]?
        # These also stand in the middle of a text, so a name must follow.
        |(?i:--|(?:many[ ])?thanks,?|thank[ ]you,?|cheers,?|best,)
            \s*\n[A-Z][\w.'-]*(?:[ ][A-Z][\w.'-]*){0,3}
    )[ \t]*(?:\n+(?!P\.?S\b).{1,100}+){0,8}(?=\s*\Z|\n+P\.?S\b)""",
    re.VERBOSE,
)
_AGENT = "agent|operator|(?:chat)?bot|assistant|advis[eo]r|representative"
_CUSTOMER = "customer|visitor|user|client|guest|caller"
_HAS_ROLE = re.compile(rf"\b(?:{_AGENT}|{_CUSTOMER})\b[^:\n]{{0,30}}:", re.IGNORECASE)
_CLOCK = r"(?:[\[(]?\d[\d:/ .-]{3,20}(?:[ap]m)?[\])]? ?)?"
_TURN = re.compile(
    rf"(?:^{_CLOCK}|(?<=\s)(?=(?:{_AGENT}|{_CUSTOMER}):))([^\W\d][\w .()-]{{0,30}}?) ?{_CLOCK}:\s",
    re.IGNORECASE | re.MULTILINE,
)
_TRANSLATION = re.compile(r"\(Translated by Google\)(.*?)(?:\(Original\)|\Z)", re.DOTALL)
_LOST_MEDIA = "The media could not be loaded."
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s| [-|–—]{1,3} ")
_MOST_STUDIED, _MOST_MAIL_LINES = 4_000, 200


def own_words(texts: Sequence[str], *, is_leading: bool = False) -> list[str]:
    """Reduce stripped texts to their writers' words, or to "", by the rules that need no file.

    `is_leading` says that the question asks only for praise, or only for faults.
    """
    # Most texts have none of these marks, and a pattern would cost as much as scoring them.
    kept = [
        _without_others(text)
        if "\n" in text or ":" in text or "(T" in text or _LOST_MEDIA in text
        else text
        for text in texts
    ]
    pattern, longest = (_NON_ANSWER_TO_LEADING, 60) if is_leading else (_NON_ANSWER, 30)
    says_nothing = pattern.fullmatch
    return [
        ""
        if len(text) <= longest and says_nothing(text.replace("\xa0", " ").strip(_FILLER).lower())
        else text
        for text in kept
    ]


def _without_others(text: str) -> str:
    text = text.removeprefix(_LOST_MEDIA).strip()
    if translation := _TRANSLATION.search(text):
        text = translation[1].strip() or text
    if "\n" in text:
        text = _SIGNATURE.sub("", _without_quoted_mail(text) if _MAIL.search(text) else text)
    return (_customers_turns(text) if _HAS_ROLE.search(text) else text).strip()


def _without_quoted_mail(text: str) -> str:
    import quotequail

    # The library's time grows with the square of the lines.
    lines = text.split("\n")
    if not (parts := quotequail.unwrap("\n".join(lines[:_MOST_MAIL_LINES]))):
        return text
    around = "\n".join(parts[side] for side in ("text_top", "text_bottom") if side in parts)
    # A mail that is passed on without a word is itself the message.
    own = around or (parts.get("text", "") if parts["type"] == "forward" else "")
    rest = lines[_MOST_MAIL_LINES:] if "text_bottom" in parts or not around else []
    return "\n".join(line for line in own.split("\n") + rest if not line.startswith(">"))


def _customers_turns(text: str) -> str:
    before, *rest = _TURN.split(text)
    speakers, turns = [speaker.lower() for speaker in rest[::2]], rest[1::2]
    agents, customers = (
        {
            speaker
            for speaker in speakers
            if re.search(rf"\b(?:{role})\b(?! (?:service|support|care))", speaker)
        }
        for role in (_AGENT, _CUSTOMER)
    )
    customers -= agents
    # "Agent: helpful" above "Price: high" is a review under headings. In a chat, people alternate.
    alternates = len(speakers) > len(set(speakers)) > 1
    if not (agents and customers) and not (alternates and agents | customers):
        return text
    writers = customers or set(speakers) - agents
    own = (turn for speaker, turn in zip(speakers, turns, strict=True) if speaker in writers)
    return "\n\n".join(filter(None, map(str.strip, [before, *own])))


@dataclass(frozen=True)
class Habits:
    """What a form or a site wrote into a column, as a sample of its texts shows.

    Attributes:
        placeholders: Whole cells that stand for no answer.
        boilerplate: Lines and sentences that are added to what people wrote, the longest first.
    """

    placeholders: frozenset[str] = frozenset()
    boilerplate: tuple[str, ...] = ()

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        counts = Counter(filter(None, texts))
        distinct = list(counts)[:: len(counts) // _MOST_STUDIED + 1]
        return cls(frozenset(_placeholders(counts)), _boilerplate(distinct))

    def remove(self, texts: list[str]) -> list[str]:
        for piece in self.boilerplate:
            texts = [
                text.replace(piece, "").strip(" \n-|–—") if piece in text else text
                for text in texts
            ]
        if self.placeholders:
            texts = ["" if text in self.placeholders else text for text in texts]
        return texts


def _placeholders(counts: Counter[str]) -> Collection[str]:
    """Find the short phrases that fill a column and say nothing of what the others write about.

    Such a phrase speaks of the form itself, or has mostly words that hundreds of writers never
    use. "Great" fills columns too, but people also write it inside their sentences.
    """
    least = max(5, counts.total() / 10)
    common = [text for text, n in counts.most_common(10) if n >= least and len(text.split()) <= 10]
    found = {text for text in common if _ABOUT_THE_FORM.search(text)}
    if len(found) < len(common):
        others = {" ".join(_WORD.findall(text.lower())) for text in counts if text not in common}
        if len(others) >= 300:
            used = set(" ".join(others).split())
            for text in common:
                words = _WORD.findall(text.lower())
                if 2 * sum(word not in used for word in words) > len(words):
                    found.add(text)
    return found


def _boilerplate(texts: list[str]) -> tuple[str, ...]:
    """Find what most texts share, and the long lines that too many share for it to be chance."""
    sentences = [set(map(str.strip, _SENTENCE_END.split(text))) for text in texts]
    shared = Counter(sentence for own in sentences for sentence in own)
    # Only a text with words of its own shows that the rest was added. Numbers are not enough.
    showing = {
        rest: i
        for i, own in enumerate(sentences)
        if (rest := tuple(_WORD.findall(" ".join(sorted(s for s in own if shared[s] == 1)))))
    }.values()
    shared = Counter(sentence for i in showing for sentence in sentences[i])
    lines = Counter(
        line for i in showing for line in set(map(str.strip, texts[i].split("\n"))) if line
    )
    found = {
        piece
        for piece, n in shared.items()
        # A heading such as "Cons:" or "Food: 5" is part of what was said.
        if 2 * n >= len(texts) + 3 and " " in piece and (":" not in piece or piece.count(" ") > 3)
    }
    least = max(5, len(texts) / 200)
    found |= {line for line, n in lines.items() if n >= least and line.count(" ") >= 4}
    return tuple(sorted(found, key=lambda piece: (-len(piece), piece)))
