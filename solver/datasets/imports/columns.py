"""Guesses which column of a file holds the problem, the answer and each other field (its role)."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from solver.datasets.imports.cells import UnusableRow, answer_of, problem_of, text_of
from solver.datasets.imports.options import NO_COLUMN, ROLES, Options
from solver.errors import InvalidInput

# Column names for each role, most likely first. Names in the same string rank equally.
_NAMES = {
    "problem": [
        "problem question problemtext questiontext problemstatement "
        "问题 题目 aufgabe frage problema pregunta",
        "prompt query statement exercise task q",
        "input inputs messages conversations conversation instruction text",
    ],
    "context": ["body context passage"],
    "answer": [
        "finalanswer expectedanswer correctanswer goldanswer referenceanswer groundtruth groundtruthanswer "
        "gold gt gtanswer trueanswer shortanswer",
        "answer answers 答案 antwort respuesta réponse",
        "ans target targets label result expected expectedoutput reference a",
    ],
    "solution": [
        "solution solutions referencesolution workedsolution 解答 解析 lösung",
        "rationale explanation reasoning cot response completion output assistant",
    ],
    "subject": ["subject", "subfield topic domain category 科目", "problemtype type field area"],
    "level": ["level", "difficulty difficultylevel 难度"],
    "id": ["sourceid", "uniqueid", "id", "problemid questionid uuid uid", "problemidx idx index"],
    "split": ["split"],
}
_RANKS = {
    role: {name: rank for rank, names in enumerate(ranks) for name in names.split()}
    for role, ranks in _NAMES.items()
}
_GENERIC_FIELDS = {"problem": ("content",), "answer": ("value", "text", "final")}
_BRACKETED_SUFFIX = re.compile(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]\s*$")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ["validation", "valid", "val", "dev"], "validation"
)

Sample = Sequence[dict[str, Any]]


def split_named(word: str) -> str | None:
    return _SPLITS.get(word.strip().lower())


def header_score(cells: Sequence[Any], options: Options) -> int:
    """Scores a row as a header: one point for a problem column, one for an answer or solution column."""
    names = {_normalise_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200}

    def named(*roles: str) -> bool:
        chosen = {_normalise_name(options.columns[role]) for role in roles if options.columns.get(role)}
        return any(name in chosen or name in _RANKS[role] for name in names - {""} for role in roles)

    return named("problem") + named("answer", "solution")


def column_names(sample: Sample) -> list[str]:
    return list(dict.fromkeys(name for cells in sample for name in cells))


def choose_columns(sample: Sample, options: Options) -> dict[str, str]:
    """Maps each role found in the file to its column name."""
    names = column_names(sample)
    asked = {role: name for role, name in options.columns.items() if name}
    chosen = {role: _find_column(name, names) for role, name in asked.items() if name != NO_COLUMN}
    for role in (role for role in ROLES if role not in asked):
        free = [name for name in names if name not in chosen.values()]
        if guess := _guess(role, free, sample):
            chosen[role] = guess
    if "problem" not in chosen and "problem" not in asked and "context" in chosen.keys() - asked.keys():
        chosen = {"problem": chosen.pop("context"), **chosen}
    for role, present in (("problem", {"problem"}), ("answer", {"answer", "solution"})):
        if not present & chosen.keys():
            named = [name for name in names if _normalise_name(name) in _RANKS[role] and role not in asked]
            if empty := [name for name in named if not any(text_of(cells.get(name)) for cells in sample)]:
                raise InvalidInput(f"The column “{empty[0]}” is empty. Fill it, or choose the {role} column.")
            raise InvalidInput(
                f"No column looks like the {role}. The columns are: {_quoted_names(names)}. "
                f"Choose the {role} column, or say that the file has no header."
            )
    return chosen


def column_in_row(column: str, role: str, cells: dict[str, Any]) -> str:
    """The name that this row uses for the column. Rows of concatenated files may name it differently."""
    if column in cells:
        return column
    likely = (
        name
        for name in cells
        if _RANKS[role].get(_normalise_name(name), 2) < 2 or _normalise_name(name) == _normalise_name(column)
    )
    return next(likely, column)


def _normalise_name(name: str) -> str:
    """Normalises a column name, so that `Final Answer (cm)`, `final_answer` and `meta.finalAnswer` match."""
    last = _BRACKETED_SUFFIX.sub("", name).rstrip(". ").rpartition(".")[2]
    return "".join(filter(str.isalnum, last)).casefold()


def _find_column(wanted: str, names: list[str]) -> str:
    matches = [name for name in names if name == wanted] or [
        n for n in names if _normalise_name(n) == _normalise_name(wanted)
    ]
    if len(matches) != 1:
        raise InvalidInput(f"There is no column “{wanted}”. The columns are: {_quoted_names(names)}.")
    return matches[0]


def _guess(role: str, names: list[str], sample: Sample) -> str | None:
    ranked = {}
    for name in names:
        key, parent = _normalise_name(name), _normalise_name(name.rpartition(".")[0])
        rank = _RANKS[role].get(key)
        # A generic nested field, such as `answer.value`, is ranked by its parent's name.
        if rank is None and key in _GENERIC_FIELDS.get(role, ()):
            rank = _RANKS[role].get(parent)
        if rank is not None and _values_fit_role(role, name, sample):
            ranked[name] = (rank, name.count("."))
    best = sorted((name for name in ranked if ranked[name] == min(ranked.values())), key=_order(role))
    if role in ("problem", "answer"):
        for other in best[1:]:
            if _disagree(role, best[0], other, sample):
                raise InvalidInput(
                    f"Both “{best[0]}” and “{other}” look like the {role}, and they differ. "
                    f"Choose the {role} column."
                )
    return best[0] if best else None


def _order(role: str) -> Callable[[str], int]:
    order = list(_RANKS[role])
    return lambda name: order.index(_normalise_name(name)) if _normalise_name(name) in order else len(order)


def _values_fit_role(role: str, name: str, sample: Sample) -> bool:
    read = problem_of if role == "problem" else text_of
    values = [text for cells in sample if (text := read(cells.get(name)))]
    if role == "problem":
        # A column called "Problem" often holds the problem's number.
        return any(not re.fullmatch(r"(problem |[a-z]{0,4}[-_#]?)[\d._-]+", each, re.I) for each in values)
    if role == "split":
        return bool(values) and "." not in name and all(map(split_named, values))
    if role in ("subject", "level"):
        return bool(values) and all(len(each) <= 200 for each in values)
    return bool(values)


def _disagree(role: str, one: str, other: str, sample: Sample) -> bool:
    def read(cell: Any) -> str:
        try:
            return "".join((problem_of(cell) if role == "problem" else answer_of(cell, "", False)).split())
        except UnusableRow:
            return ""

    pairs = [(a, b) for cells in sample if (a := read(cells.get(one))) and (b := read(cells.get(other)))]
    differing = sum(a not in b if role == "problem" else a != b for a, b in pairs)
    return differing > len(pairs) / 5


def _quoted_names(names: list[str]) -> str:
    return ", ".join(f"“{name[:40]}”" for name in names[:30])
