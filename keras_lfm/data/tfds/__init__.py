"""TensorFlow Datasets. Importing this registers a builder for every dataset of the catalogue.

```python
import tensorflow_datasets as tfds
import keras_lfm.data.tfds

train = tfds.load("semeval14_restaurants", split="train")
mine = tfds.load("keras_lfm_file", split="train", builder_kwargs={"train": "comments.csv"})
```
"""

from keras_lfm.data.tfds.batches import encode_batches
from keras_lfm.data.tfds.builders import FileBuilder
from keras_lfm.data.tfds.records import examples_from_dataset

__all__ = ["FileBuilder", "encode_batches", "examples_from_dataset"]
