"""Delimited files and workbooks, in the forms that people save them."""

import contextlib
import csv
import gzip
import io

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastbow.corpus import CorpusError, CorpusNote, _streams, read_corpus
from tests.corpus import samples
from tests.corpus.samples import pairs, table, written

ROWS = [
    ("Great film, loved every minute", "good"),
    ('He said "no" twice; awful', "bad"),
    ("The café costs £5 and isn’t worth it", "bad"),
    ("NA", "01"),
    ("Two lines\nof fine work", "good"),
    ("null", "bad"),
    ("Dull plot and wooden acting", "bad"),
    ("Would watch again with friends", "good"),
]


@pytest.mark.parametrize("header", [[("text", "label")], [(" TEXT", "Label ")], [("v1", "v2")], []])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_delimiters_and_headers(read, header, delimiter, encoding):
    content = written(header + ROWS, delimiter=delimiter, lineterminator="\r\n")
    assert pairs(read(content.encode(encoding))) == ROWS


@pytest.mark.parametrize("header", [[("text", "label")], [("v1", "v2")], []])
@pytest.mark.parametrize(
    "dress",
    [
        lambda rows: written([["Survey export"], [], *rows]),
        lambda rows: written([["Survey export", ""], ["", ""], *rows]),
        lambda rows: "sep=;\n" + written(rows, delimiter=";"),
        lambda rows: written([*rows[:3], [], ["", ""], ["  "], *rows[3:], ["", ""]]),
        lambda rows: written([(*row, "", "") for row in rows]),
        lambda rows: written([row[::-1] for row in rows]),
        lambda rows: written(rows, quoting=csv.QUOTE_ALL),
        lambda rows: written(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
        lambda rows: written(rows, lineterminator="\r", quoting=csv.QUOTE_ALL),
        lambda rows: gzip.compress(written(rows).encode()),
    ],
)
def test_layouts(read, header, dress):
    assert pairs(read(dress(header + ROWS))) == ROWS


@pytest.mark.parametrize("name", ["data", "data.txt", "DATA.CSV", "data.tsv"])
@pytest.mark.parametrize("delimiter", ",\t")
def test_the_name_does_not_matter(read, name, delimiter):
    assert pairs(read(written(ROWS, delimiter=delimiter), name)) == ROWS


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.text(' ab,;|"\t\n\ré£'), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_any_text_comes_back_or_is_refused(read, texts, delimiter):
    rows = [(text, "x") for text in texts]
    content = written([("text", "label"), *rows], delimiter=delimiter, lineterminator="\r\n")
    assert pairs(read(content, delimiter=delimiter, quotes=True)) == rows
    try:
        found = read(content)
    except CorpusError:
        return
    assert pairs(found) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_first_accent_far_down(read, encoding):
    content = written([("text", "label"), *[("plain words " * 50, "good")] * 3000, ROWS[2]])
    assert pairs(read(content.encode(encoding)))[-1] == ROWS[2]


def test_wrong_encoding_names_the_line(read):
    with pytest.raises(CorpusError, match=r"row 3 is not valid utf-8.*--encoding"):
        read(written(ROWS).encode("cp1252"), encoding="utf-8")


def test_tabs_without_quoting_keep_their_quotation_marks(read):
    rows = [('"Open and never closed', "a"), ('"Hello" she said', "b"), ("The end", "a")]
    rows.append(("Very last", "b"))
    assert pairs(read("".join(f"{label}\t{text}\n" for text, label in rows), "sms")) == rows


def test_text_that_spills_past_the_last_column_is_joined(read):
    with pytest.warns(CorpusNote, match="joined again"):
        corpus = read("label,text,,\na,one, two,three\nb,four,,\n")
    assert corpus.texts == ["one, two,three", "four"]


def test_labels_that_are_also_column_names_are_data(read):
    rows = [("Why so", "question"), ("Nice one", "comment")] * 3
    assert pairs(read(written(rows), text="1", label="2")) == rows


def test_one_column(read):
    texts = ["one; two; three", "four; five", "six, seven"]
    assert read(written([["Text"], *([text] for text in texts)])).texts == texts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text,label\nfine,a\none, two,b\nfine too,a\n", "row 3 has 3 cells"),
        ("label,text\na,first half\nsecond half\nb,whole\n", "row 3 has 1 cells"),
        ('text,label\nfine,a\n"never closed,b\nmore,a\n', "row 3 has a quotation mark"),
        ("label,text\n1,a,one two\n2,b,three four\n", "every row has more"),
        ("one two,x\nthree four,y\n", "could be the header, a title or data"),
        ("review,comment,label\na b,c d,x\n", "'review', 'comment' could each be the text.*--text"),
        ("text,topic,genre\na b,x,y\n", "could each be the label.*--label"),
        ("text,label\na,Spam\nb,spam\nc,spam\n", r"'Spam' \(row 2\).*--similar-labels"),
        ("text,label\n", "no rows"),
        ("", "no rows"),
        (gzip.compress(written(ROWS).encode())[:-20], "cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not text"),
    ],
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(CorpusError, match=cause):
        read(content)


