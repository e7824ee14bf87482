import csv
import io
import json
import re
import shlex

import pandas as pd
import pytest

from keras_lfm.common.classes import NIL, UNKNOWN
from keras_lfm.data import Examples, examples_from_dicts, read_examples
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_data
from keras_lfm.errors import DataError, SettingsError

BOTH = {"Good soup, slow staff": {"food": "positive", "service": "negative"}}


def as_csv(*rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def wide(*rows, header="text,food,service"):
    """A file with a numbered text before each of the given rows of labels."""
    return "\n".join([header, *(f"Text number {i},{row}" for i, row in enumerate(rows))]) + "\n"


class TestWide:
    def test_unrelated_columns_are_passed_over(self, read):
        content = as_csv(
            ["id", "date", "Customer Review", "stars", "city", "food", "service", "notes"],
            [1, "2024-01-02", "Good soup, slow staff", 1, "Leeds", "Pos", "NEG", "n/a"],
        )
        assert read(content) == BOTH

    @pytest.mark.parametrize(
        ("word", "meaning"),
        [
            *[(word, "positive") for word in ("POSITIVE", " Pos ", "+", "positive.", "Positivo")],
            *[(word, "negative") for word in ("neg", "-", "−", "ＮＥＧ")],
            *[(word, "neutral") for word in ("neu", "Neutral")],
            *[(word, "unknown") for word in ("?", "Conflict")],
            *[(word, None) for word in ("", " ", "nil", "Not mentioned", "NA")],
        ],
    )
    def test_spellings(self, read, word, meaning):
        assert read(wide(f"{word},+", "pos,"))["Text number 0"].get("food") == meaning

    def test_a_typo_is_an_error_even_if_the_column_has_nothing_else(self, read):
        with pytest.raises(DataError, match=r"row 3, column 'service': 'negtive'[\s\S]*=negative"):
            read(wide("pos,", "neg,negtive"))

    def test_all_bad_cells_are_counted_and_the_first_twenty_listed_by_row(self, read):
        with pytest.raises(DataError, match="has 30 bad cells") as caught:
            read(wide(*["pos,neg"] * 20, *["tasty,slow"] * 15))
        rows = re.findall(r"row (\d+), column", str(caught.value))
        assert rows == [str(row) for row in range(22, 32) for _ in range(2)]
        assert "and 10 more" in str(caught.value)

    def test_a_graded_label_is_not_taken_for_an_aspect_and_a_polarity(self, read):
        with pytest.raises(DataError, match="'very positive' is not a known label"):
            read(wide("very positive,neg", "slightly negative,"))

    def test_a_column_of_other_words_among_the_aspects_asks(self, read):
        content = wide("pos,cheap,neg", "neg,dear,", header="text,food,price,service")
        with pytest.raises(DataError, match=r"'cheap' is not[\s\S]*--aspects=food,service\n"):
            read(content)
        assert read(content, aspects="food,service")["Text number 1"] == {"food": "negative"}

    @pytest.mark.parametrize("word", ["postv", "ps", "good", "-"])
    def test_a_rare_aspect_with_only_slips_asks(self, read, word):
        with pytest.raises(DataError, match=f"--labels={word}="):
            read(wide(f"pos,Leeds,{word}", "neg,York,", header="text,food,city,price"))

    def test_a_remark_is_not_a_list_of_opinions(self, read):
        expected = {"Text number 0": {"food": "positive"}}
        assert read(wide("pos,maybe neutral", header="text,food,notes")) == expected
        content = wide("pos,maybe neutral", header="text,food,why")
        with pytest.raises(DataError, match="--aspects or --opinions-column"):
            read(content)
        assert read(content, aspects="food") == expected

    @pytest.mark.parametrize(
        "rows",
        [
            [["comment", "Customer said"], ["sure", "The soup was good"]],
            [["review", "answer"], [1, "The soup was good"]],
        ],
    )
    def test_a_name_alone_does_not_make_a_column_the_texts(self, read, rows):
        content = as_csv([*rows[0], "food"], [*rows[1], "pos"])
        with pytest.raises(DataError, match="--text-column"):
            read(content)
        assert list(read(content, text_column=2)) == ["The soup was good"]

    def test_a_reply_is_not_the_text(self, read):
        rows = [
            ["reply text", "review", "food"],
            ["Thank you for coming. " * 9, "Good soup", "pos"],
        ]
        assert list(read(as_csv(*rows))) == ["Good soup"]

    def test_a_blank_column_says_nothing_of_its_aspect(self):
        cells = {"food": "pos", "price": "", "noise": "?", "view": "nil", "notes": ""}
        frame = pd.DataFrame([{"text": "Fine"} | cells])
        for options in ({}, {"aspects": "food,price,noise,view"}):
            examples = read_examples(frame, **options)
            assert examples.aspects == ("food", "noise", "view")
            assert examples.with_aspects(["price", "view"]).labels.tolist() == [[UNKNOWN, NIL]]
        assert read_examples(frame, labels="=nil").labels.tolist() == [[1, NIL, UNKNOWN, NIL]]

    def test_predictions_beside_labels_are_not_aspects(self, read):
        content = wide("pos,neg", header="text,food,pred_food")
        assert read(content) == {"Text number 0": {"food": "positive"}}

    def test_an_overall_sentiment_and_a_product_category_do_not_make_it_long(self, read):
        content = wide("phones,pos,neg", header="text,category,sentiment,battery")
        assert read(content) == {"Text number 0": {"battery": "negative"}}

    def test_an_aspect_may_be_named_like_a_column_of_texts(self, read):
        assert read(wide("pos,neg", header="review,content,body")) == {
            "Text number 0": {"content": "positive", "body": "negative"}
        }

    def test_several_columns_of_texts_are_joined(self, read):
        content = "title,body,food\nGood,Hot soup,pos\n,Cold tea,neg\n"
        assert list(read(content, text_column=["title", "body"])) == [
            "Good\n\nHot soup",
            "Cold tea",
        ]

    def test_several_sheets_are_joined(self, tmp_path):
        with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
            for sheet, aspect in (("May", "food"), ("June", "price")):
                frame = pd.DataFrame({"text": [f"Fine in {sheet}"], aspect: ["pos"]})
                frame.to_excel(book, sheet_name=sheet, index=False)
        assert read_examples(path, sheet=["May", 2]).labels.tolist() == [[1, -1], [-1, 1]]

    def test_repeated_texts_are_kept(self):
        frame = pd.DataFrame({"text": ["Fine", "Fine"], "food": ["pos", "neg"]})
        assert read_examples(frame).labels.tolist() == [[1], [2]]

    def test_aspects_can_be_named(self, read):
        assert read(wide("pos,neg"), aspects="Service") == {
            "Text number 0": {"service": "negative"}
        }

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (wide("pos,neg", header="text,food,Food "), "2 columns for the aspect 'food'"),
            (wide("pos,neg", header="text,food,"), "Column 3 .* has no name"),
            ("Good soup,positive,negative\nCold tea,negative,\n", "Add a header row"),
            ("Good soup,+,-\nCold tea,-,+\n", "Add a header row"),
            (wide("pos,", header="text,pred_food,pred_price"), "predictions .* but no labels"),
            (wide("1,0", "0,1"), "taken to be 'food', 'service'.*\n.*lacks polarities"),
            (wide("neg,1,positive", header="text,sentiment,food,pred_food"), "are numbers"),
            ("text,city\nGood soup,Leeds\n", "Found no labels"),
            ("text,food\n", "no rows of data"),
            ("id,stars,food\n1,5,pos\n", "no column of texts"),
            ("question,answer,food\nHow was it?,It was good,pos\n", "--text-column"),
            ("comment,said,food\n,It was good,pos\n,Cold tea,neg\nsure?,Bad tea,neg\n", "--text-c"),
        ],
    )
    def test_refusals(self, read, content, message):
        with pytest.raises(DataError, match=message):
            read(content)

    def test_a_row_without_a_text_is_skipped_aloud(self, read, capsys):
        assert list(read("text,food\nGood soup,pos\n ,neg\n")) == ["Good soup"]
        assert "without a text: row 3" in capsys.readouterr().err


