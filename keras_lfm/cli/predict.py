"""Add a column of predictions per aspect to a file of texts."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

import keras_lfm
from keras_lfm.cli import data_options
from keras_lfm.data import writing
from keras_lfm.data.names import PREDICTION_PREFIX
from keras_lfm.data.reading import read_unlabelled
from keras_lfm.data.texts import find_text_column
from keras_lfm.data.wording import counted, listing
from keras_lfm.evidence import Explanation
from keras_lfm.messages import logger

Column = tuple[str, list[Any]]
"""A name, and a value for each text."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved classifier")
    parser.add_argument("file", metavar="FILE", help="a file, a dataset's name, or - for stdin")
    parser.add_argument(
        "--out",
        metavar="FILE",
        default=writing.STANDARD_OUTPUT,
        help="a .csv, .tsv, .jsonl, .json, .parquet or .xlsx file (default: CSV on stdout)",
    )
    parser.add_argument(
        "--explain",
        action="store_true",
        help="add the phrases behind each verdict: pred_evidence to read, pred_explanation as JSON",
    )
    data_options.add_arguments(parser, labelled=False)


def run(args: argparse.Namespace) -> None:
    writing.check_target(args.out, args.file)
    table, texts = read_unlabelled(args.file, "test", data_options.options(args))
    writing.check_fits(table, args.out)

    classifier = keras_lfm.load(args.model)
    if args.explain:
        # Offsets must fit the cells as they are, not the tidied texts.
        cells = table.strings(find_text_column(table, args.text_column))
        texts = [cell if text else "" for cell, text in zip(cells, texts, strict=True)]
    distinct = list(dict.fromkeys(filter(None, texts)))
    answers = _explain(classifier, distinct) if args.explain else _predict(classifier, distinct)

    result, renamed = table, []
    for name, values in answers:
        value_of = dict(zip(distinct, values, strict=True))
        result = writing.with_columns(result, {name: [value_of.get(text) for text in texts]})
        if result.header[-1] != name:
            renamed.append(result.header[-1])
    if renamed:
        logger.warning("The input has predictions already. The new ones are %s.", listing(renamed))
    if args.explain:
        writing.check_fits(result, args.out)
    writing.write_table(result, args.out)
    if args.out != writing.STANDARD_OUTPUT:
        logger.info("Wrote %s to %s.", counted(len(result), "row"), args.out)


def _predict(classifier: "keras_lfm.AspectClassifier", texts: list[str]) -> list[Column]:
    return _verdict_columns(classifier.aspects, classifier.predict(texts))


def _explain(classifier: "keras_lfm.AspectClassifier", texts: list[str]) -> list[Column]:
    explanations = classifier.explain(texts)
    verdicts = [
        {aspect: evidence.polarity for aspect, evidence in explanation.aspects.items()}
        for explanation in explanations
    ]
    return [
        *_verdict_columns(classifier.aspects, verdicts),
        (PREDICTION_PREFIX + "evidence", [_in_words(each) for each in explanations]),
        (PREDICTION_PREFIX + "explanation", [_as_json(each) for each in explanations]),
    ]


def _verdict_columns(aspects: Sequence[str], verdicts: Sequence[Mapping[str, str]]) -> list[Column]:
    return [
        (PREDICTION_PREFIX + aspect, [verdict.get(aspect) for verdict in verdicts])
        for aspect in aspects
    ]


def _in_words(explanation: Explanation) -> str | None:
    """Such as "food: not | tasty; service: rude", the phrases in the order of the text."""
    parts = []
    for aspect, evidence in explanation.aspects.items():
        if phrases := sorted(evidence.phrases, key=lambda phrase: phrase.start):
            parts.append(f"{aspect}: {' | '.join(phrase.text for phrase in phrases)}")
    return "; ".join(parts) or None


def _as_json(explanation: Explanation) -> dict[str, Any]:
    return {name: value for name, value in explanation.to_dict().items() if name != "text"}