def test_options(read):
    content = "Title,Body,Tags,Who,When\nHi,there,a b,ann,2024-01-02\n,you,b,bo,2024-01-03\n"
    corpus = read(content, text=["title", "BODY"], label_separator=" ", group="who", time="5")
    assert pairs(corpus) == [("Hi\nthere", ["a", "b"]), ("you", ["b"])]
    assert (corpus.groups, corpus.times) == (["ann", "bo"], ["2024-01-02", "2024-01-03"])
    assert len(read("one two,x\nthree four,y\n", header=False, label="2")) == 2
    assert read("junk,junk\nA,B\nx y,1\n", header=2, label="b").labels == ["1"]
    assert read('text;label\n"Hi" you;a\n', quotes=False).texts == ['"Hi" you']


def test_similar_labels(read):
    content = "text,label\na,Spam\nb, spam \nc,spam\nd,1\ne,1.0\nf,C\ng,C++\n"
    merged = ["spam", "spam", "spam", "1", "1", "C", "C++"]
    assert read(content, similar_labels="merge").labels == merged
    assert len(set(read(content, similar_labels="keep").labels)) == 6


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()


def test_workbook_with_a_title_and_a_sheet_of_notes(read):
    table = [["Export"], [], *([None, *row] for row in [("Text", "Label"), *ROWS])]
    corpus = read(workbook(notes=[["Ask before sharing"]], data=table), "book.xlsx")
    assert pairs(corpus) == ROWS
    assert corpus.rows[0] == 4


def test_workbook_numbers_and_rival_sheets(read):
    content = workbook(a=[("text", "label"), (2024, 1)], b=[("text", "label"), ("x", 2)])
    with pytest.raises(CorpusError, match="--sheet"):
        read(content, "book.xlsx")
    assert repr(pairs(read(content, "book.xlsx", sheet="a"))) == "[('2024', 1)]"


def test_quoting_that_starts_late_in_a_tsv_is_not_taken_for_text(tmp_path):
    path = tmp_path / "late.tsv"
    rows = "".join(f"plain text number {n}\t{n % 2}\n" for n in range(9000))
    path.write_text(f'text\tlabel\n{rows}"a ""good"" one"\t1\n')
    assert read_corpus(path).texts[-1] == 'a "good" one'


def dated(rows):
    return [(f"3/{day}/2024 9:05:00 AM", *row) for day, row in enumerate(rows, 1)]


@pytest.mark.parametrize(
    "rows",
    [
        [("Sent", "What is wrong with the plant?", "Who should answer it"), *dated(samples.ROWS)],
        [("Tell us what is wrong with it", "Who should answer?"), *samples.ROWS],
        [("At", "Q1", "Q2"), ("Sent at", "What is wrong?", "Desk"), *dated(samples.ROWS)],
        [
            ("a", "b"),
            *samples.ROWS[:4],
            ("\ufeffa", "b"),
            *samples.ROWS[4:8],
            ("a", "b"),
            *samples.ROWS[8:],
        ],
        [("Exported by", "Ann"), ("text", "label"), *samples.ROWS],
        [
            ("id", "query", "post_text", "topic"),
            *((n, "ab"[n % 2], *r) for n, r in enumerate(samples.ROWS)),
        ],
    ],
)
def test_headers_of_exports(read, rows):
    assert pairs(read(written(rows))) == samples.ROWS


@pytest.mark.parametrize("place", [1, 5, 11, 12, 30])
def test_no_data_row_above_a_header_is_dropped(read, place):
    rows = samples.ROWS * 3
    assert pairs(read(written([*rows[:place], ("text", "label"), *rows[place:]]))) == rows


@pytest.mark.parametrize(
    "first", [("Why is my fern brown", ""), ("Thank you", "other"), ("Is the shop open?", "other")]
)
def test_an_odd_first_row_is_kept_or_refused(read, first):
    content = written([first, *samples.ROWS])
    assert len(read(content, header=0)) == 13
    with contextlib.suppress(CorpusError):
        assert len(read(content)) == 13


@pytest.mark.parametrize("header", [[("text", "label")], []])
@pytest.mark.parametrize("mark", [" | ", "|", ";", "\t"])
def test_other_delimiters_inside_the_texts(read, header, mark):
    rows = [(f"Home{mark}{text}{mark}Shop".replace(",", ""), x) for text, x in samples.ROWS]
    assert pairs(read(written(header + rows))) == rows


