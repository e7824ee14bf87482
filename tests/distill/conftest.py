import pytest

from keras_lfm.text import load_vocabulary
from tests.tiny import tiny_examples


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny untrained BERT that reads 30 tokens at once."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("encoder")
    learned = load_vocabulary("none", tiny_examples().texts).tokens
    tokens = {token: row for row, token in enumerate([*learned, "[CLS]", "[SEP]", "[MASK]"])}
    transformers.BertTokenizer(tokens).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=32,
        initializer_range=0.1,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return folder
