"""A comparison's table as a file. `rows` come from `comparisons.result` or `reproduction.result`."""

import re
from collections.abc import Sequence
from typing import Any

from learner.measuring import comparisons
from solver.spreadsheets import csv_lines

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$]")


def legend(rows: Sequence[dict[str, Any]]) -> str:
    return f"Differences are in points, from {rows[0]['arm']}. Calls, tokens and cost are for each problem."


def markdown(rows: Sequence[dict[str, Any]], note: str = "") -> str:
    header, cells = comparisons.table(rows)
    rule = ["---" if name in ("Arm", "Verdict") else "---:" for name in header]
    lines = [f"| {' | '.join(map(_escaped, line))} |" for line in (header, rule, *cells)]
    below = ["", _escaped(f"{legend(rows)} {note}")] if rows else []
    return "\n".join([*lines, *below]) + "\n"


def csv(rows: Sequence[dict[str, Any]]) -> str:
    header, cells = comparisons.table(rows)
    return "".join(csv_lines(header, ([_bracketed(cell) for cell in line] for line in cells)))


def _bracketed(cell: str) -> str:
    """An interval that began with its sign would be guarded as a formula."""
    return re.sub(r"^([+-]?[0-9.]+) to ([+-]?[0-9.]+)$", r"[\1, \2]", cell)


def _escaped(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))
