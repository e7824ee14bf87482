"""Whether verdicts outlast a change of spelling, and which texts are withheld for their language.

    keras-lfm train semeval14-restaurants --out model
    python benchmarks/spelling.py model semeval14-restaurants

Only the sentences that a spelling changes count towards its share.
"""

import argparse
import html
import re
import textwrap
from collections.abc import Callable, Sequence

import numpy as np

import keras_lfm

LONG_SENTENCE_WORDS = 8


def _in_the_middle(text: str, change: Callable[[str], str]) -> str:
    words = text.split(" ")
    words[len(words) // 2] = change(words[len(words) // 2])
    return " ".join(words)


def _curly(text: str) -> str:
    return re.sub(r'(^|\s)"', "\\1\u201c", text).replace('"', "\u201d").replace("'", "\u2019")


SPELLINGS: dict[str, Callable[[str], str]] = {
    "HTML entities": html.escape,
    "HTML entities, escaped twice": lambda text: html.escape(html.escape(text)),
    "HTML tags": lambda text: f"<p>{_in_the_middle(text, '<b>{}</b>'.format)}<br /></p>",
    "a link at the end": lambda text: f"{text} https://example.org/photos/great-pizza.jpg?id=7",
    "a link in the middle": lambda text: _in_the_middle(text, "www.example.org/menu {}".format),
    "curly apostrophes and quotes": _curly,
    "a literal \\n at each end": lambda text: f"\\n{text}\\n",
    "wrapped at 72": lambda text: textwrap.fill(text, 72),
    "wrapped at 40": lambda text: textwrap.fill(text, 40),
    "wrapped at 40, with a literal \\n": lambda text: "\\n".join(textwrap.wrap(text, 40)),
    "one line break in the middle": lambda text: _in_the_middle(text, "\n{}".format),
    "no apostrophes": lambda text: re.sub(r"(?<=\w)'(?=\w)", "", text),
}


def report_spellings(classifier: keras_lfm.AspectClassifier, texts: Sequence[str]) -> None:
    print("| Spelling | Sentences changed | Same tokens | Same verdicts |\n|---|--:|--:|--:|")
    line_break = classifier.tokenizer.encode(["|"])[0][0]

    def tokens(texts: Sequence[str]) -> list[list[int]]:
        """A line break before or after a whole text is read as nothing."""
        sequences = (ids * (ids != line_break) for ids in classifier.tokenizer.encode(texts))
        return [np.trim_zeros(ids).tolist() for ids in sequences]

    for name, respell in SPELLINGS.items():
        plain = [text for text in texts if respell(text) != text]
        changed = [respell(text) for text in plain]
        shares = [
            np.mean([one == other for one, other in zip(read(plain), read(changed), strict=True)])
            for read in (tokens, classifier.predict)
            if plain
        ]
        print(f"| {name} | {len(plain)} |", *(f"{share:.1%} |" for share in shares))


def report_withheld(
    classifier: keras_lfm.AspectClassifier, name: str, texts: Sequence[str]
) -> None:
    withheld = classifier.in_other_language(texts)
    is_long = np.array([len(text.split()) >= LONG_SENTENCE_WORDS for text in texts])
    has_verdict = np.array([bool(verdicts) for verdicts in classifier.predict(texts)])
    print(
        f"| {name} | {len(texts)} | {withheld.mean():.2%} | {withheld[is_long].mean():.2%} "
        f"| {has_verdict.mean():.1%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", help="a saved classifier")
    parser.add_argument("data", help="a labelled file, or a dataset's name for its test split")
    parser.add_argument(
        "--others",
        nargs="*",
        default=["semeval16-restaurants-es"],
        help="more data whose withheld share to give (default: %(default)s)",
    )
    args = parser.parse_args()

    classifier = keras_lfm.load(args.model)
    texts = {
        name: keras_lfm.read_examples(name, split="test").texts
        for name in (args.data, *args.others)
    }
    report_spellings(classifier, texts[args.data])
    print(
        f"\n| Data | Texts | Withheld | Of {LONG_SENTENCE_WORDS} words or more | With a verdict |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, own in texts.items():
        report_withheld(classifier, name, own)


if __name__ == "__main__":
    main()
