"""Train from TensorFlow Datasets, on any Keras backend.

python examples/train_from_tfds.py --dataset semeval14_restaurants
"""

import argparse

import tensorflow_datasets as tfds

import keras_lfm
from keras_lfm.data.tfds import encode_batches, examples_from_dataset  # registers the builders
from keras_lfm.text import load_vocabulary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="sample", help="a TFDS name from docs/datasets.md")
    parser.add_argument("--embeddings", default="none", help="a hub name, a path or none")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--data-dir", help="where TFDS keeps prepared datasets")
    args = parser.parse_args()

    train, test = tfds.load(args.dataset, split=["train", "test"], data_dir=args.data_dir)

    # The classifier takes the dataset as it is.
    classifier = keras_lfm.AspectClassifier(embeddings=args.embeddings, epochs=args.epochs)
    classifier.fit(train)
    print("I love the pizza:", classifier.predict(["I love the pizza"])[0])

    # The plain Keras model takes token ids.
    examples = examples_from_dataset(train)
    vocabulary = load_vocabulary(args.embeddings, examples.texts)
    model = keras_lfm.build_model(
        vocabulary_size=vocabulary.tokenizer.size,
        num_aspects=len(examples.aspects),
        embeddings=vocabulary.vectors,
    )
    encode = vocabulary.tokenizer.encode
    # The batches shuffle themselves, so Keras need not.
    model.fit(encode_batches(train, encode, shuffle=True), epochs=args.epochs, shuffle=False)
    scores = model.evaluate(encode_batches(test, encode), return_dict=True, verbose=0)
    print(f"Test loss of the plain model: {scores['loss']:.3f}")


if __name__ == "__main__":
    main()
