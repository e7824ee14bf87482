"""Use the layers in a model of your own: here, one that only asks whether a review complains."""

import keras
import numpy as np

import keras_lfm
from keras_lfm.layers import ChunkMerge, ChunkRelation, NGramConv, SubspaceChunk
from keras_lfm.text import load_vocabulary


def main() -> None:
    keras.utils.set_random_seed(0)
    examples = keras_lfm.read_examples("sample")
    tokenizer = load_vocabulary("none", examples.texts).tokenizer
    token_ids = keras.utils.pad_sequences(tokenizer.encode(examples.texts), padding="post")
    complains = np.any(examples.labels == keras_lfm.CLASSES.index("negative"), axis=1)

    ids = keras.Input((None,), dtype="int32")
    vectors = keras.layers.Embedding(tokenizer.size, 32, mask_zero=True)(ids)
    features = NGramConv(num_kernels=24, kernel_sizes=(1, 2))(vectors)
    chunks = SubspaceChunk(num_chunks=4)(features)
    encodings, chunk_weights = ChunkRelation("sigmoid", return_weights=True)(chunks)
    enriched = ChunkMerge()([features, encodings])
    model = keras.Model(ids, keras.layers.Dense(1, activation="sigmoid")(enriched))

    model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
    model.fit(token_ids, complains.astype("float32"), epochs=8, validation_split=0.2, verbose=2)

    weights = keras.Model(ids, chunk_weights).predict(token_ids[:1], verbose=0)
    print(f"Chunk weights of {examples.texts[0]!r}: {weights[0].round(2)}")


if __name__ == "__main__":
    main()
