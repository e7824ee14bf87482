"""The flags that name a language model and its server."""

import argparse

from keras_lfm.errors import SettingsError
from keras_lfm.workflows.llm import LLM


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("language model (its key is in OPENAI_API_KEY)").add_argument
    add("--llm", metavar="MODEL", help="send texts to this model; without it nothing is sent")
    add(
        "--base-url",
        metavar="URL",
        help="such as http://localhost:11434/v1 (default: OPENAI_BASE_URL, or else OpenAI)",
    )
    for name, kind, metavar, meaning in [
        ("concurrency", int, "N", "the most requests at once"),
        ("timeout", float, "SECONDS", "how long to wait for an answer"),
        ("retries", int, "N", "how often to repeat a request that failed"),
    ]:
        default = getattr(LLM, name)
        help_text = f"{meaning} (default: {default})"
        add(f"--{name}", type=kind, default=default, metavar=metavar, help=help_text)


def read(args: argparse.Namespace) -> LLM | None:
    if args.llm is not None:
        return LLM(args.llm, args.base_url, args.concurrency, args.timeout, args.retries)
    if args.base_url is not None:
        raise SettingsError("--base-url names only the server. Name its model with --llm.")
    return None
