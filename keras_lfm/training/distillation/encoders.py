"""Opening a Hugging Face encoder, and refusing one that would teach nonsense."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from keras_lfm.errors import DownloadError, ModelError

_MOST_TOKENS = 512


def read_encoder(source: str) -> tuple[Any, Any]:
    """The encoder and the tokenizer that `source` names, on the hub or as a folder."""
    folder = Path(source).expanduser()
    name = str(folder) if folder.is_dir() else source
    try:
        with quietly():
            # Never a model's own code: a name that a user mistypes may be a stranger's.
            encoder, report = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Its own errors, the hub's, its HTTP library's and those of each file format come through.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise (ModelError if folder.is_dir() else DownloadError)(
            f"Cannot open the teacher {source} ({reason}). Give --teacher the name of an encoder "
            "on the Hugging Face hub, or a folder that `save_pretrained` wrote."
        ) from error
    if fault := _fault(encoder, tokenizer, report["missing_keys"]):
        raise ModelError(f"The teacher {source} {fault}")
    return encoder, tokenizer


def longest_input(encoder: Any, tokenizer: Any) -> int:
    """The most tokens that the encoder is given at once."""
    positions = getattr(encoder.config, "max_position_embeddings", 0)
    # Some encoders keep two positions for themselves, and some say -1 for "no limit".
    own_limit = positions - 2 if positions > 0 else _MOST_TOKENS
    return int(min(_MOST_TOKENS, tokenizer.model_max_length, own_limit))


@contextmanager
def quietly() -> Iterator[None]:
    """Without the progress bars and reports of `transformers`, which others may want back."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _fault(encoder: Any, tokenizer: Any, missing: set[str]) -> str | None:
    if encoder.config.is_encoder_decoder or not hasattr(encoder.config, "hidden_size"):
        return "is no text encoder. Choose one like BERT, RoBERTa or MPNet."
    # Missing weights are made up at random. The pooler's do not matter, since it is not used.
    if made_up := sorted(name for name in missing if "pooler" not in name):
        return (
            f"lacks {len(made_up)} of its weights, such as {made_up[0]}. Save it again with "
            "`save_pretrained`, or choose another."
        )
    # Without its files, a tokenizer is made up that knows only the special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        return "has no tokenizer.json. Save its tokenizer in the same folder, or choose another."
    if len(tokenizer) > (rows := len(encoder.get_input_embeddings().weight)):
        return (
            f"has vectors for {rows:,} tokens, and its tokenizer has {len(tokenizer):,}. Save it "
            "with its own tokenizer."
        )
    return None
