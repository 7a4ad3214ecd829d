"""Prints estimates and tables."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kace_web.management.following import say
from solver.jobs.estimates import Estimate
from solver.prices import dollars


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    # A pipe has no width to fit.
    (console if console.is_terminal else Console(width=250)).print(table)


def show_estimate(estimate: Estimate, *, only: bool, as_json: bool) -> None:
    figures = estimate.as_json()
    if only and as_json:
        return print_json(figures)
    parts = [f"{_span(f'{end:,}' for end in figures[name])} {name}" for name in ("calls", "tokens")]
    parts += [_span(map(dollars, figures["cost"]))] if figures["cost"] else []
    text = f"Estimate: {', '.join(parts)}."
    if figures["calls_stored"]:
        text += f" About {figures['calls_stored']:,} more calls are stored, and free."
    if not estimate.from_history:
        text += " This endpoint has no history on this dataset, so the range is wide; --pilot narrows it."
    return print(text) if only else say(text)


def _span(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))
