"""Wall time and peak memory of `keras-lfm train` on each backend. Needs a quiet Linux machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from keras_lfm.cli.flags import BACKENDS


def measure(data: str, backend: str) -> tuple[float, float]:
    """Seconds and gigabytes, from the start of the process to the saved classifier."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "keras_lfm", "train", data, "--backend", backend]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--out", folder], stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"Training failed on {backend}.")
    return seconds, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="semeval14-restaurants")
    data = parser.parse_args().data
    costs = {backend: measure(data, backend) for backend in BACKENDS}
    print("| backend | seconds | peak memory |\n|---|---|---|")
    for backend, (seconds, gigabytes) in costs.items():
        print(f"| {backend} | {seconds:.0f} | {gigabytes:.2f} GB |")


if __name__ == "__main__":
    main()
