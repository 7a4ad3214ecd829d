import gzip
import io
import json
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from solver.datasets.imports import options
from solver.datasets.imports.importing import preview
from solver.datasets.imports.parsing import InputFile
from solver.errors import InvalidInput
from solver.models import Dataset

PAIRS = [("Zoë’s café: what is 30° × 2, at 4 €?", "60"), ('Halve "five";\nuse $\\frac{1}{2}$.', "2.5")]
RECORDS = [{"problem": problem, "answer": answer} for problem, answer in PAIRS]
COLUMNS = {"problem": [PAIRS[0][0], PAIRS[1][0]], "answer": [60.0, 2.5]}
CSV = (
    'problem,answer\n"Zoë’s café: what is 30° × 2, at 4 €?",60\n"Halve ""five"";\nuse $\\frac{1}{2}$.",2.5\n'
)
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def separated(mark):
    return CSV.replace('",', f'"{mark}').replace("problem,", f"problem{mark}")


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def columnar(writer):
    file, table = io.BytesIO(), pa.table(COLUMNS)
    with writer(file, table.schema) as opened:
        opened.write_table(table)
    return file.getvalue()


SHEET = [["Problem", "Answer"], *zip(*COLUMNS.values(), strict=True)]
FORMS = {
    "JSON Lines": LINES,
    "JSON Lines with a BOM, CRLF and blank lines": "\ufeff" + LINES.replace("}\n", "}\r\n\r\n"),
    "gzip": gzip.compress(LINES.encode()),
    "array": json.dumps(RECORDS, indent=2),
    "array with a record on each line": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
    "array under a key": json.dumps({"version": 1, "data": RECORDS}),
    "records by id": json.dumps({"a1": RECORDS[0], "b2": RECORDS[1]}),
    "indented records in a row": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "by column": json.dumps(COLUMNS),
    "pandas' default": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "fenced": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "CSV": CSV,
    "title and blank rows": "My problems, 2024\n,\n" + CSV + ",\n\n",
    "no header": CSV.partition("\n")[2],
    "pandas' numbered columns": CSV.replace("problem,answer", "0,1"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + separated(";"),
    "Windows-1252": CSV.encode("cp1252"),
    "Excel's Unicode text": separated("\t").encode("utf-16"),
    "XLSX": workbook(Notes=[["Read me", "first"]], Set=[["Title"], [], *SHEET]),
    "Parquet": columnar(pq.ParquetWriter),
    "Arrow stream": columnar(pa.ipc.new_stream),
    "gzipped Arrow file": gzip.compress(columnar(pa.ipc.new_file)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_problems(pairs, form):
    assert pairs(FORMS[form]) == PAIRS


@pytest.mark.parametrize(
    ("content", "choice", "expected"),
    [
        ("题目,答案\n求所有正整数解的个数,4\n".encode("gbk"), {}, ("求所有正整数解的个数", "4")),
        (
            "problem,answer\nНайдите сумму,4\n".encode("cp1251"),
            {"encoding": "cp1251"},
            ("Найдите сумму", "4"),
        ),
        ('problem\tanswer\n"Odd" means what?\t1\n', {}, ('"Odd" means what?', "1")),
        ("problem;answer\nHalf of five?;2,5\n", {"decimal": "comma"}, ("Half of five?", "2.5")),
        ("problem;answer\nThe roots?;2,5\n", {"decimal": "point"}, ("The roots?", "2,5")),
        ("problem;answer\nThree cubed?;27,0\n", {}, ("Three cubed?", "27")),
        (
            "Two twos?,4\n",
            {"no_header": True, "columns": {"problem": "1", "answer": "2"}},
            ("Two twos?", "4"),
        ),
        (workbook(A=SHEET, B=[SHEET[0], ["Two twos?", 4]]), {"sheet": "B"}, ("Two twos?", "4")),
    ],
    ids=range(8),
)
def test_other_ways_to_save_a_table(pairs, content, choice, expected):
    assert pairs(content, **choice) == [expected]


REFUSED = {
    "no rows of problems": b"",
    "No column looks like the answer": "Two twos?,4,1999\nTwo threes?,6,2000\n",
    "“problem” is empty": "problem,answer\n,4\n",
    "Row 2 has the answer “2,5”": "problem;answer\nHalf of five?;2,5\n",
    "Row 2 has a quotation mark": 'problem,answer\n"Two twos?,4\nTwo threes?,6\n',
    "Several sheets.*A, B": workbook(A=SHEET, B=SHEET),
    "several lists: train, test": json.dumps({"train": RECORDS, "test": RECORDS}),
    "not valid JSON at line 1": json.dumps(RECORDS)[:-9],
    "nested too deeply": "[" * 100_000,
    "gzip file is damaged": FORMS["gzip"][:-12],
    "Arrow file is damaged": FORMS["Parquet"][:-12],
    "not a workbook": FORMS["XLSX"][:200],
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause_and_leaves_nothing(imported, cause):
    with pytest.raises(InvalidInput, match=cause):
        imported(REFUSED[cause])
    assert not Dataset.objects.exists()


def test_unusable_rows_are_listed_by_the_number_that_the_user_sees(imported):
    text = "Title\nproblem,answer\nOne?,1\n\nTwo?,\n3, or 4?,3\nHalf?,2-Jan\nproblem,answer\nSix?,#NAME?\n"
    result = imported(text)
    assert len(result.added.problem_ids) == 1
    causes = {5: "answer is empty", 6: "3 cells for 2", 7: "is a date", 8: "repeats the header", 9: "#NAME?"}
    assert [row.row for row in result.skipped] == list(causes)
    assert all(causes[row.row] in row.reason for row in result.skipped)


def test_a_broken_line_skips_only_its_own_row(imported):
    result = imported('{"problem": "\\sqrt{4}"}\n' + LINES + "[1]\n")
    assert len(result.added.problem_ids) == 2
    assert [row.row for row in result.skipped] == [1, 4]
    assert "backslashes doubled" in result.skipped[0].reason


def test_a_date_cell_is_an_answer_only_to_a_question_about_dates(imported):
    result = imported(
        workbook(A=[SHEET[0], ["Half of 1?", date(2027, 1, 2)], ["Which date?", date(2027, 1, 2)]])
    )
    assert [(row.row, "is a date" in row.reason) for row in result.skipped] == [(2, True)]
    assert result.added.dataset.problems.get().answer == "2027-01-02"


@pytest.mark.parametrize("form", ["JSON Lines", "array", "CSV", "XLSX", "Parquet", "Arrow stream"])
def test_too_many_rows_are_refused(imported, monkeypatch, form):
    monkeypatch.setattr(options, "MAX_ROWS", 1)
    with pytest.raises(InvalidInput, match="more rows than the limit"):
        imported(FORMS[form])


def test_size_counts_after_decompression(imported, monkeypatch):
    monkeypatch.setattr(options, "MAX_BYTES", 50_000)
    for packed in (gzip.compress(LINES.encode() * 1000), workbook(A=SHEET * 400)):
        with pytest.raises(InvalidInput, match="once decompressed"):
            imported(packed)


def test_a_distant_cell_is_refused_before_the_sheet_is_loaded(imported):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD5000"] = "problem", "stray"
    book.save(file)
    with pytest.raises(InvalidInput, match="stray cells"):
        imported(file.getvalue())


@pytest.mark.parametrize(
    ("header", "line"), [("Wording,Key,", "Case {n}?,{n},{note}"), (",Wording,Key", "{n},Case {n}?,{n}")]
)
@pytest.mark.parametrize("columns", [{"problem": "Wording", "answer": "Key"}, {"answer": "Key"}, {}])
def test_a_wider_row_is_not_taken_for_the_header(db, saved, header, line, columns):
    lines = [line.format(n=n, note="check" if n == 4 else "") for n in range(8)]
    source = InputFile(saved("\n".join([header, *lines])), "a.csv")
    (parsed,) = preview("", [source], options.Options(columns)).files
    assert {"Wording", "Key"} < set(parsed.names)
    assert (parsed.rows, len(parsed.problems)) == (8, 8 if "problem" in columns else 0)
