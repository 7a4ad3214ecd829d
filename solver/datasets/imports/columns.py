"""Guesses which columns of a file hold the problem, the answer and each other field."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from solver.datasets.exporting import KEPT_PREFIX
from solver.datasets.imports import choices, material
from solver.datasets.imports.answers import answer_of
from solver.datasets.imports.cells import UnusableRow, problem_of, text_of
from solver.datasets.imports.column_names import RANKS, parent_name, plain_name, split_named
from solver.datasets.imports.options import NO_COLUMN, ROLES, Options
from solver.errors import InvalidInput

SAMPLE_ROWS = 200
_WITH_SEVERAL_COLUMNS = ("context", "table", "options", "picture")
_GENERIC_FIELDS = {"problem": ("content", "stem"), "answer": ("value", "text", "final")}
_PASSAGE_FIELDS = ("text", "sentences", "contexts", "paragraphs")

Sample = Sequence[dict[str, Any]]
Columns = dict[str, list[str]]
"""The names of the columns for each role that the file has."""


def column_names(sample: Sample) -> list[str]:
    return list(dict.fromkeys(name for cells in sample for name in cells))


def choose_columns(sample: Sample, options: Options) -> Columns:
    names = column_names(sample)
    asked = {role: name for role, name in options.columns.items() if name}
    chosen = {role: _find_columns(role, name, names) for role, name in asked.items() if name != NO_COLUMN}
    # In an export, the columns that were only kept must not take the place of the corrected ones.
    is_export = {"problem", "answer", "split"} <= set(names)
    candidates = [name for name in names if not (is_export and name.startswith(KEPT_PREFIX))]
    if all(map(str.isdigit, names)):
        chosen = _by_position(names, sample, chosen, asked) | chosen
    # Options come first, since "A" and "choices.text" are also names for an answer and a problem.
    for role in dict.fromkeys(("options", "problem", "answer", *ROLES)):
        if role in asked or role in chosen:
            continue
        free = [name for name in candidates if not any(name in taken for taken in chosen.values())]
        if role == "problem" and "context" not in asked and (pair := _instruction_and_input(free, sample)):
            chosen |= pair
        elif guess := _guess(role, free, sample, chosen):
            chosen[role] = guess
    if "problem" not in chosen.keys() | asked.keys() and "context" in chosen.keys() - asked.keys():
        chosen["problem"] = [chosen["context"].pop()]
    for role, present in (("problem", {"problem"}), ("answer", {"answer", "solution"})):
        if not present & chosen.keys():
            named = [name for name in names if plain_name(name) in RANKS[role] and role not in asked]
            if empty := [name for name in named if not any(text_of(cells.get(name)) for cells in sample)]:
                raise InvalidInput(f"The column “{empty[0]}” is empty. Fill it, or choose the {role} column.")
            raise InvalidInput(
                f"No column looks like the {role}. The columns are: {_quoted_names(names)}. "
                f"Choose the {role} column, or say that the file has no header."
            )
    return {role: chosen[role] for role in ROLES if chosen.get(role)}


def unused_columns(sample: Sample, columns: Columns) -> list[str]:
    """The columns that hold something and have no role."""
    used = [name for names in columns.values() for name in names]
    return [
        name
        for name in column_names(sample)
        if not any(each == name or each.startswith(f"{name}.") for each in used)
        and any(cells.get(name) not in (None, "", []) for cells in sample)
    ]


def _find_columns(role: str, wanted: str, names: list[str]) -> list[str]:
    if role in _WITH_SEVERAL_COLUMNS and wanted not in names:
        if fields := [name for name in names if name.startswith(f"{wanted}.")]:
            return fields
        return [_find_column(each.strip(), names) for each in wanted.split(",")]
    return [_find_column(wanted, names)]


def _find_column(wanted: str, names: list[str]) -> str:
    matches = [name for name in names if name == wanted] or [
        n for n in names if plain_name(n) == plain_name(wanted)
    ]
    if len(matches) != 1:
        raise InvalidInput(f"There is no column “{wanted}”. The columns are: {_quoted_names(names)}.")
    return matches[0]


def _by_position(names: list[str], sample: Sample, chosen: Columns, asked: dict[str, str]) -> Columns:
    """With no header, the longest column is the problem. The answer follows it, or follows its options."""
    texts = {name: [text_of(cells.get(name)) for cells in sample] for name in names}
    filled = [name for name in names if sum(map(bool, texts[name])) > len(sample) / 2]
    if not filled:
        return {}
    (problem,) = chosen.get("problem") or [max(filled, key=lambda name: sum(map(len, texts[name])))]
    others = [name for name in filled if name != problem]
    after = [name for name in others if int(name) > int(problem)]
    found = {"problem": [problem]} if _values_fit_role("problem", problem, sample) else {}
    if len(after) > 2 and choices.are_letters(texts[after[-1]]):
        found |= {"options": after[:-1], "answer": after[-1:]}
    elif len(after or others) == 1:
        found["answer"] = after or others
    taken = {name for each in chosen.values() for name in each}
    return {role: each for role, each in found.items() if role not in asked and taken.isdisjoint(each)}


def _instruction_and_input(names: list[str], sample: Sample) -> Columns:
    """An instruction with its input, as in Alpaca's format, is one problem."""
    likely = {
        plain_name(name): name
        for name in names
        if plain_name(name) in RANKS["problem"] and _values_fit_role("problem", name, sample)
    }
    if likely.keys() - {"text"} != {"instruction", "input"}:
        return {}
    return {"context": [likely["instruction"]], "problem": [likely["input"]]}


