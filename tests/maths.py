"""NumPy references, and ways to run a layer on NumPy arrays."""

import keras
import numpy as np


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def run(layer, inputs, **kwargs):
    outputs = layer(keras.tree.map_structure(keras.ops.convert_to_tensor, inputs), **kwargs)
    return keras.tree.map_structure(keras.ops.convert_to_numpy, outputs)


def randomize(layer, inputs):
    """Build the layer and make every trainable weight count, biases too. Returns them by name."""
    run(layer, inputs)
    rng = np.random.default_rng(0)
    for weight in layer.trainable_weights:
        weight.assign(rng.normal(scale=0.4, size=weight.shape).astype("float32"))
    return {weight.name: weight.numpy() for weight in layer.weights}


def relu(x):
    return np.maximum(x, 0)


def softmax(x):
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def relate(support_a, support_b, values, relation="cosine", pairing="matched", kernel=None):
    """One text's encodings and chunk weights."""
    count, size = values.shape
    rel = {
        "cosine": lambda a, b: a @ b / np.linalg.norm(a) / np.linalg.norm(b),
        "dot": lambda a, b: a @ b / np.sqrt(size),
        "sigmoid": lambda a, b: 1 / (1 + np.exp(-(a @ b) / np.sqrt(size))),
        "bilinear": lambda a, b: a @ kernel @ b,
    }[relation]
    pairs = np.array([[rel(a, b) for b in support_b] for a in support_a])
    if pairing == "matched":
        weights = softmax(np.diag(pairs)) if relation == "bilinear" else np.diag(pairs)
        return np.array([w * v for w, v in zip(weights, values, strict=True)]), weights
    weights = softmax(pairs) if relation == "bilinear" else pairs / count
    return np.array([sum(row[j] * values[j] for j in range(count)) for row in weights]), weights
