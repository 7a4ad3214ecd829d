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
from solver.engine.answers.kinds import KIND_NAMES, AnswerKind
from solver.engine.answers.label import distinct_labels
from solver.engine.answers.lettered_options import options_in, with_options
from solver.engine.answers.rules import rules_for
from solver.engine.answers.text import gold_with_aliases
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
    grader: Annotated[str, typer.Option(metavar="KIND", help=f"One of {', '.join(KIND_NAMES)}.")] = "math",
    label: Annotated[
        list[str] | None,
        typer.Option(help="For label: an allowed answer. Repeat it for each. By default, the file's golds."),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="For number: the largest difference accepted.")
    ] = None,
    decimals: Annotated[int | None, typer.Option(help="For number: round both sides to this many.")] = None,
) -> None:
    """Grade each "pred" (a reply or a bare answer) against its "gold".

    Prints the same rows with "correct": true or false, and "undecided": true where the grader could not tell.
    """
    if grader == "number" and tolerance is None and decimals is None:
        raise InvalidInput("--grader number needs --tolerance or --decimals.")
    rows = read_rows(file)
    if grader == "label" and not label:
        label = distinct_labels(as_text(row["gold"]).strip() for row in rows)
        if len(label) < 2:
            raise InvalidInput(f"Every gold in {file} is the same. Name each allowed answer with --label.")
    kind = AnswerKind.checked(grader, labels=label or (), tolerance=tolerance, decimals=decimals)
    verdicts: Counter[Verdict] = Counter()
    for row in rows:
        verdict = grade_row(row, kind)
        verdicts[verdict] += 1
        row.pop("undecided", None)
        row["correct"] = verdict is Verdict.EQUAL
        print(json.dumps(row | {"undecided": True} if verdict is Verdict.UNDECIDED else row))
    correct, undecided = verdicts[Verdict.EQUAL], verdicts[Verdict.UNDECIDED]
    print(f"{correct:,} of {verdicts.total():,} correct, {undecided:,} undecided.", file=sys.stderr)


def grade_row(row: dict[str, Any], kind: AnswerKind) -> Verdict:
    prediction, gold = as_text(row["pred"]), as_text(row["gold"])
    if kind.name == "math":
        if _is_list_of_numbers(row["gold"]):
            # The parentheses accept a pair written without brackets, which the interval [1, 2] would not.
            return any_equal(_grade_mathematics(prediction, one) for one in (f"[{gold}]", f"({gold})"))
        return _grade_mathematics(prediction, gold)
    if kind.name == "text" and isinstance(row["gold"], list):
        gold = gold_with_aliases([as_text(alias) for alias in row["gold"]])
    rules = rules_for(kind, with_options("", _options(row)) if kind.name == "choice" else "")
    answer = rules.find(prediction)
    return rules.grade(answer.text if answer else "", gold)


def _grade_mathematics(prediction: str, gold: str) -> Verdict:
    answer = extract(prediction)
    if answer and not answer.guessed:
        return grade(answer.text, gold)
    # No answer is marked, so the whole text may be an answer in words, such as "October 30".
    _, visible, closed = split_thinking(prediction)
    candidates = [answer.text] if answer else []
    if closed and len(visible.split()) <= 12:
        candidates.append(visible)
    return any_equal(grade(text, gold) for text in candidates)


def _is_list_of_numbers(gold: Any) -> bool:
    return isinstance(gold, list) and len(gold) > 1 and all(type(value) in (int, float) for value in gold)


def _options(row: dict[str, Any]) -> list[str]:
    """From a list, an object keyed by letter, or text such as "(A) 3 (B) 4"."""
    choices = row.get("choices")
    if isinstance(choices, dict):
        choices = choices["text"] if "text" in choices else [choices[key] for key in sorted(choices)]
    return [as_text(one) for one in choices] if isinstance(choices, list) else options_in(as_text(choices))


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
