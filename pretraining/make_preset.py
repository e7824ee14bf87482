"""Make a preset from a folder of texts. Run it again to go on where it was stopped.

    python pretraining/make_preset.py TEXTS --out my-preset
    keras-lfm train comments.xlsx --preset my-preset

docs/pretraining.md explains the stages.
"""

import argparse
import json
import os
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

import torch
from corpus import read_corpus
from student import NUM_KERNELS, Lessons, Student, train
from teachers import SUBJECT_TEACHER, opinion_teacher, read_opinions, read_subjects

from keras_lfm.text import Vocabulary, load_vocabulary
from keras_lfm.text.presets import write_preset

_LONGEST_TEXT_TOKENS = 64
# Adam's steps have one size for all weights. Larger kernels on smaller vectors give the same
# features, and change that many times more slowly than the head when users train them.
_KERNEL_SCALE = 2.0
# For the same reason, these set how fast the head learns behind the maps.
_MAP_SCALE = 1.4


def save(student: Student, vocabulary: Vocabulary, folder: Path) -> None:
    with torch.no_grad():
        vectors = student.vectors(torch.arange(len(vocabulary.tokens))) / _KERNEL_SCALE
        vectors[0] = 0
        states = _MAP_SCALE * student.to_state.weight.T
        maps = {
            "text_map": _MAP_SCALE * student.to_text.weight.T,
            "token_map": torch.hstack([student.head.polarity_kernel.value, states]),
        }
    weights = {name: each.numpy().reshape(3, NUM_KERNELS, -1) for name, each in maps.items()}
    weights |= {each.name: _KERNEL_SCALE * each.numpy() for each in student.ngrams.kernels}
    weights |= {each.name: each.numpy() for each in student.ngrams.biases}
    write_preset(folder, vocabulary.tokens, vectors.numpy(), weights)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("texts", type=Path, help='a folder of .jsonl or .jsonl.gz files, with "text" and "stars"')
    add("--out", type=Path, required=True, help="the preset's folder")
    add("--labelled", metavar="DATA", help="texts with labels for aspects")
    add("--held-out", type=Path, metavar="FILE", help="one text a line; make up nothing like them")
    add("--words", type=int, default=230_000, help="the most that teachers read of each file")
    add("--epochs", type=int, default=8)
    add("--work", type=Path, help="the folder for finished stages (default: OUT.work)")
    args = parser.parse_args()

    work = args.work or args.out.with_name(f"{args.out.name}.work")
    work.mkdir(parents=True, exist_ok=True)
    held_out = args.held_out.read_text("utf-8").splitlines() if args.held_out else []
    corpus = read_corpus(args.texts, args.labelled, held_out)
    vocabulary = load_vocabulary(SUBJECT_TEACHER, [])
    if not (listing := work / "segments.json").exists():
        words = [t for t in vocabulary.tokens if t.isascii() and t.isalpha() and len(t) > 2]
        found = corpus.segments(args.words, words)
        by_length = sorted(zip(map(len, vocabulary.tokenizer.encode(found)), found, strict=True))
        kept = [text for length, text in by_length if 0 < length <= _LONGEST_TEXT_TOKENS]
        listing.write_text(json.dumps(kept), "utf-8")
    texts = json.loads(listing.read_bytes())

    teacher = opinion_teacher(corpus, work / "teacher")
    taught = read_opinions(teacher, texts, work / "opinions")
    taught |= read_subjects(texts, work / "subjects")
    torch.manual_seed(0)
    student = Student(vocabulary, len(corpus.aspects))
    train(student, Lessons(corpus, vocabulary, texts, taught), args.epochs, work / "student.pt")
    save(student, vocabulary, args.out)
    print(f"Saved the preset as {args.out}")


if __name__ == "__main__":
    main()