class TestCodes:
    CONTENT = wide("1,3,1,-2", "2,1,-1.0,0", header="text,id,stars,food,service")

    def test_the_error_has_a_flag_that_works(self, read):
        with pytest.raises(DataError, match="codes -2, -1, 0, 1") as caught:
            read(self.CONTENT)
        flag = shlex.split(str(caught.value))[-1]
        assert read(self.CONTENT, labels=flag.removeprefix("--labels=")) == {
            "Text number 0": {"food": "positive"},
            "Text number 1": {"food": "negative", "service": "neutral"},
        }

    @pytest.mark.parametrize(
        ("nil", "others", "flag"),
        [
            (0, [1, 2, 3], "0=nil,1=positive,2=negative,3=neutral"),
            (0, [1, 2], "0=nil,1=positive,2=negative"),
            (3, [0, 1, 2], "0=negative,1=neutral,2=positive,3=nil"),
            (99, [-1, 1], "-1=negative,1=positive,99=nil"),
            ("", [-1, 0, 0, 0, 1], "-1=negative,0=neutral,1=positive"),
        ],
    )
    def test_the_flag_fits_the_frequencies(self, read, nil, others, flag):
        rows = [row for code in others for row in (f"{code},{nil}", f"{nil},{code}")]
        with pytest.raises(DataError, match=f"--labels={flag}$"):
            read(wide(*rows))

    def test_a_mapping_may_have_numbers_as_keys(self, read):
        labels = {-2: "nil", -1: "neg", 0: "neu", 1.0: "pos"}
        assert read(self.CONTENT, labels=labels)["Text number 0"] == {"food": "positive"}

    def test_a_code_that_the_map_lacks_is_a_bad_cell(self, read):
        with pytest.raises(DataError, match="row 3, column 'service': '0'"):
            read(self.CONTENT, labels="-2=nil,-1=neg,1=pos")

    def test_a_column_with_only_codes_that_the_map_lacks_asks(self, read):
        with pytest.raises(DataError, match="row 2, column 'service': '2'"):
            read(wide("1,2", "0,2"), labels="0=nil,1=pos")

    def test_a_column_named_like_a_rating_is_named_as_not_used(self, tmp_path, capsys):
        (tmp_path / "a.csv").write_text(wide("1,1", "0,0", header="text,food,overall"))
        read_data(tmp_path / "a.csv", "train", ReadOptions(labels="0=nil,1=pos"))
        assert "Not used: 'overall'" in capsys.readouterr().err

    def test_flags_and_stars_are_not_aspects(self, read):
        content = wide("1,1,1,-1", header="text,is_spam,verified_purchase,Sterne,food")
        assert read(content, labels="1=pos,-1=neg") == {"Text number 0": {"food": "negative"}}

    def test_a_version_is_not_an_aspect_with_a_code(self, read):
        content = wide("app.1,-1", header="text,version,food")
        assert read(content, labels="1=pos,-1=neg") == {"Text number 0": {"food": "negative"}}

    def test_words_of_your_own(self, read):
        assert read(wide("yum,", "ugh,"), labels="yum=positive,UGH=negative") == {
            "Text number 0": {"food": "positive"},
            "Text number 1": {"food": "negative"},
        }

    @pytest.mark.parametrize("labels", ["positive", "1=great", "1=", "1=pos,1.0=neg", ["1"]])
    def test_a_bad_map_is_refused(self, read, labels):
        with pytest.raises(SettingsError, match="labels"):
            read(self.CONTENT, labels=labels)