def _guess(role: str, names: list[str], sample: Sample, chosen: Columns) -> list[str]:
    match role:
        case "options":
            return choices.option_columns(names, sample)
        case "picture":
            return material.picture_columns(names, sample)
        case "table":
            return material.table_columns(names, sample)
        case "context":
            return [name for name in names if _is_passage(name, sample, chosen)]
        # Only there is the answer a bare number that means nothing without its unit.
        case "unit" if list(map(plain_name, chosen.get("answer", []))) != ["answernumber"]:
            return []
    return _best_named(role, names, sample[:SAMPLE_ROWS]) or _best_named(role, names, sample)


def _is_passage(name: str, sample: Sample, chosen: Columns) -> bool:
    rank = RANKS["context"].get(plain_name(name))
    if "." in name and rank != 0:
        rank = RANKS["context"].get(parent_name(name)) if plain_name(name) in _PASSAGE_FIELDS else None
    if rank is None or not any(material.passage_of(cells.get(name)) for cells in sample):
        return False
    # A column that repeats the problem is a finished training text, which gives the answer away.
    problem = chosen.get("problem", [""])[0]
    pairs = [(problem_of(cells.get(problem)), material.passage_of(cells.get(name))) for cells in sample]
    return rank == 0 or sum(bool(text) and text in passage for text, passage in pairs) <= len(pairs) / 2


def _best_named(role: str, names: list[str], sample: Sample) -> list[str]:
    ranked = {}
    for name in names:
        rank = RANKS[role].get(plain_name(name))
        # A generic nested field, such as `answer.value`, is ranked by its parent's name.
        if plain_name(name) in _GENERIC_FIELDS.get(role, ()):
            rank = RANKS[role].get(parent_name(name), rank)
        if rank is not None and _values_fit_role(role, name, sample):
            ranked[name] = (rank, name.count("."))
    # A cell of JSON gives way to the field inside it.
    ranked = {
        name: rank for name, rank in ranked.items() if not any(n.startswith(f"{name}.") for n in ranked)
    }
    best = sorted((name for name in ranked if ranked[name] == min(ranked.values())), key=_order(role))
    if role in ("problem", "answer"):
        for other in best[1:]:
            if _disagree(role, best[0], other, sample):
                raise InvalidInput(
                    f"Both “{best[0]}” and “{other}” look like the {role}, and they differ. "
                    f"Choose the {role} column."
                )
    return best[:1]


def _order(role: str) -> Callable[[str], int]:
    order = list(RANKS[role])
    return lambda name: order.index(plain_name(name)) if plain_name(name) in order else len(order)


def _values_fit_role(role: str, name: str, sample: Sample) -> bool:
    read = problem_of if role == "problem" else text_of
    values = [text for cells in sample if (text := read(cells.get(name)))]
    if role == "problem":
        # A column called "Problem" often holds the problem's number.
        return any(not re.fullmatch(r"(problem |[a-z]{0,4}[-_#]?)[\d._-]+", each, re.I) for each in values)
    if role == "split":
        return (
            bool(values)
            and "." not in name
            and sum(bool(split_named(each)) for each in values) > len(values) / 2
        )
    if role in ("subject", "level"):
        in_a_table = "." in name and any(isinstance(cells.get(name), list) for cells in sample)
        return bool(values) and not in_a_table and all(len(each) <= 200 for each in values)
    if plain_name(name) == "correct":
        # It may say whether some model was right.
        return not {each.lower() for each in values} <= {"true", "false", "0", "1", "yes", "no"}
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