@pytest.mark.parametrize(
    "dialect",
    [
        {"quotechar": "'", "delimiter": ";"},
        {"quotechar": "'", "escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL},
        {"escapechar": "\\", "doublequote": False},
        {"escapechar": "\\", "quoting": csv.QUOTE_NONE},
    ],
)
def test_quote_and_escape_characters(read, dialect):
    rows = [*ROWS, ("It's in C:\\temp; see", "bad")]
    assert pairs(read(written([("text", "label"), *rows], **dialect))) == rows


def test_quote_and_escape_characters_as_options(read):
    assert read("text,n\n~a,^~ ^b~,1\n", quote_char="~", escape_char="^").texts == ["a,~ ^b"]


@pytest.mark.parametrize("text", ["'Tis so", "'Quoted'", 'A 5" pot', "Ends in \\", '"Quoted"'])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_stray_marks_are_text(read, name, text):
    rows = [("text", "label"), (text, "a"), ("Plain", "b"), ("More of it", "a"), ("End", "b")]
    content = "".join(f"{a}\t{b}\n" for a, b in rows) if name == "a.tsv" else written(rows)
    assert pairs(read(content, name)) == rows[1:]


@pytest.mark.parametrize(("mark", "quote"), [("\t", '"'), (",", "'")])
def test_two_stray_quotes_do_not_join_rows(read, mark, quote):
    content = f"text{mark}label\n{quote}It starts{mark}a\nand ends{quote}{mark}b\nplain{mark}a\n"
    with pytest.raises(CorpusError, match="--no-quotes"):
        read(content, "a.txt")
    assert len(read(content, "a.txt", quotes=False)) == 3


def test_one_column_with_a_line_break_in_a_tsv(read):
    assert read('text\none\n"two\nlines"\n', "a.tsv").texts == ["one", "two\nlines"]


@pytest.mark.parametrize("encoding", ["iso2022_jp", "shift_jis", "euc_jp"])
def test_japanese_encodings(read, encoding):
    texts = ["庭のばらが今朝やっと咲きました", "水をやりすぎると根が腐ります"]
    assert read(table(text=texts, label=["花", "水"]).encode(encoding)).texts == texts


def test_merged_and_stray_cells(read):
    book, output = openpyxl.Workbook(), io.BytesIO()
    for row, cells in enumerate([("text", "label"), ("a", "x"), ("b",), ("c",)], 3):
        for column, cell in enumerate(cells, 2):
            book.active.cell(row, column, cell)
    book.active.merge_cells("C4:C5")
    book.save(output)
    corpus = read(output.getvalue(), "a.xlsx")
    assert (corpus.labels, corpus.rows) == (["x", "x", None], [4, 5, 6])
    book.active["Z1048576"] = "."
    book.save(output := io.BytesIO())
    with pytest.raises(CorpusError, match="column Z and row 1048576"):
        read(output.getvalue(), "a.xlsx")


def test_a_control_character_is_no_sign_of_a_code_page(read, monkeypatch):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 200)
    texts = ["a \x10 b", *samples.TEXTS, "café"]
    assert read(table(text=texts)).texts == texts


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "utf-8"])
def test_another_script_far_down(read, encoding):
    texts = ["plain words " * 50] * 9000 + ["Роза в саду наконец зацвела, и мы очень рады"] * 3
    assert read(table(text=texts).encode(encoding)).texts == texts


@pytest.mark.parametrize("text", ["Роза в саду зацвела", "Un café à emporter", "庭のばら"])
def test_a_damaged_byte_is_no_sign_of_a_code_page(read, lay_out, text):
    content = table(text=[text, text]).encode() + b"cut \xc3 short\n"
    with pytest.raises(CorpusError, match=r"mostly UTF-8.*cut . short.*--bad-lines"):
        read(content)
    assert read(content, on_bad_line=print).texts == [text, text]
    with pytest.raises(CorpusError, match=r"data\.csv: this is mostly UTF-8"):
        read_corpus(lay_out({}), format="documents")


def test_backslashes_that_all_come_in_pairs(read):
    content = written([("text", "label"), (r"a \\ b", "x")], quoting=csv.QUOTE_ALL)
    with pytest.raises(CorpusError, match=r"in pairs.*--escape-char"):
        read(content)
    assert read(content, escape_char="").texts == [r"a \\ b"]
    assert read(content, escape_char="\\").texts == [r"a \ b"]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("text", [r"\\host\share", "C:\\dir\\", r"a\,b", r"\"so\"", r'"a" \\ b'])
def test_ordinary_backslashes_are_text(read, text, quoting):
    rows = [(text, "good"), *samples.ROWS]
    assert pairs(read(written([("text", "label"), *rows], quoting=quoting))) == rows


def test_a_header_in_another_order_is_refused(read):
    rows = [("post", "desk"), *samples.ROWS]
    with pytest.raises(CorpusError, match="row 14 is a header with the columns in another order"):
        read(written([*rows, *(row[::-1] for row in rows)]), text="post", label="desk")
