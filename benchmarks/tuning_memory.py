"""Memory of `keras-lfm tune` over 20 short trials, and what they leave on disk."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from keras_lfm.cli.flags import BACKENDS

FLAGS = ["--trials", "20", "--seeds", "1", "--epochs", "1"]
SHOWN_TRIALS = (1, 5, 10, 15, 20)


def measure(data: str, backend: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["tune", data, "--out", f"{folder}/model", "--backend", backend, *FLAGS]
        process = psutil.Popen(
            [sys.executable, "-m", "keras_lfm", *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        memory = [process.memory_info().rss for line in process.stderr if line.startswith("Trial")]
        if process.wait():
            sys.exit(f"The search failed on {backend}.")
        disk = sum(path.stat().st_size for path in Path(folder, "model.search").iterdir())
    gigabytes = [f"{memory[trial - 1] / 1e9:.2f} GB" for trial in SHOWN_TRIALS]
    return [backend, *gigabytes, f"{disk / 1e3:.0f} kB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="sample")
    parser.add_argument("--backends", nargs="+", default=BACKENDS)
    args = parser.parse_args()
    print("| backend |", *(f"trial {trial} |" for trial in SHOWN_TRIALS), "on disk |")
    print("|---" * (len(SHOWN_TRIALS) + 2) + "|")
    for backend in args.backends:
        print("|", " | ".join(measure(args.data, backend)), "|", flush=True)


if __name__ == "__main__":
    main()