class TestLong:
    @pytest.mark.parametrize(
        "header",
        [
            ["text", "aspect", "polarity"],
            ["Sentence", "aspectCategory", "Sentiment"],
            ["Texto", "Categoría", "Polaridad"],
            ["words", "part", "label"],
            ["Text", "Thema", "Bewertung"],
            [],
        ],
    )
    def test_rows_are_grouped_by_text(self, read, header):
        content = as_csv(
            header,
            ["Good soup, slow staff", "food", "positive"],
            ["Cold tea", "Food ", "negative"],
            ["Good soup, slow staff ", "service", "negative"],
            ["We came by bus", "", ""],
        )
        assert read(content) == BOTH | {"Cold tea": {"food": "negative"}, "We came by bus": {}}

    @pytest.mark.parametrize("extra", ["overall", "pred_food", "sentiment"])
    def test_a_second_column_of_labels_does_not_make_it_wide(self, read, extra):
        content = as_csv(
            ["text", "category", "polarity", extra],
            ["Good soup, slow staff", "food", "pos", "neu"],
            ["Good soup, slow staff", "service", "neg", "neu"],
        )
        if extra == "sentiment":
            with pytest.raises(DataError, match="--polarity-column, one of: 'polarity', 'sent"):
                read(content)
        else:
            assert read(content) == BOTH

    @pytest.mark.parametrize("cell", ["food, service", "['food']"])
    def test_a_list_is_not_the_name_of_an_aspect(self, read, cell):
        rows = [["text", "aspects", "label"], ["A", "food", "+"], ["B", "look, feel", "+"]]
        assert read(as_csv(*rows))["B"] == {"look, feel": "positive"}
        with pytest.raises(DataError, match=r"row 4, column 'aspects': .* is a list"):
            read(as_csv(*rows, ["C", cell, "+"]))

    def test_numbered_pairs_of_columns_are_refused(self, read):
        with pytest.raises(DataError, match="numbered pairs"):
            read(wide("food,pos,price,neg", header="text,aspect1,polarity1,Aspect 2,Polarity 2"))

    def test_an_aspect_typed_in_several_ways_is_one(self, read):
        rows = ["wait time,neg", "Wait_time.,neg", "ｗａｉｔ time,neg"]
        examples = read(wide(*rows, header="text,aspect,polarity"))
        assert list(examples.values()) == [{"wait time": "negative"}] * 3

    def test_two_polarities_for_one_aspect_are_unknown(self):
        frame = pd.DataFrame({"text": ["Hm"] * 2, "aspect": ["food"] * 2, "label": ["+", "-"]})
        examples = read_examples(frame)
        assert (examples.labels.tolist(), examples.unlisted) == ([[UNKNOWN]], NIL)

    def test_a_text_that_is_not_repeated_on_its_rows_is_an_error(self, read):
        with pytest.raises(DataError, match="row 3, column 'text': no text"):
            read("text,aspect,polarity\nGood soup,food,pos\n,service,neg\n")

    def test_a_polarity_needs_an_aspect(self, read):
        with pytest.raises(DataError, match="row 3, column 'aspect': no aspect"):
            read(wide("food,pos", ",neg", header="text,aspect,polarity"))

    @pytest.mark.parametrize("header", ["text,aspect,category,polarity", "text,dish,kind,polarity"])
    def test_a_doubt_about_the_aspects_asks_for_a_flag(self, read, header):
        content = wide("soup,food,pos", header=header)
        with pytest.raises(DataError, match="--aspect-column"):
            read(content)
        assert read(content, aspect_column=3) == {"Text number 0": {"food": "positive"}}

    def test_codes(self, read):
        content = wide("food,2", header="text,aspect,label")
        with pytest.raises(DataError, match="--labels=2="):
            read(content)
        assert read(content, labels="2=neg") == {"Text number 0": {"food": "negative"}}

    def test_words_in_place_of_categories_are_refused(self, read):
        with pytest.raises(DataError, match="1,001 aspects"):
            read(wide(*(f"dish{i},pos" for i in range(1001)), header="text,aspect,polarity"))


