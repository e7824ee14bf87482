"""What descriptions say of sentences, and what `train` makes of them. Nothing is trained here."""

import re
from pathlib import Path

import pytest

import keras_lfm
from keras_lfm.cli.main import main
from keras_lfm.common.classes import CLASSES, NIL
from keras_lfm.metrics import decide
from keras_lfm.scoring.descriptions import match_descriptions
from keras_lfm.training.guesses import THRESHOLD
from keras_lfm.workflows.aspect_file import read_descriptions

REVIEWS = str(Path(__file__).parents[2] / "examples" / "reviews.csv")
TWO = '[aspects]\nfood = "dishes, taste"\nservice = "staff, waiting"\n'
SHOP = {
    "delivery": "couriers, parcels and shipping, but not the price",
    "price": "prices and value for money",
    "payment": "paying, Zorvex",
    "overall": "the shop as a whole",
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_sentences_get_the_aspects_that_describe_them():
    expected = {
        "The package arrived two weeks late.": {"delivery": "negative"},
        "Far too expensive.": {"price": "negative"},
        "Quick shipping, but the prices are outrageous.": {
            "delivery": "positive",
            "price": "negative",
        },
        "Zorvex never works.": {"payment": "negative"},
        "I would recommend them to anyone!": {"overall": "positive"},
        "My sister lives in Leeds.": {},
    }
    labels = decide(match_descriptions(SHOP, "overall", [*expected]), THRESHOLD)
    assert [
        {name: CLASSES[label] for name, label in zip(SHOP, row, strict=True) if label != NIL}
        for row in labels
    ] == [*expected.values()]


@pytest.mark.parametrize(
    ("text", "general"),
    [
        (TWO, None),
        (TWO + 'Overall = "the visit"', "Overall"),
        (TWO + 'visit = "the visit as a whole; coming back"', "visit"),
        ('general = "FOOD"\n' + TWO + 'overall = "all"', "food"),
        (TWO + 'general = "service"', "service"),
        (TWO + 'general = "anything else"', "general"),
    ],
    ids=range(6),
)
def test_the_general_aspect_is_marked_or_evident(text, general):
    Path("a.toml").write_text(text)
    descriptions, found = read_descriptions("a.toml")
    assert found == general
    assert ("general" in descriptions) == (general == "general")


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ('[aspects]\nfood = "dishes"', ["--unlabelled", REVIEWS], "One aspect is too few"),
        (TWO + 'price = " - "', ["--unlabelled", REVIEWS], "description of 'price' is empty"),
        ('general = "all"\n' + TWO, ["--unlabelled", REVIEWS], "marks 'all' as general"),
        (TWO + 'overall = "a"\ngeneral = "b"', ["--unlabelled", REVIEWS], "say which one"),
        (TWO, ["--unlabelled", "few.txt"], "only 2 different sentences"),
        (TWO, ["--unlabelled", "spanish.txt"], "not in English.*keras-lfm label"),
        (TWO, [], "--unlabelled reviews.csv"),
        (TWO, ["--unlabelled", REVIEWS, "--validation", "sample"], "need labels"),
    ],
    ids=range(8),
)
def test_bad_input_is_refused_with_its_cure(text, arguments, message, capsys):
    Path("a.toml").write_text(text)
    Path("few.txt").write_text("The soup was cold.\nWe loved the waiter.\n" * 200)
    spanish = "La comida {} estaba muy buena, pero el camarero tardó mucho en traer la cuenta.\n"
    Path("spanish.txt").write_text("".join(map(spanish.format, range(200))), "utf-8")
    assert main(["train", "a.toml", *arguments]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert not Path("model").exists()


def test_the_command_passes_descriptions_labels_and_the_parent(saved_classifier, monkeypatch):
    def fit(self, examples, *, guesses, start_from, **others):
        assert (len(examples), start_from.aspects) == (500, ("food", "service"))
        mentions = zip(guesses.texts, decide(guesses.probabilities, THRESHOLD), strict=True)
        found = [labels[0] != NIL for text, labels in mentions if re.search(r"\bwine\b", text)]
        assert guesses.aspects == ("drinks",)
        assert sum(found) == len(found) > 5
        return start_from

    monkeypatch.setattr(keras_lfm.AspectClassifier, "fit", fit)
    Path("a.toml").write_text('[aspects]\ndrinks = "wine, beer, cocktails"')
    arguments = ["sample", "a.toml", "--unlabelled", REVIEWS, "--from", str(saved_classifier)]
    assert main(["train", *arguments]) == 0
    assert Path("model").exists()
