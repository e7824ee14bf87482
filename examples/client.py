"""Ask `keras-lfm serve` or TensorFlow Serving about some texts, with the standard library alone.

python examples/client.py "Delicious pasta, but the waiter was rude."

If KERAS_LFM_TOKEN is set, it is sent as the bearer token.
"""

import argparse
import json
import os
import sys
import urllib.error
import urllib.request


def predict(model_url: str, texts: list[str]) -> list[dict[str, str]]:
    """For each text, the aspects that it mentions and their polarities."""
    request = urllib.request.Request(
        f"{model_url}:predict",
        data=json.dumps({"instances": texts}).encode(),
        headers={"Content-Type": "application/json"},
    )
    if token := os.environ.get("KERAS_LFM_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
    with urllib.request.urlopen(request, timeout=60) as response:
        rows = json.load(response)["predictions"]
    return [
        {
            aspect: label
            for aspect, label in zip(row["aspects"], row["labels"], strict=True)
            if label != "nil"
        }
        for row in rows
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", metavar="TEXT", nargs="+")
    parser.add_argument("--url", default="http://127.0.0.1:8501/v1/models/model")
    args = parser.parse_args()
    try:
        verdicts = predict(args.url, args.texts)
    except urllib.error.HTTPError as error:
        with error:
            sys.exit(f"The server answered {error.code}: {error.read().decode(errors='replace')}")
    except OSError as error:
        sys.exit(f"No answer from {args.url}: {error}. Is the server running?")
    for verdict in verdicts:
        print(json.dumps(verdict, ensure_ascii=False))


if __name__ == "__main__":
    main()
