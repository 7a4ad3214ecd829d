"""Reads the options of a multiple-choice row, and finds the one that its answer names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from solver.datasets.imports.answers import check_option
from solver.datasets.imports.cells import UnusableRow, label_of, literal, text_of
from solver.datasets.imports.column_names import parent_name, plain_name
from solver.datasets.imports.options import ANSWER_FORMS
from solver.engine.answers.lettered_options import LETTERS, options_in
from solver.engine.text import digest
from solver.errors import InvalidInput

_LISTS = ("options", "choices", "answerchoices", "answeroptions", "endings", "alternatives", "选项")
_ONE_OF_SEVERAL = re.compile(
    r"(options?|choices?|answer|mcanswer|ans|opt?|ending|sol|alternative|选项|)([a-z]|\d\d?)"
)
_WRONG = re.compile(r"(?:(?:incorrect|wrong)(?:answer|option|choice)|distractor)s?\d*")
_TEXT_FIELDS, _LABEL_FIELDS = ("text", "content", "value", "option"), ("label", "key", "letter")
_LETTER = re.compile(r"(?i:option |choice )?[(\[（]?([A-Za-z])(?:[)\].:）]*| ?[)\].:）．、] ?(.+))", re.S)
_PREFIX = re.compile(r"\s*[(\[（]?([A-Za-z]) ?[)\].:）．、]\s*")


@dataclass(frozen=True, slots=True)
class Choices:
    texts: list[str]
    labels: Sequence[str] = ()
    """What the file calls each option, if it does."""
    right: int | None = None
    """Known from the start where the file has the right and the wrong options in separate columns."""


def are_letters(answers: Sequence[str]) -> bool:
    return any(answers) and all(
        (found := _LETTER.fullmatch(each)) and not found[2] for each in answers if each
    )


def starts_with_letter(answer: str) -> bool:
    return bool(_LETTER.fullmatch(answer))


def option_columns(names: Sequence[str], sample: Sequence[dict[str, Any]]) -> list[str]:
    """One list, the fields of one object, the wrong answers, or a run of columns such as A, B, C."""
    filled = [name for name in names if any(cells.get(name) not in (None, "", []) for cells in sample)]
    if lists := [name for name in filled if plain_name(name) in _LISTS]:
        return lists[:1]
    fields = [name for name in filled if parent_name(name) in _LISTS]
    if any(plain_name(name) in _TEXT_FIELDS for name in fields):
        return [name for name in fields if plain_name(name) in (*_TEXT_FIELDS, *_LABEL_FIELDS)]
    if wrong := [name for name in filled if _WRONG.fullmatch(plain_name(name))]:
        return wrong
    runs: dict[tuple[str, str], dict[str, str]] = {}
    for name in names:
        if found := _ONE_OF_SEVERAL.fullmatch(plain_name(name)):
            runs.setdefault((parent_name(name), found[1]), {})[found[2]] = name
    for (parent, stem), by_suffix in runs.items():
        run = _run(by_suffix)
        if len(set(run) & set(filled)) < 2:
            continue
        if parent in _LISTS or stem not in ("", "answer", "ans", "sol", "op"):
            return run
        # Columns such as "a" and "b", or "answer1" and "answer2", may hold anything.
        others = ([label_of(cells.get(name)) for cells in sample] for name in filled if name not in run)
        if stem or run[0][-1].isalpha():
            by_number = bool(stem) or (len(run) > 2 and run[0].isupper())
            if any(are_letters(each) or (by_number and _are_indices(each, len(run))) for each in others):
                return run
    return []


def choices_in(cells: dict[str, Any], names: Sequence[str], question: str, answer: str) -> Choices | None:
    """None if this row has no options."""
    values = {name: cells.get(name) for name in names}
    if all(_WRONG.fullmatch(plain_name(name)) for name in names):
        wrong = [text for value in values.values() for text in _listed(value)]
        found = _shuffled(question, answer, wrong) if wrong else Choices([])
    elif len(names) == 1:
        found = _from_cell(values[names[0]], answer)
    elif any(plain_name(name) in _TEXT_FIELDS and isinstance(values[name], list) for name in names):
        found = _from_cell({plain_name(name): value for name, value in values.items()}, answer)
    else:
        labels = ["" if name.isdigit() else plain_name(name) for name in names]
        found = Choices([text_of(value) for value in values.values()], labels)
    return _checked(found, question)


def answer_form(rows: Iterable[tuple[int, Choices, str]], chosen: str) -> str:
    """The form that explains the most answers, given each row's number, options and answer."""
    if chosen and chosen not in ANSWER_FORMS:
        raise InvalidInput(f"There is no answer form “{chosen}”. Choose from {', '.join(ANSWER_FORMS)}.")
    if chosen:
        return chosen
    misses = dict.fromkeys(ANSWER_FORMS, 0)
    first_conflict: dict[tuple[str, str], tuple[int, str]] = {}
    for number, choices, answer in rows:
        places = {}
        for form in ANSWER_FORMS:
            if (place := _place(form, choices, answer)) is None:
                misses[form] += 1
            else:
                places[form] = place
        for one, other in combinations(places, 2):
            if places[one] != places[other]:
                first_conflict.setdefault((one, other), (number, answer))
    best = [form for form in ANSWER_FORMS if misses[form] == min(misses.values())]
    if "letter" in best:
        best = [form for form in best if not form.startswith("index")]
    if conflicts := [first_conflict[pair] for pair in combinations(best, 2) if pair in first_conflict]:
        number, answer = min(conflicts)
        raise InvalidInput(
            f"The answer “{answer[:40]}” in row {number} may name more than one option, and the file "
            f"does not settle which. Set the answer form to {' or '.join(f'“{form}”' for form in best)}."
        )
    return best[0]


