"""`analyze` on the shipped example, which is trained on once, and what later runs keep."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest

import keras_lfm
from keras_lfm.cli.main import main
from keras_lfm.workflows.aspect_file import read_aspects, read_descriptions

REVIEWS = Path(__file__).parents[2] / "examples" / "reviews.csv"
FLAGS = ["--by", "site", "--date", "date", "--rating", "stars"]

pytestmark = pytest.mark.many_trainings


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "analysis"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("keras_lfm.text.hub.fetch", None)
        return folder, keras_lfm.analyze(REVIEWS, folder, by="site", date="date", rating="stars")


@pytest.fixture
def trainings(analysed, tmp_path, monkeypatch):
    """A copy of the analysis, in which a training only renames the first model's aspects."""
    shutil.copytree(analysed[0], tmp_path / "analysis")
    monkeypatch.chdir(tmp_path)
    trained = []

    def train(aspects, *texts, **options):
        trained.append(names := read_descriptions(aspects)[0])
        changes = {"aspects": [*names], "guessed_aspects": [*names], "descriptions": names}
        return SimpleNamespace(save=lambda folder: edit_model(**changes))

    monkeypatch.setattr("keras_lfm.workflows.analyze.train_from_descriptions", train)
    return trained


def edit_model(**changes):
    path = Path("analysis/model/metadata.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rename_food():
    path = Path("analysis/aspects.toml")
    path.write_text(path.read_text("utf-8").replace('"food" =', '"meals" ='), "utf-8")


def check_rows(count):
    """Say that the first rows all complain of the first aspect, and return its name."""
    workbook = openpyxl.load_workbook("analysis/check.xlsx")
    header, *rows = workbook.active.rows
    for row in rows[:count]:
        row[2].value, row[-1].value = "negative", "yes"
    workbook.save("analysis/check.xlsx")
    return header[2].value


def test_the_example_gives_what_was_put_into_it(analysed):
    folder, summary = analysed
    written = {path.name for path in folder.glob("[!.]*")}
    assert written == {"aspects.toml", "model", "predictions.xlsx", "summary.html", "check.xlsx"}
    classifier = keras_lfm.load(folder / "model")
    assert classifier.guessed_aspects == tuple(read_aspects(folder / "aspects.toml"))
    soup, waiter = classifier.predict(["The soup was delicious.", "Our waiter was very rude."])
    assert soup == {"food": "positive"}
    ((service, polarity),) = waiter.items()
    assert polarity == "negative"
    assert (service, "Harbour", "rising") in [
        (each.aspect, each.group, each.direction) for each in summary.trends
    ]
    assert summary.checked is None


def test_checked_rows_correct_the_rates_without_a_training(analysed, trainings, capsys):
    aspect = check_rows(60)
    sheet = Path("analysis/check.xlsx").read_bytes()
    assert main(["analyze", str(REVIEWS), *FLAGS]) == 0
    printed = capsys.readouterr().out
    assert "Corrected with 60 labelled texts" in printed
    assert str(Path("analysis/summary.html")) in printed
    assert (trainings, Path("analysis/check.xlsx").read_bytes()) == ([], sheet)
    before, after = (
        next(row.figures for row in each.rows() if row.aspect == aspect).complaints.value
        for each in (analysed[1], keras_lfm.analyze(REVIEWS))
    )
    assert before < 0.5 < after


def test_new_aspects_are_learned_and_no_edit_is_lost(trainings):
    check_rows(40)
    rename_food()
    Path("analysis/predictions.xlsx").write_text("my notes")
    for _ in range(2):
        assert keras_lfm.analyze(REVIEWS).checked == 40
    assert len(trainings) == 1
    assert Path("analysis/predictions-old-1.xlsx").read_text() == "my notes"
    assert [path.name for path in Path("analysis").glob("check-*")] == ["check-old-1.xlsx"]
    header, first, *_ = openpyxl.load_workbook("analysis/check.xlsx").active.values
    assert (first[header.index("meals")], first[-1]) == ("?", "yes")


def test_a_sample_of_other_reviews_corrects_nothing(trainings):
    check_rows(40)
    lines = REVIEWS.read_text("utf-8").splitlines(keepends=True)[:300]
    Path("new.csv").write_text("".join(lines) + "2025-06-01,Harbour,3," + "ok " * 11_000, "utf-8")
    assert keras_lfm.analyze("new.csv").checked is None
    assert Path("analysis/check-old-1.xlsx").exists()
    # The last review is too long for a workbook's cell.
    assert len(Path("analysis/predictions.csv").read_text("utf-8").splitlines()) == 301
    assert not Path("analysis/predictions.xlsx").exists()
    assert not trainings


def test_a_model_with_labels_behind_it_is_not_replaced(trainings):
    edit_model(guessed_aspects=[])
    rename_food()
    with pytest.raises(keras_lfm.SettingsError, match="has learned from labels"):
        keras_lfm.analyze(REVIEWS)
    assert not trainings
