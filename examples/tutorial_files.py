"""Write the four files of docs/tutorial.md into the current folder.

The texts are the packaged sample: model-written and model-labelled. Sites and dates are made up.
"""

import csv
import datetime
import random
from pathlib import Path

import xlsxwriter

import keras_lfm


def write_sheet(examples: keras_lfm.Examples, path: Path) -> None:
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["comment", *examples.aspects])
        for row, (text, labels) in enumerate(zip(examples.texts, examples.labels, strict=True), 1):
            sheet.write_string(row, 0, text)
            sheet.write_row(row, 1, [keras_lfm.CLASSES[own] if own else None for own in labels])


def main() -> None:
    comments, labelled, checked, reviews = paths = [
        Path(name) for name in ("comments.csv", "labelled.xlsx", "checked.xlsx", "reviews.csv")
    ]
    if taken := [path.name for path in paths if path.exists()]:
        raise SystemExit(f"This folder already has {', '.join(taken)}. Run this in an empty one.")
    chance = random.Random(0)
    sample, unseen = keras_lfm.read_examples("sample"), keras_lfm.read_examples("sample:test")
    with comments.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([text] for text in ["comment", *sample.texts])
    write_sheet(sample, labelled)
    write_sheet(unseen.select(chance.sample(range(len(unseen)), 80)), checked)
    with reviews.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["site", "date", "comment"])
        for text in unseen.texts:
            date = datetime.date(2025, chance.randint(4, 6), chance.randint(1, 30))
            writer.writerow([chance.choice(["Harbour", "Old Town"]), date, text])


if __name__ == "__main__":
    main()