def right_option(choices: Choices, answer: str, form: str) -> int:
    if choices.right is not None:
        return choices.right
    # A file may mix letters and texts. A stray number could be anything.
    for each in (form,) if answer.isdigit() else (form, "letter", "text"):
        if (place := _place(each, choices, answer)) is not None:
            return place
    if not answer:
        raise UnusableRow("the answer is empty")
    raise UnusableRow(f"the answer “{answer[:40]}” does not name one of its {len(choices.texts)} options")


def _place(form: str, choices: Choices, answer: str) -> int | None:
    texts = choices.texts
    if form == "text":
        same = [place for place, text in enumerate(texts) if label_of(text) == answer]
        same = same or [place for place, text in enumerate(texts) if _loose(text) == _loose(answer)]
        return same[0] if len({texts[place] for place in same}) == 1 else None
    if form != "letter":
        place = int(answer) - int(form[-1]) if re.fullmatch(r"[0-9]{1,2}", answer) else -1
    elif re.fullmatch(r"[\w ]+", answer) and (name := plain_name(answer)) in choices.labels:
        place = choices.labels.index(name)
    elif found := _LETTER.fullmatch(answer):
        letter = found[1].lower()
        place = choices.labels.index(letter) if letter in choices.labels else LETTERS.index(letter.upper())
        if found[2] and place < len(texts) and _loose(found[2]) != _loose(texts[place]):
            return None
    else:
        return None
    return place if 0 <= place < len(texts) else None


def _loose(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix(".").strip("$")


def _are_indices(answers: Sequence[str], count: int) -> bool:
    return any(answers) and set(answers) <= {"", *map(str, range(count + 1))}


def _run(by_suffix: dict[str, str]) -> list[str]:
    for suffixes in (LETTERS.lower(), map(str, range(27)), map(str, range(1, 27))):
        run = []
        for suffix in suffixes:
            if suffix not in by_suffix:
                break
            run.append(by_suffix[suffix])
        if len(run) > 1:
            return run
    return []


def _listed(value: Any) -> list[str]:
    value = literal(value) if isinstance(value, str) else value
    return list(filter(None, map(text_of, value if isinstance(value, list) else [value])))


def _shuffled(question: str, right: str, wrong: list[str]) -> Choices:
    """The question is the seed, so that a problem gets the same order in every file and every import."""
    if not right:
        raise UnusableRow("the answer is empty")
    texts = sorted({right, *wrong}, key=lambda text: digest([question, text]))
    return Choices(texts, right=texts.index(right))


def _from_cell(value: Any, answer: str) -> Choices:
    value = literal(value.strip()) if isinstance(value, str) else value
    if isinstance(value, dict):
        texts, labels = _field(value, _TEXT_FIELDS), _field(value, _LABEL_FIELDS)
        if not isinstance(texts, list):
            texts, labels = list(value.values()), list(value)
    elif isinstance(value, list) and all(isinstance(each, dict) for each in value):
        texts, labels = ([_field(each, names) for each in value] for names in (_TEXT_FIELDS, _LABEL_FIELDS))
    else:
        texts, labels = value if isinstance(value, list) else _split(text_of(value), answer), []
    names = [plain_name(text_of(label)) for label in labels] if isinstance(labels, list) else []
    return Choices(list(map(text_of, texts)), names)


def _field(value: dict[str, Any], names: Sequence[str]) -> Any:
    return next((value[name] for name in names if name in value), None)


def _split(text: str, answer: str) -> list[str]:
    if lettered := options_in(text):
        return lettered
    for separator in "\n|;":
        if separator in text:
            return text.split(separator)
    # Options may have commas of their own, so only an answer among the parts shows that the cut is right.
    parts = [part.strip() for part in text.split(",")]
    return parts if answer in parts and not answer.isdigit() else [text]


def _checked(choices: Choices, question: str) -> Choices | None:
    texts = list(choices.texts)
    while texts and not texts[-1]:
        texts.pop()
    if not texts:
        return None
    prefixes = [_PREFIX.match(text) for text in texts]
    if (
        choices.right is None
        and "".join(each[1] if each else "?" for each in prefixes).upper() == LETTERS[: len(texts)]
    ):
        texts = [_PREFIX.sub("", text, count=1) for text in texts]
    if not 2 <= len(texts) <= len(LETTERS):
        raise UnusableRow(
            f"it needs 2 to {len(LETTERS)} options that can be told apart, and has {len(texts)}"
        )
    if "" in texts:
        raise UnusableRow(f"its option {LETTERS[texts.index('')]} is empty")
    for text in texts:
        check_option(text, question)
    return Choices(texts, choices.labels, choices.right)
