import pytest

from keras_lfm.common.classes import CLASSES
from keras_lfm.data import read_examples


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as `{text: {aspect: class}}` without the nils."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        examples = read_examples(path, **options)
        assert len(set(examples.texts)) == len(examples)
        return {
            text: {
                aspect: (*CLASSES, "unknown")[label]
                for aspect, label in zip(examples.aspects, row, strict=True)
                if label
            }
            for text, row in zip(examples.texts, examples.labels, strict=True)
        }

    return read