class TestParallelLists:
    HEADER = ("text", "aspects", "sentiments")

    @pytest.mark.parametrize(
        ("aspects", "polarities"),
        [
            ("food; service", "positive; negative"),
            ("food,service,", "Pos, Neg"),
            ("food|service", "+|-"),
            ("food\nservice", "positive\nnegative"),
            ("['food', 'service']", "['positive', 'negative']"),
            ("['food' 'service']", "['positive' 'negative']"),
            ("[food, service]", "[positive, negative]"),
        ],
    )
    @pytest.mark.parametrize("flags", [{}, {"aspect_column": 2, "polarity_column": 3}])
    def test_separators(self, read, aspects, polarities, flags):
        rows = [[*BOTH, aspects, polarities], ["We came by bus", "", ""], ["So hot", "none", ""]]
        content = as_csv(self.HEADER, *rows)
        assert read(content, **flags) == BOTH | {"We came by bus": {}, "So hot": {}}

    def test_codes(self, read):
        content = as_csv(self.HEADER, [*BOTH, "food;service", "1;-1"])
        with pytest.raises(DataError, match="codes -1, 1"):
            read(content)
        assert read(content, labels="1=pos,-1=neg") == BOTH

    @pytest.mark.parametrize("cells", [("a;b", "pos"), ("a", "pos;neg"), ("a", ""), ("", "pos")])
    def test_lists_of_unequal_length(self, read, cells):
        with pytest.raises(DataError, match="row 3, column 'sentiments': the lists differ"):
            read(as_csv(self.HEADER, ["A b", "food;service", "pos;neg"], ["C d", *cells]))

    def test_a_text_with_lists_on_several_rows_is_one(self, read):
        rows = [["A b", "food;service", "pos;neg"], ["A b", "price", "neu"]]
        assert len(read(as_csv(self.HEADER, *rows))["A b"]) == 3

    def test_entities_beside_the_labels_are_not_their_aspects(self, read):
        rows = [["text", "entities", "food"], ["A b", '[[0, 1, "PER"]]', "pos"]]
        assert read(as_csv(*rows)) == {"A b": {"food": "positive"}}

    def test_a_list_of_topics_beside_a_column_per_aspect(self, read):
        rows = [["text", "topic", "food", "service"], [*BOTH, '["a", "b"]', "pos", "neg"]]
        assert read(as_csv(*rows)) == BOTH


