"""The `kace grade` command, which grades a file of answers without a database."""

import io
import json
import math
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from solver.engine.answers import Verdict, extract, grade, split_thinking
from solver.engine.answers.verdicts import any_equal
from solver.errors import InvalidInput

FIELDS = ("pred", "gold")
_MAX_ERRORS_SHOWN = 10

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def main(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help='JSON Lines with "pred" and "gold", or - for standard input.'),
    ],
) -> None:
    """Grade each "pred" (a reply or a bare answer) against its "gold".

    Prints the same rows with "correct": true or false, and "undecided": true where the grader could not tell.
    """
    verdicts: Counter[Verdict] = Counter()
    for row in read_rows(file):
        verdict = grade_prediction(as_text(row["pred"]), as_text(row["gold"]))
        verdicts[verdict] += 1
        row.pop("undecided", None)
        row["correct"] = verdict is Verdict.EQUAL
        print(json.dumps(row | {"undecided": True} if verdict is Verdict.UNDECIDED else row))
    correct, undecided = verdicts[Verdict.EQUAL], verdicts[Verdict.UNDECIDED]
    print(f"{correct:,} of {verdicts.total():,} correct, {undecided:,} undecided.", file=sys.stderr)


def grade_prediction(prediction: str, gold: str) -> Verdict:
    answer = extract(prediction)
    if answer and not answer.guessed:
        return grade(answer.text, gold)
    # No answer is marked, so the whole text may be an answer in words, such as "October 30".
    _, visible, closed = split_thinking(prediction)
    candidates = [answer.text] if answer else []
    if closed and len(visible.split()) <= 12:
        candidates.append(visible)
    return any_equal(grade(text, gold) for text in candidates)


def read_rows(file: Path) -> list[dict[str, Any]]:
    """Reads and validates every row first, so that a bad row never leaves partial output."""
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
        lines = io.StringIO(data.decode(json.detect_encoding(data)), newline=None)
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{file} is not Unicode text. Save it as uncompressed UTF-8.") from error
    rows, errors = [], []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                rows.append(_row(line))
            except InvalidInput as error:
                errors.append(f"  line {number}: {error}")
    if errors:
        more = [f"  and {len(errors) - _MAX_ERRORS_SHOWN:,} more"] if len(errors) > _MAX_ERRORS_SHOWN else []
        heading = f'Nothing was graded. Each line of {file} must be a JSON object with "pred" and "gold".'
        raise InvalidInput("\n".join([heading, *errors[:_MAX_ERRORS_SHOWN], *more]))
    if not rows:
        raise InvalidInput(f"{file} has no rows.")
    return rows


def _row(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not JSON ({error.msg}, column {error.colno})") from error
    except (ValueError, RecursionError) as error:
        raise InvalidInput("a number is too long, or lists are nested too deeply") from error
    if not isinstance(row, dict):
        raise InvalidInput("not an object")
    for field in FIELDS:
        if field not in row:
            raise InvalidInput(f'"{field}" is missing')
        values = row[field] if isinstance(row[field], list) else [row[field]]
        if any(isinstance(value, dict | list) for value in values):
            raise InvalidInput(f'"{field}" must be text, a number or a list of those')
    if not as_text(row["gold"]).strip():
        raise InvalidInput('"gold" is empty')
    return row


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    # pandas writes a missing value as NaN.
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if missing else str(value)
