"""No label is invented: what nobody said is unknown, and what could be either is asked about."""

import pandas as pd
import pytest

from keras_lfm import DataError, Examples, SettingsError, read_examples
from keras_lfm.data.options import ReadOptions
from keras_lfm.data.reading import read_data

UNKNOWN = {"food": "unknown", "service": "unknown"}


def wide(*rows, header="text,food,service"):
    return "\n".join([header, *(f"Text number {i},{row}" for i, row in enumerate(rows))]) + "\n"


@pytest.fixture
def read_all(tmp_path):
    """Read several files as `train` does, and give their aspects and labels."""

    def read_all(*contents, split="train", **options):
        paths = [tmp_path / f"{i}.csv" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        examples = read_data(paths, split, ReadOptions(**options))
        return examples.aspects, examples.labels.tolist()

    return read_all


class TestWordsForNotMentioned:
    @pytest.mark.parametrize(
        ("word", "usual"), [("neutral", "neutral"), ("-", "negative"), ("unknown", "unknown")]
    )
    @pytest.mark.parametrize("more", [[], ["pos,"]], ids=["no empty cell", "one"])
    def test_a_word_that_fills_the_table(self, read, word, usual, more):
        content = wide(f"{word},+", f"{word},{word}", f"neg,{word}", *more)
        with pytest.raises(DataError, match=f"--labels={word}=nil and .*={word}={usual}$"):
            read(content)
        assert read(content, labels=f"{word}=nil")["Text number 1"] == {}
        assert read(content, labels=f"{word}={usual}")["Text number 1"]["food"] == usual

    def test_above_unfinished_rows(self, read):
        with pytest.raises(DataError, match="--labels=neu=nil"):
            read(wide(*["pos,neu", "neu,neg"] * 5, *[","] * 40))

    def test_a_model_s_sheet_means_what_it_says(self, read):
        content = wide(*["neutral,neutral,m"] * 3, header="text,food,service,labelled_by_model")
        assert read(content)["Text number 0"] == {"food": "neutral", "service": "neutral"}

    def test_in_a_single_column(self, read):
        with pytest.raises(DataError, match="--labels=neutral=nil"):
            read(wide(*["neutral", "neutral", "negative"] * 10, header="text,price"))

    def test_in_a_row_for_every_text_and_aspect(self, read):
        rows = [f"Text {i},{a},neu" for i in range(4) for a in ("food", "service")]
        with pytest.raises(DataError, match="--labels=neu=nil"):
            read("\n".join(["text,aspect,polarity", "Good soup,food,pos", *rows]))

    def test_a_dash_among_words_even_beside_empty_cells(self, read):
        with pytest.raises(DataError, match="--labels=-=nil"):
            read(wide("positive,-", ",negative", "positive,"))

    def test_many_real_neutrals_are_no_doubt(self, read):
        assert read(wide(*["neu,", ",neu", "pos,"] * 10))["Text number 0"] == {"food": "neutral"}


class TestRows:
    @pytest.mark.parametrize(
        ("header", "labelled", "blank"),
        [
            ("text,food,service", "pos,", ","),
            ("text,labels", "food:pos", ""),
            ("text,aspect,polarity", "food,pos", ","),
            ("text,aspect,polarity", "food,pos", "food,"),
        ],
    )
    def test_below_where_labelling_stopped(self, read, capsys, header, labelled, blank):
        content = wide(*[labelled] * 5, blank, *[labelled] * 5, *[blank] * 10, header=header)
        examples = read(content)
        assert "labelled only down to row 12. The 10 rows" in capsys.readouterr().err
        assert examples["Text number 5"] == {}
        assert examples["Text number 11"]["food"] == "unknown"
        assert read(content, labels="=nil")["Text number 11"] == {}

    @pytest.mark.parametrize("blank", ["", "[]"])
    def test_a_sheet_that_was_barely_begun(self, read, blank):
        examples = read(wide("food:pos", *[blank] * 9, header="text,labels"))
        assert list(examples.values()) == [{"food": "positive"}] + [{"food": "unknown"}] * 9

    def test_a_few_without_opinions_at_the_end_are_normal(self, read, capsys):
        assert read(wide(*["pos,neg", ",", ","] * 20, ",", ",", ","))["Text number 62"] == {}
        assert not capsys.readouterr().err

    @pytest.mark.parametrize(
        ("rows", "doubt"),
        [
            (["a,pos,neg"] * 10 + ["a,,"] * 30 + ["a,pos,neg"], "from row 12 to row 41"),
            (["a,,", "a,,", "a,pos,neg"] * 40, "in 80 of 120 rows"),
            (["a,pos,neg", "c,,", "b,neg,pos"] * 20, "wherever 'batch' is 'c'"),
        ],
        ids=["a run", "scattered", "a batch"],
    )
    def test_that_were_passed_over(self, read, rows, doubt):
        content = wide(*rows, header="text,batch,food,service")
        with pytest.raises(DataError, match=f"no labels {doubt}.*labelled=rows.*--labels==nil"):
            read(content)
        assert read(content, partly_labelled="rows")["Text number 10"] == UNKNOWN
        assert read(content, labels="=nil")["Text number 10"] == {}

    def test_a_row_for_every_text_and_aspect_is_judged_by_text(self, read):
        rows = [f"Text {i},{a},{'pos' * (a == 'abc'[i % 3])}" for i in range(60) for a in "abc"]
        assert read("\n".join(["text,aspect,polarity", *rows]))["Text 59"] == {"c": "positive"}

    @pytest.mark.parametrize(
        ("header", "labelled", "cut"),
        [
            ("text,food,service", "pos,neg", ""),
            ("text,labels", "food:pos;service:neg", ""),
            ("text,aspect,polarity", "food,pos", ""),
            ("text,aspect,polarity", "food,pos", ",food"),
            ("text,aspects,polarities", "food;service,pos;neg", ",food;serv"),
        ],
    )
    def test_that_are_cut(self, read, header, labelled, cut):
        examples = read(wide(labelled, labelled, header=header) + f"Rude host{cut}\n")
        assert examples["Rude host"] == dict.fromkeys(examples["Text number 0"], "unknown")

    def test_that_all_leave_out_their_last_empty_cells(self, read):
        examples = read("text,food,service\nGood soup,pos\nBy bus\nRude host,,neg\n")
        assert list(examples.values()) == [{"food": "positive"}, {}, {"service": "negative"}]


class TestColumns:
    MIXED = ("pos,neg", "neg,", ",pos") * 10

    @pytest.mark.parametrize(
        ("rows", "inside"),
        [
            (("pos,",) * 30 + MIXED, 29),
            (MIXED + ("pos,",) * 30, 30),
            (MIXED + ("pos,",) * 30 + MIXED, 45),
        ],
        ids=["starts late", "stops early", "pauses"],
    )
    def test_with_a_gap(self, read, rows, inside):
        with pytest.raises(
            DataError, match=r"for 'service' in a long run.*--partly-labelled=service"
        ):
            read(wide(*rows))
        examples = read(wide(*rows), partly_labelled="service")
        assert examples[f"Text number {inside}"] == {"food": "positive", "service": "unknown"}
        assert examples[f"Text number {rows.index('neg,')}"] == {"food": "negative"}
        assert read(wide(*rows), labels="=nil")[f"Text number {inside}"] == {"food": "positive"}

    @pytest.mark.parametrize(
        "rows",
        [
            ["neg,", "neg,pos"] * 10 + ["pos,neg", "pos,"] * 10 + [",pos", ",", ",neg"] * 10,
            ["neg,"] * 20 + ["pos,"] * 20 + [",pos", ",neg"] * 20,
        ],
        ids=["by food", "one aspect a text"],
    )
    def test_sorting_leaves_no_doubt(self, read, rows):
        assert read(wide(*rows))["Text number 0"] == {"food": "negative"}

    def test_a_gap_in_a_file_that_is_sorted_by_stars(self, read):
        with pytest.raises(DataError, match="--partly-labelled=service"):
            read(wide(*["pos,pos", "pos,", ",pos"] * 20, *["neg,", "neg,", ","] * 20))

    def test_only_an_aspect_is_partly_labelled(self, read):
        with pytest.raises(SettingsError, match="--partly-labelled"):
            read(wide("pos,neg"), partly_labelled="text")

    def test_empty_cells_where_not_mentioned_is_spelled_out(self, read):
        examples = read(wide("1,0", "0,2", "0,", "0,0"), labels="0=nil,1=pos,2=neg")
        assert examples["Text number 2"] == {"service": "unknown"}


class TestSeveralFiles:
    @pytest.mark.parametrize("first", ["text,food\nA b,pos\n", "text,labels\nA b,food:pos\n"])
    def test_an_aspect_that_one_never_names(self, read_all, first):
        second = "text,labels\nC d,price:neg\nE f,food:neg\n"
        assert read_all(first, second) == (("food", "price"), [[1, -1], [0, 2], [2, 0]])

    @pytest.mark.parametrize(
        ("other", "options"),
        [
            ("text,food\nA b,pos\nC d,neutral\n", {"labels": "neutral=nil,=unknown"}),
            ("body,food\nA b,pos\nC d,\n", {"text_column": "body"}),
            ("text,a,b\nA b,food,pos\nC d,,\n", {"aspect_column": "a", "polarity_column": "b"}),
            ("March\n\ntext,food\nA b,pos\nC d,\n", {"header_rows": 3}),
        ],
    )
    @pytest.mark.parametrize("nil", ["nil", ""])
    def test_flags_for_another_file_leave_our_sheet_alone(self, read_all, other, options, nil):
        sheet = f"row,text,food\n7,Plain soup,neutral\n9,We came,{nil}\n3,Cold tea,negative\n"
        assert read_all(other, sheet, **options)[1] == [[1], [0], [3], [0], [2]]

    def test_words_of_your_own_in_our_sheet(self, read):
        sheet = "row,text,food,service\n7,Plain soup,neutral,slow\n9,We came,nil,nil\n"
        labels = {"food": "neutral", "service": "negative"}
        assert read(sheet, labels="slow=neg,neutral=nil")["Plain soup"] == labels


class TestRename:
    CONTENT = wide("pos,,neg", ",neg,", "pos,neg,", "?,,pos", header="text,food,drinks,staff")

    def test_rename_merge_and_drop(self, read_all):
        merged = read_all(self.CONTENT, rename="Drinks=food, staff=service")
        assert merged == (("food", "service"), [[1, 2], [2, 0], [-1, 0], [-1, 1]])
        assert read_all(self.CONTENT, rename="food=,drinks=") == (("staff",), [[2], [0], [0], [1]])
        assert read_all(self.CONTENT, rename="food=staff,staff=food")[0][0] == "staff"

    def test_a_dropped_aspect_is_unknown_and_not_nil(self):
        frame = pd.DataFrame({"text": ["Hm"], "labels": ["food:pos;misc:neg"]})
        examples = read_examples(frame, rename={"misc": None})
        assert examples.with_aspects(["food", "misc"]).labels.tolist() == [[1, -1]]

    def test_files_that_name_an_aspect_differently(self, read_all):
        files = "text,food\nA b,pos\n", "text,meal\nC d,neg\n"
        assert read_all(*files, rename="meal=food") == (("food",), [[1], [2]])

    def test_a_test_set_may_lack_a_renamed_aspect(self, read_all):
        aspects, _ = read_all(self.CONTENT, split="test", rename="staff=service,wine=drinks")
        assert aspects == ("food", "drinks", "service")

    @pytest.mark.parametrize(
        ("rename", "message"),
        [
            ("fod=meal,drinks=meal", "names 'fod', but the aspects are: 'food'"),
            ("food", "takes pairs"),
            ("food=a,Food=b", "twice"),
            ("food=,drinks=,staff=", "every aspect"),
            ("food=positive", "cannot be a number, a polarity"),
        ],
    )
    def test_refusals(self, read_all, rename, message):
        with pytest.raises((SettingsError, DataError), match=message):
            read_all(self.CONTENT, rename=rename)


def test_repeats_keep_what_is_known_and_count_disputes():
    examples = Examples(["a", "A ", "b"], ("x", "y", "z"), [[1, -1, -1], [2, 0, -1], [3, 3, 3]])
    merged, disputed = examples.merge_repeats()
    assert (merged.labels.tolist(), disputed) == ([[-1, 0, -1], [3, 3, 3]], 1)
