"""Where a text's segments start: the marks and words, and the role that each token gets.

A segment is a sentence, or one side of a contrast. `layers.Segments` applies the roles.
"""

import re

# A question is no end, since in a review its answer follows: "The soup? Awful."
ENDS = ".!;…。！；।؛۔"
CONTRASTS = [
    "but",
    "however",
    "whereas",
    "pero",
    "sino",
    "mais",
    "cependant",
    "aber",
    "jedoch",
    "sondern",
    "però",
    "porém",
    "maar",
    "tetapi",
    "tapi",
    "namun",
    "nhưng",
    "но",
    "однако",
    "але",
    "ale",
    "ancak",
    "fakat",
    "ama",
    "لكن",
    "但",
    "却",
    "卻",
]
CONCESSIONS = [
    "although",
    "though",
    "despite",
    "aunque",
    "obwohl",
    "sebbene",
    "embora",
    "hoewel",
    "meskipun",
    "walaupun",
    "хотя",
    "虽",
    "雖",
]
ABBREVIATIONS = ["mr", "mrs", "ms", "dr", "st", "vs", "approx", "sr", "sra", "mme", "hr"]

_BOUNDARY = re.compile(
    rf"(?<=[{ENDS}]){''.join(rf'(?<![ ]{word}[.])' for word in ABBREVIATIONS)}\s+|\n"
    rf"|\s(?=(?:{'|'.join(CONTRASTS + CONCESSIONS)})\b,?\s+\w)",
    re.IGNORECASE,
)


def split_segments(text: str) -> list[str]:
    """Cut a text about where the network would, for uses that have no vocabulary at hand."""
    parts = (part.strip() for part in _BOUNDARY.split(text))
    return [part for part in parts if any(map(str.isalnum, part))]
