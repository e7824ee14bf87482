import json
import os
import random
from pathlib import Path

import pytest

import keras_lfm
from keras_lfm.cli.main import main
from keras_lfm.workflows.aspect_file import DraftAspect, read_aspects, write_draft
from keras_lfm.workflows.discover import discover
from tests.labelling.chat_server import completion

NOUNS = {
    "delivery": ["delivery", "parcel", "shipping", "courier"],
    "price": ["price", "cost", "fee"],
    "screen": ["screen", "display", "monitor"],
    "staff": ["staff", "employees", "personnel"],
}
ADJECTIVES = {
    "delivery": ["fast", "late", "quick", "slow"],
    "price": ["fair", "steep", "low", "high"],
    "screen": ["bright", "dim", "sharp", "blurry"],
    "staff": ["friendly", "rude", "polite", "unhelpful"],
}


def comments():
    """Each has two subjects of four, and each subject is as often praised as blamed."""
    chance = random.Random(0)

    def sentence(subject):
        adjective = chance.choice([*ADJECTIVES[subject], "great", "terrible"])
        form = chance.choice(["The {1} was {0}.", "{0} {1}!", "A really {0} {1}."])
        return form.format(adjective, chance.choice(NOUNS[subject]))

    return [" ".join(map(sentence, chance.sample(list(NOUNS), 2))) for _ in range(600)]


def words_of(draft):
    return set(draft.description.replace(",", " ").split())


def test_subjects_are_found_whatever_their_mood_or_wording(server):
    drafts = discover(comments(), out="aspects.toml")
    all_nouns = {noun for nouns in NOUNS.values() for noun in nouns}
    assert sorted(sorted(words_of(draft) & all_nouns) for draft in drafts) == sorted(
        map(sorted, NOUNS.values())
    )
    for draft in drafts:
        assert draft.name in all_nouns
        assert draft.share == pytest.approx(0.5, abs=0.07)
        assert len(set(draft.quotes)) == 3
        assert all(
            any(noun in each for noun in words_of(draft) & all_nouns) for each in draft.quotes
        )
    assert read_aspects("aspects.toml") == {draft.name: draft.description for draft in drafts}
    assert not server.requests


@pytest.mark.skipif("KERAS_LFM_DATA" not in os.environ, reason="needs the benchmark data")
def test_the_aspects_of_semeval14_are_found_apart():
    found = list(map(words_of, discover("semeval14-restaurants")))
    wanted = [{"food"}, {"service"}, {"price", "prices"}, {"ambience", "atmosphere"}]
    places = [next(i for i, words in enumerate(found) if words & each) for each in wanted]
    assert len(set(places)) == 4


def test_the_command_keeps_a_file_that_exists(server, capsys):
    Path("in.txt").write_text("\n".join(comments()))
    assert main(["discover", "in.txt", "-n", "2"]) == 0
    assert len(read_aspects("aspects.toml")) == len(capsys.readouterr().out.splitlines()) == 2
    assert main(["discover", "in.txt"]) == 2
    assert "aspects.toml exists" in capsys.readouterr().err
    assert len(read_aspects("aspects.toml")) == 2
    assert main(["discover", "in.txt", "-n", "3", "--overwrite"]) == 0
    assert len(read_aspects("aspects.toml")) == 3


def test_markup_dates_brands_and_other_languages_are_no_subjects():
    months = ["March", "June", "Toyota", "Friday"]
    texts = [f"The {months[i % 4]} was great.<br /><br>{each}" for i, each in enumerate(comments())]
    spanish = "La comida {} estaba muy buena, pero el camarero tardó mucho en traer la cuenta."
    drafts = discover([*texts, *map(spanish.format, range(300))])
    assert set().union(*map(words_of, drafts)) == {noun for own in NOUNS.values() for noun in own}
    assert not any("<br" in quote for draft in drafts for quote in draft.quotes)


@pytest.mark.parametrize("texts", [["great", "the best!"], ["1", "2 😀"], ["The soup was cold."]])
def test_too_little_to_go_on(texts):
    with pytest.raises(keras_lfm.DataError, match="no subject that recurs"):
        discover(texts)


def test_texts_stay_text_in_the_file(tmp_path):
    nasty = 'a"\\\n[aspects]\r\nevil = "x"\x00\x7f\u2028😀'
    write_draft([DraftAspect(nasty, nasty, 0.5, (nasty,))], str(tmp_path / "a.toml"))
    tidy = 'a"\\ [aspects] evil = "x" 😀'
    assert read_aspects(tmp_path / "a.toml") == {tidy: tidy}


def test_subjects_that_a_classifier_covers_are_left_out():
    class KnowsPrices:
        decide = None

        def predict(self, texts):
            return [
                {"price": "neutral"}
                if "fair" in text or any(map(text.count, NOUNS["price"]))
                else {}
                for text in texts
            ]

    drafts = discover(comments(), model=KnowsPrices())
    assert len(drafts) == 3
    assert not {draft.name for draft in drafts} & set(NOUNS["price"])


def test_a_language_model_names_and_merges_them(server):
    def merge_the_first_two(request):
        assert len(json.loads(request["messages"][-1]["content"])) == 4
        aspects = [
            {"name": "both", "description": "two subjects", "groups": [1, 2, 2, 99]},
            {"name": "invented", "description": "none", "groups": [1]},
            {"name": "third", "description": "one subject", "groups": [3]},
        ]
        return completion({"aspects": aspects})

    server.answer = merge_the_first_two
    both, third = discover(comments(), llm="m")
    assert (both.name, both.description, third.name) == ("both", "two subjects", "third")
    assert both.share == pytest.approx(5 / 6, abs=0.07)


@pytest.mark.parametrize("content", ["Sure!", {"aspects": [{"name": 1}]}, {"aspects": []}])
def test_a_useless_answer_leaves_the_offline_draft(server, capsys, content):
    server.answer = lambda request: completion(content)
    assert discover(comments(), llm="m") == discover(comments())
    assert "the draft is made without it" in capsys.readouterr().err
