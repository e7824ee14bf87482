"""Replay a language model's recorded answers through `label`, to make sheets to train on.

    python benchmarks/replay_labels.py FOLDER --out replayed

FOLDER holds a file such as restaurants-0-shot.jsonl for each set of answers, with `text` and
`labels` in each line. A server on loopback gives those answers back, whatever the prompt says.
So this measures the way from answers to a classifier, and says nothing of our own prompt.
"""

import argparse
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import keras_lfm

# A recorded answer with two polarities for one aspect is replayed as a bad answer.
WORDS = dict(enumerate(keras_lfm.CLASSES)) | {-1: "conflict"}


def replay(recorded: keras_lfm.Examples, model: str, sheet: Path) -> None:
    answers = {
        text: {aspect: WORDS[label] for aspect, label in zip(recorded.aspects, row, strict=True)}
        for text, row in zip(recorded.texts, recorded.labels.tolist(), strict=True)
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = {"content": json.dumps(answers[request["messages"][-1]["content"]])}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        llm = keras_lfm.LLM(model, base_url=f"http://127.0.0.1:{server.server_port}/v1")
        aspects = dict.fromkeys(recorded.aspects, "")
        keras_lfm.label(
            aspects, recorded.texts, llm=llm, out=sheet, n=len(recorded), overwrite=True
        )
        server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the recorded answers")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/replayed"))
    parser.add_argument("--llm", default="Gemma-3-27B", help="the model that gave the answers")
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    for path in sorted(args.folder.glob("*-shot.jsonl")):
        # The name keeps one set's answers from being reused for another of the same texts.
        model = f"{args.llm} ({path.stem}, replayed)"
        replay(keras_lfm.read_examples(path), model, args.out / f"{path.stem}.xlsx")


if __name__ == "__main__":
    main()
