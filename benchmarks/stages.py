"""Where the fast scorer's time goes: processor time for each stage, on one thread.

python benchmarks/stages.py MODEL reviews.txt.gz [--precision exact] [--texts 100000]
"""

import argparse
import gzip
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import keras_lfm
from keras_lfm.classifier.runner import PRECISIONS
from keras_lfm.scoring.kernels.arrays import aligned_empty
from keras_lfm.scoring.kernels.ngrams import NGramReader
from keras_lfm.scoring.scorer import Scorer
from keras_lfm.scoring.threads import plan_chunks
from keras_lfm.text.inputs import as_texts


def time_stages(scorer: Scorer, texts: Sequence[str]) -> dict[str, float]:
    """Seconds for each stage, and for the whole job in a run of its own."""
    seconds: dict[str, float] = defaultdict(float)

    def timed(stage: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.process_time()
        result = function(*arguments)
        seconds[stage] += time.process_time() - start
        return result

    stages, table = scorer.stages, scorer.stages.table
    timed("whole job", lambda: scorer.score_texts(as_texts(texts)))
    chunks = timed("check and plan", lambda: plan_chunks(as_texts(texts)))
    # One kernel does the table, the context and attention, so it also gets a pass for the first.
    table_only = NGramReader(table, None, None, stages.output_shape[0])
    for chunk in chunks:
        ids, offsets = timed("tokenize", scorer.encode, texts[chunk])
        ids, offsets, *_ = timed("cut and merge", scorer.segmenter.cut, ids, offsets)
        rows = aligned_empty((len(offsets) - 1, stages.blocks.width))
        timed("table", table_only.read, table, ids, offsets, rows)
    for chunk in chunks:
        ids, offsets, *_ = cut = scorer.segmenter.cut(*scorer.encode(texts[chunk]))
        rows = aligned_empty((len(offsets) - 1, stages.blocks.width))
        attended = timed("context and attention", stages.ngrams.read, table, ids, offsets, rows)
        timed("block", stages.blocks, rows)
        timed("cut and merge", cut.merge, timed("head", stages.head.classify, rows, attended))
    seconds["context and attention"] -= seconds["table"]
    seconds["whole job"] = seconds.pop("whole job")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path, help="one text a line, plain or .gz")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto")
    parser.add_argument("--texts", type=int, default=100_000, help="the most to read")
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    args = parser.parse_args()

    opener: Any = gzip.open if args.file.suffix == ".gz" else open
    with opener(args.file, "rt", encoding="utf-8") as file:
        texts = [line.rstrip("\n") for line in islice(file, args.texts)]
    scorer = keras_lfm.load(args.model, precision=args.precision, threads=1)._runner.engine()
    if not isinstance(scorer, Scorer):
        parser.error(f"The fast scorer does not cover {args.model}.")
    scorer.score_texts(texts[:1000])
    runs = [time_stages(scorer, texts) for _ in range(args.repeats)]

    tokens = len(scorer.encode(texts)[0]) / len(texts)
    print(f"{len(texts):,} texts of {tokens:.1f} tokens, {scorer.stages.table.rows.dtype} table\n")
    print("| Stage | Microseconds a text | Share |\n|---|---|---|")
    medians = {stage: np.median([run[stage] for run in runs]) for stage in runs[0]}
    for stage, seconds in medians.items():
        share = seconds / medians["whole job"]
        print(f"| {stage} | {1e6 * seconds / len(texts):.2f} | {share:.0%} |")
    print(f"\n{len(texts) / medians['whole job']:,.0f} texts a second")


if __name__ == "__main__":
    main()