@pytest.mark.parametrize(
    "rows",
    [
        [["text", "aspect", "polarity"], ["A b", "3", "pos"]],
        [["text", "aspect", "polarity"], ["A b", '{"name": "food"}', "pos"]],
        [["text", "aspect", "polarity"], ["A b", '[{"name": "food"}]', "pos"]],
        [["text", "labels"], ["A b", "food:pos"], ["C d", '{"4": "pos"}']],
        [["text", "labels"], ["A b", "food:pos"], ["C d", '["negative", "positive"]']],
        [["text", "food", "2.5"], ["A b", "pos", "neg"]],
    ],
)
def test_a_number_or_json_is_no_aspect(read, rows):
    with pytest.raises(DataError, match="cannot be a number, a polarity or a piece of JSON"):
        read(as_csv(*rows))


class TestListed:
    @pytest.mark.parametrize(
        "cell",
        [
            "food:positive;service:negative",
            "food: Pos, service: NEG",
            "food=positive | service=negative",
            "food:positive service:negative",
            "food:+\nservice:-",
            "food+, service-",
            "food -> positive; service -> negative",
            "food#positive, service#negative",
            "food - positive; service - negative",
            "food positive, service negative",
            "food_positive,service_negative",
            "food,positive;service,negative",
            "food, positive, service, negative",
            "food (positive), service (negative)",
            "positive: food; negative: service",
            "{food#Positive};{service#Negative};",
            "{food, positive}, {service, negative}",
            "(food, positive) (service, negative)",
            "<food:positive><service:negative>",
            "（food，positive）；（service，negative）",
            "【food：positive】【service：negative】",
            "food→positive, service—negative",
            "food|positive;service|negative",
            "food:positive/service:negative",
            "food: positive. service: negative.",
            "food (positive) service (negative)",
            "- food: positive\n- service: negative",
            "['food#positive' 'service#negative']",
            "[{'aspect': 'food', 'value': 'pos'}\n {'label': 'service', 'polarity': 'neg'}]",
            "[food:positive, service:negative]",
            "[(food, positive), (service, negative)]",
            "['(food, POSITIVE)', '(service, NEGATIVE)']",
            """['(food, POSITIVE, "soup, (hot)")', '(service, NEGATIVE, "NULL")']""",
            "[('food', 'positive'), ('service', 'negative')]",
            "[('soup', 'food', 'positive'), ('NULL', 'service', 'negative')]",
            "[['none', 'food', 'positive', 'good'], ['+', 'service', 'negative', 'positive']]",
            "[['soup', 'food', 'good', 'positive'], ['staff', 'service', 'slow', 'negative']]",
            '["food#positive", "service#negative"]',
            '[["food", "positive", 0, 9], [11, 21, "service", "negative"]]',
            '[["food", "positive", [0, 9]], [{"start": 11, "end": 21}, "service", "negative"]]',
            '[["soup", 5, 9, "food", "positive"], [["staff", 16, 21], "service", "negative"]]',
            '[["5:9", "food", "positive", "0:4"], [-1, -1, "service", "negative", 11, 15]]',
            "(food, positive, 0, 9); (service, negative, 11, 21)",
            "{'food': 'positive', 'service': 'negative', 'price': None}",
            '{"food": {"polarity": "positive"}, "service": ["negative"]}',
            '{"category": ["food", "service"], "polarity": ["positive", "negative"]}',
            json.dumps(
                [
                    {"aspect": "soup", "category": "food", "sentiment": "positive"},
                    {"aspect": "service", "polarity": "negative", "from": 3},
                ]
            ),
        ],
    )
    def test_brackets_and_separators(self, read, cell):
        content = as_csv(
            ["id", "text", "opinions", "time"],
            [1, "Good soup, slow staff", cell, "12:30"],
            [2, "We came by bus", "[]", "13:01"],
        )
        assert read(content) == BOTH | {"We came by bus": {}}

    @pytest.mark.parametrize(
        ("cell", "expected"),
        [
            ("FOOD#STYLE_OPTIONS#neutral", {"FOOD#STYLE_OPTIONS": "neutral"}),
            ("{FOOD#QUALITY, negative}", {"FOOD#QUALITY": "negative"}),
            ("wait time: conflict", {"wait time": "unknown"}),
            ("room 1: positive", {"room 1": "positive"}),
            ("{OTHERS};{food#Neutral};", {"OTHERS": "unknown", "food": "neutral"}),
            ("food:pos;food:neg", {"food": "unknown"}),
            ("none", {}),
        ],
    )
    def test_single_cells(self, read, cell, expected):
        assert read(as_csv(["text", "labels"], ["A", "food:pos"], ["B", cell]))["B"] == expected

    @pytest.mark.parametrize(
        "cell",
        [
            "food:postive",
            "{food#great}",
            "(food, great)",
            "food great; service positive",
            "food: very positive",
            "food not positive",
            "food: positive, slow",
            "food|great;service|negative",
            "food positive service negative",
            "positive",
            "[['food', 'great']]",
            "[['soup', 'NULL', 'positive', 'good']]",
            '[{"term": "soup", "polarity": "positive"}]',
            '{"food": "positive", "food": "negative"}',
            "{'food': 'positive', 'food': 'negative'}",
            "[['soup', 'food', 'positive', 'good'], ['staff', 'serv",
            "[" * 50 + "]" * 50,
        ],
    )
    def test_a_cell_that_cannot_be_read_is_never_passed_over(self, read, cell):
        with pytest.raises(DataError, match="row 3, column 'labels'"):
            read(as_csv(["text", "labels"], ["A", "food:pos"], ["B", cell], ["C", "food:neg"]))

    def test_a_question_mark_is_a_row_without_labels(self, read):
        assert read(wide("food:pos", "?", header="text,labels"))["Text number 1"] == {
            "food": "unknown"
        }

    @pytest.mark.parametrize(
        "cell",
        [
            "food:1;service:-1",
            '{"food": 1, "service": -1}',
            '[["food", 1, 0, 9], [11, 21, "service", -1]]',
        ],
    )
    def test_codes(self, read, cell):
        content = as_csv(["text", "labels"], ["Good soup, slow staff", cell])
        with pytest.raises(DataError, match="codes -1, 1"):
            read(content)
        assert read(content, labels="1=pos,-1=neg") == BOTH

    def test_a_column_in_which_no_cell_can_be_read_says_why(self, read):
        with pytest.raises(DataError, match="row 2, column 'labels'"):
            read(wide("food positive and service negative", header="text,labels"))

    @pytest.mark.parametrize("cell", ["food:pos", "food (positive)"])
    def test_without_a_header_the_first_row_is_kept(self, read, cell):
        assert list(read(as_csv(["Good", cell], ["Hot", cell]))) == ["Good", "Hot"]

    @pytest.mark.parametrize("cell", ["none", "[]"])
    def test_a_first_row_without_opinions_is_not_lost_as_a_header(self, read, cell):
        content = as_csv(["Hm", cell], ["Good soup", "food:pos"], ["Cold tea", "food:neg"])
        with pytest.raises(DataError, match="--header-rows 0"):
            read(content)
        assert list(read(content, header_rows=0)) == ["Hm", "Good soup", "Cold tea"]

    def test_two_columns_that_differ_ask_for_a_flag(self, read):
        content = as_csv(["text", "anna", "ben"], ["Hm", "food:pos", "food:neg"])
        with pytest.raises(DataError, match="--opinions-column, one of: 'anna', 'ben'"):
            read(content)
        assert read(content, opinions_column="ben") == {"Hm": {"food": "negative"}}


