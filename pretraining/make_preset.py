"""Make a preset from a folder of texts. Run it again to go on where it was stopped.

    python pretraining/make_preset.py TEXTS --out my-preset
    keras-lfm train comments.xlsx --preset my-preset

docs/pretraining.md explains the stages.
"""

import argparse
import os
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

import torch
from corpus import Corpus, read_corpus
from lessons import Lessons
from student import Student, train
from teachers import SUBJECT_TEACHER, opinion_teacher, read_opinions, read_subjects

from keras_lfm.text import Vocabulary, load_vocabulary
from keras_lfm.text.presets import ENGLISH_PRESET, read_preset, write_preset

_LONGEST_TEXT_TOKENS = 64


def shards_to_read(corpus: Corpus, vocabulary: Vocabulary, words: int) -> list[list[str]]:
    """List what the teachers read, with the texts of each source sorted by their length."""
    whole_words = [t for t in vocabulary.tokens if t.isascii() and t.isalpha() and len(t) > 2]
    shards = []
    for texts in corpus.readings(words, whole_words):
        by_length = sorted(zip(map(len, vocabulary.tokenizer.encode(texts)), texts, strict=True))
        shards.append([text for length, text in by_length if 0 < length <= _LONGEST_TEXT_TOKENS])
    return [shard for shard in shards if shard]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("texts", type=Path, help='a folder of .jsonl or .jsonl.gz files, with "text" and "stars"')
    add("--out", type=Path, required=True, help="the preset's folder")
    add("--start", default=ENGLISH_PRESET, metavar="PRESET", help="the preset to go on from")
    add("--labelled", metavar="DATA", help="texts with labels for aspects")
    add("--held-out", type=Path, metavar="FILE", help="one text a line; teach nothing like them")
    add("--words", type=int, default=900_000, help="the most that teachers read of the folder")
    add("--epochs", type=int, default=9)
    add("--work", type=Path, help="the folder for finished stages (default: OUT.work)")
    args = parser.parse_args()

    work = args.work or args.out.with_name(f"{args.out.name}.work")
    work.mkdir(parents=True, exist_ok=True)
    held_out = args.held_out.read_text("utf-8").splitlines() if args.held_out else []
    corpus = read_corpus(args.texts, args.labelled, held_out)
    start = read_preset(args.start)
    vocabulary, meanings = start.vocabulary, load_vocabulary(SUBJECT_TEACHER, [])
    if meanings.vectors is None or meanings.tokens != vocabulary.tokens:
        raise SystemExit(f"The preset {args.start} must have the tokens of {SUBJECT_TEACHER}.")
    shards = shards_to_read(corpus, vocabulary, args.words)

    subjects = read_subjects(shards, work / "subjects")
    opinions = read_opinions(opinion_teacher(corpus, work / "teacher"), shards, work / "opinions")
    lessons = Lessons(corpus, vocabulary.tokenizer, shards, opinions, subjects)
    torch.manual_seed(0)
    student = Student(start, meanings.vectors, len(corpus.aspects))
    train(student, lessons, args.epochs, work / "student.pt")
    write_preset(args.out, vocabulary.tokens, *student.preset_arrays())
    print(f"Saved the preset as {args.out}")


if __name__ == "__main__":
    main()
