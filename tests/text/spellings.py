"""Random texts made of what the table of spelling looks for."""

import random

_PARTS = [
    *[
        "\n",
        "\n",
        "\r\n",
        "\r",
        "\v",
        "\f",
        " ",
        " ",
        "\t",
        "\\",
        "\\n",
        "\\r",
        "'",
        '"',
        ",",
        ".",
        "/",
    ],
    *["&", "&amp;", "amp;", "#39;", "&lt;", "&gt;", "&#10;", "&e", "acute;", "&nbsp;", "&#233;"],
    *["<", ">", "<br>", "<p>", "</b>", "<a b=", "<style>", "</style>", "<!--", "-->", "br", "- "],
    *["http://", "www.", "WWW.", "a.com/", "1. ", "12 a", "a:", "and ", " the", " in", "(", "A"],
    *[
        "’",
        "`",
        "“",
        "…",
        "—",
        "â€™",
        "é",
        "я",
        "\u0301",
        "\0",
        "e",
        "sea",
        "a sea of aesop's oases",
    ],
]


def random_spellings(count):
    rng = random.Random(0)
    # Few kinds of part to a text, so that each meets itself and the others.
    return ["".join(rng.choices(rng.sample(_PARTS, 6), k=rng.randrange(16))) for _ in range(count)]
