"""Train a classifier, score it, save it, and use it again."""

import argparse
import os

import keras_lfm
from keras_lfm.data import catalogue

REVIEWS = [
    "I love the pizza",
    "The waiter was rude and the bill was outrageous.",
    "Cozy little room, and the staff could not be friendlier.",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="sample", help="a dataset's name or a labelled file")
    parser.add_argument("--embeddings", default="auto", help="other word vectors than the preset's")
    parser.add_argument("--preset", default="auto", help='"none" starts from random kernels')
    parser.add_argument("--out", default="models/example", help="the classifier's folder")
    args = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # no notes on missing GPUs

    examples = keras_lfm.read_examples(args.dataset)
    classifier = keras_lfm.AspectClassifier(embeddings=args.embeddings, preset=args.preset)
    classifier.fit(examples).save(args.out)

    print(f"Validation micro-F1: {classifier.validation_scores.micro_f1:.1%}")
    if catalogue.is_dataset_name(args.dataset):
        test = args.dataset.partition(":")[0] + ":test"
        print(f"Test micro-F1: {classifier.evaluate(test).micro_f1:.1%}")

    classifier = keras_lfm.load(args.out)
    for review, verdicts in zip(REVIEWS, classifier.predict(REVIEWS), strict=True):
        print(f"{review} -> {verdicts}")
    print(f"Saved as {args.out}")


if __name__ == "__main__":
    try:
        main()
    except keras_lfm.Error as error:
        raise SystemExit(error) from None