def test_acos(read):
    content = (
        '" best " soup\t3,4 FOOD#STYLE_OPTIONS 2 1,2\n'
        "so , so , slow\t-1,-1 FOOD#STYLE_OPTIONS 1 0,1\t-1,-1 SERVICE#GENERAL 0 4,5\n"
    )
    assert read(content, "dev.tsv") == {
        '" best " soup': {"FOOD#STYLE_OPTIONS": "positive"},
        "so , so , slow": {"FOOD#STYLE_OPTIONS": "neutral", "SERVICE#GENERAL": "negative"},
    }
    with pytest.raises(DataError, match=r"row 3, column 'column 3': .* not a quadruple"):
        read(content + "hm\t0,1 FOOD#PRICES 2 0,1\tFOOD 2\n", "dev.tsv")


def test_asqp(read):
    content = "#1 soup####[['soup', 'food', 'positive', \"is n't bad\"]]\n\nBy bus####[]\n"
    assert read(content, "dev.txt") == {"#1 soup": {"food": "positive"}, "By bus": {}}
    with pytest.raises(DataError, match=r"[Ll]ine 4"):
        read(content + "No labels\n", "dev.txt")


def test_cebab(read):
    majorities = {"food": "Positive", "noise": "unknown", "service": "", "ambiance": "no majority"}
    record = {"description": "Good soup", "edit_goal": "Negative"}
    record |= {f"{aspect}_aspect_majority": word for aspect, word in majorities.items()}
    assert read(json.dumps([record]), "dev.json") == {
        "Good soup": {"food": "positive", "service": "unknown", "ambiance": "unknown"}
    }


