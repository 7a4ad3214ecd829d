"""`kace grade`: verdicts for a file of answers."""

import io
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from solver.engine.answers import Verdict, extract, grade, split_thinking
from solver.engine.answers.mathematics.equality import some
from solver.errors import InvalidInput

FIELDS = ("pred", "gold")
_LISTED_FAULTS = 10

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
    # With nothing marked, the text may be an answer in words, such as "October 30".
    _, visible, closed = split_thinking(prediction)
    whole = [visible] if closed and len(visible.split()) <= 12 else []
    return some(grade(text, gold) for text in ([answer.text] if answer else []) + whole)


def read_rows(file: Path) -> list[dict[str, Any]]:
    """Every row is checked before any is graded, so that the output is whole or absent."""
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
        lines = io.StringIO(data.decode(json.detect_encoding(data)), newline=None)
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{file} is not Unicode text. Save it as uncompressed UTF-8.") from error
    rows, faults = [], []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                rows.append(_row(line))
            except InvalidInput as fault:
                faults.append(f"  line {number}: {fault}")
    if faults:
        more = [f"  and {len(faults) - _LISTED_FAULTS:,} more"] if len(faults) > _LISTED_FAULTS else []
        heading = f'Nothing was graded. Each line of {file} must be a JSON object with "pred" and "gold".'
        raise InvalidInput("\n".join([heading, *faults[:_LISTED_FAULTS], *more]))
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
    # Tables write a missing value as NaN, the one value that differs from itself.
    return "" if value is None or value != value else str(value)