def test_flags_of_two_layouts_are_refused(read):
    with pytest.raises(SettingsError, match="each describe another layout"):
        read(wide("pos,neg"), aspects="food", opinions_column="service")


class TestDicts:
    def test_spellings_and_missing_aspects(self):
        examples = examples_from_dicts(
            ["a", "b", "c"], [{"food": "Pos", "price": None}, {"Food": "?"}, {}]
        )
        assert examples.aspects == ("food", "price")
        assert examples.labels.tolist() == [[1, 0], [-1, 0], [0, 0]]

    @pytest.mark.parametrize(
        ("texts", "dicts", "message"),
        [
            (["a"], [], "1 texts and 0 dicts"),
            ("a", [{}], "texts must be a list"),
            (["a"], {"food": "pos"}, "labels must be a list"),
            (["a"], ["positive"], "position 0.*expected a dict"),
            ([None], [{}], "expected a string"),
            (["a"], [{"food": 1}], "'1' is not a known label"),
            (["a"], [{" ": "pos"}], "not blank"),
        ],
    )
    def test_refusals(self, texts, dicts, message):
        with pytest.raises(DataError, match=message):
            examples_from_dicts(texts, dicts)


def test_a_text_that_normalising_takes_past_the_limit(read):
    with pytest.raises(DataError, match="row 2, column 'text': the text has 300,000 characters"):
        read("text,food\n" + "\u0958" * 150_000 + ",pos\n")


def test_nested_texts_are_not_swapped_for_other_prose(tmp_path):
    path = tmp_path / "nested.jsonl"
    path.write_text('{"venue": "The Old Mill", "data": {"text": "Good soup"}, "food": "pos"}\n')
    with pytest.raises(DataError, match=r"seem to be nested.*--text-column 'data\.text'"):
        read_examples(path)
    assert read_examples(path, text_column="data.text").texts == ["Good soup"]


def test_the_mark_of_labels_that_a_model_wrote(tmp_path, capsys):
    path = tmp_path / "labels.csv"
    header = "text,food,service,labelled_by_model"
    path.write_text(wide("pos,nil,gemma3:27b", "?,?,gemma3:27b", "nil,neg,", header=header))
    examples = read_examples(path)
    assert examples.labels.tolist() == [[1, 0], [-1, -1], [0, 2]]
    assert Examples.concatenate([examples, examples.select([2])]).labelled_by == ("gemma3:27b",)
    path.write_text(wide("pos,nil,", header=header))
    checked = read_examples(path)
    assert (checked.aspects, checked.labelled_by) == (("food", "service"), ())
    assert not capsys.readouterr().err
