"""Turns one row into a problem, in two steps: how its answer is stored depends on the whole file's kind."""

import json
from dataclasses import dataclass, replace
from typing import Any

from solver.datasets import exporting
from solver.datasets.imports import answers, material
from solver.datasets.imports import cells as cell
from solver.datasets.imports.cells import UnusableRow
from solver.datasets.imports.choices import Choices, choices_in, right_option, starts_with_letter
from solver.datasets.imports.column_names import column_in_row, plain_name, split_named
from solver.datasets.imports.columns import Columns
from solver.datasets.levels import plain_level
from solver.datasets.store import NewProblem, problem_error
from solver.engine.answers.kinds import KIND_NAMES
from solver.engine.answers.lettered_options import LETTERS, options_in, with_options
from solver.engine.answers.number import quantity_in
from solver.engine.answers.text import gold_with_aliases

MAX_KEPT_LENGTH = 100
_MAX_LABEL_LENGTH = 200
# In a file with no answer column, a solution this short is taken to be the answer itself.
_MAX_SOLUTION_AS_ANSWER = 40
_OWN_PARAGRAPH = {"premise", "schema", "dbschema", "sqlcontext"}
_TOTALS = ("total", "totals", "grand total", "subtotal", "summe", "合计")
_ONE_COLUMN_ROLES = ("problem", "answer", "aliases", "unit", "solution", "subject", "level", "id", "split")


@dataclass(slots=True)
class Draft:
    number: int
    problem: NewProblem
    """Still without its options. It has an answer only if that is to be stored as it is."""
    given: Any
    aliases: Any = None
    choices: Choices | None = None
    exported_kind: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Draft, (self.number, self.problem, self.given, self.aliases, self.choices, self.exported_kind)

    @property
    def is_multiple_choice(self) -> bool:
        if self.choices:
            return True
        return starts_with_letter(cell.text_of(self.given)) and bool(options_in(self.problem.text))

    @property
    def likely_answer(self) -> str:
        """Enough to guess the kind from."""
        given = cell.parse_list(self.given)
        text = cell.text_of(given[0] if isinstance(given, list) and given else given)
        return answers.marked_answer(text) or text


@dataclass(frozen=True)
class RowReader:
    columns: Columns
    kept: list[str]
    split: str | None
    """Overrides the split column."""
    default_split: str | None
    decimal_comma: bool
    refuses_pictures: bool

    def draft(self, number: int, cells: dict[str, Any]) -> Draft:
        value = {
            role: cells.get(column_in_row(self.columns[role][0], role, cells))
            for role in _ONE_COLUMN_ROLES
            if role in self.columns
        }
        text, solution = self._text(cells, value), cell.solution_of(value.get("solution"))
        given = value.get("answer")
        if not cell.text_of(given):
            bare = len(solution) <= _MAX_SOLUTION_AS_ANSWER and "answer" not in self.columns
            given = answers.marked_answer(solution) or (value.get("solution") if bare else "")
            if solution and not cell.text_of(given):
                raise UnusableRow("it has no answer, and its solution marks none with \\boxed{} or ####")
        problem = NewProblem(
            text=text,
            answer="",
            solution=solution,
            subject=cell.label_of(value.get("subject")),
            level=plain_level(cell.label_of(value.get("level"))),
            source_id=cell.label_of(value.get("id")),
            split=self._split(value.get("split")),
            columns={
                name.removeprefix(exporting.KEPT_PREFIX): label
                for name in self.kept
                if 0 < len(label := cell.label_of(cells.get(name))) <= MAX_KEPT_LENGTH
            },
        )
        names = self.columns.get("options")
        choices = choices_in(cells, names, text, cell.text_of(given)) if names else None
        return Draft(number, problem, given, value.get("aliases"), choices)

    def exported_draft(self, number: int, cells: dict[str, Any]) -> Draft:
        """A row of KACE's own export. Nothing is tidied, except the answer of a row that was edited since."""
        texts = {name: each if type(each) is str else cell.text_of(each) for name, each in cells.items()}
        fields = [texts.get(name, "") for name in exporting.FIELDS]
        is_unchanged = texts.get(exporting.CHECKSUM) == exporting.checksum(*fields[:3])
        text, answer, *details, split = fields if is_unchanged else [f.replace("\r\n", "\n") for f in fields]
        solution, subject, level, source_id = details
        kept = {
            name.removeprefix(exporting.KEPT_PREFIX): each
            for name, each in texts.items()
            if each and name not in (*exporting.FIELDS, exporting.KIND, exporting.CHECKSUM)
        }
        stored = answer if is_unchanged else ""
        problem = NewProblem(text, stored, solution, subject, level, source_id, self._split(split), kept)
        return Draft(number, problem, answer.strip(), exported_kind=_kind_in(texts.get(exporting.KIND, "")))

    def problem(self, draft: Draft, kind: str, answer_form: str) -> NewProblem:
        problem, given, choices = draft.problem, draft.given, draft.choices
        if problem.answer and draft.exported_kind and draft.exported_kind["name"] == kind:
            return _valid(problem)
        if not problem.text:
            return _valid(problem)
        if kind == "choice":
            return _valid(_as_choice(draft, answer_form))
        if choices:
            # With no letters, since the answer that this kind grades is the option's own text.
            given = choices.texts[right_option(choices, cell.label_of(given), answer_form)]
            problem.text += "\n\nOptions:\n" + "\n".join(f"- {text}" for text in choices.texts)
        problem.answer = self._answer(kind, given, draft)
        is_worked = isinstance(given, str) and len(given) > len(problem.answer) + 20
        if is_worked and not problem.solution and answers.marked_answer(given):
            problem.solution = given.strip()
        return _valid(problem)

    def _answer(self, kind: str, given: Any, draft: Draft) -> str:
        text = draft.problem.text
        if kind == "text":
            aliases = cell.parse_list(draft.aliases)
            more = map(
                cell.text_of, aliases if isinstance(aliases, list) else cell.text_of(aliases).split("|")
            )
            return gold_with_aliases([*answers.worded_answers(given, text), *more])
        if kind == "label":
            labels = set(answers.worded_answers(given, text))
            if len(labels) > 1 or any(len(each) > _MAX_LABEL_LENGTH or "\n" in each for each in labels):
                raise UnusableRow(f"its answer is not one label of up to {_MAX_LABEL_LENGTH} characters")
            return cell.label_of(labels.pop()) if labels else ""
        column = self.columns.get("answer") or self.columns["solution"]
        answer = answers.answer_of(
            given, text, self.decimal_comma, several=plain_name(column[0]).endswith("s")
        )
        if kind == "number" and answer and not quantity_in(answer):
            raise UnusableRow(f"the answer “{answer[:40]}” is not one number")
        return answer

    def _text(self, cells: dict[str, Any], value: dict[str, Any]) -> str:
        question, columns = cell.problem_of(value["problem"]), self.columns
        if plain_name(columns["problem"][0]) == "questions" and _is_several(value["problem"]):
            if _is_several(value.get("answer")):
                raise UnusableRow("it has several questions, each with an answer: give each a row")
            question += "\n\nAnswer the last question."
        if len(question) < 20 and question.lower().rstrip(":") in _TOTALS:
            raise UnusableRow("it is a spreadsheet's row of totals")
        if self.refuses_pictures:
            material.check_no_picture(question, value["problem"])
        passages = [material.passage_of(cells.get(name)) for name in columns.get("context", ())]
        names = list(map(plain_name, columns.get("context", ())))
        if not question:
            return passages[0] if names == ["instruction"] else ""
        if names == ["premise"] and passages[0] and plain_name(columns["problem"][0]) == "hypothesis":
            # The answer depends on where one ends and the other begins.
            passages, question = [f"Premise: {passages[0]}"], f"Hypothesis: {question}"
        if unit := cell.text_of(value.get("unit")):
            question += f" Give the answer in {unit}."
        blocks = [material.figure_of(cells.get(name)) for name in columns.get("picture", ())]
        if "table" in columns:
            blocks.append(material.table_of(cells, columns["table"]))
        before = [each for each in dict.fromkeys([*passages, *blocks]) if each not in question]
        runs_on = _OWN_PARAGRAPH.isdisjoint(names)
        if runs_on and len(before) == 1 and before[0] in passages and "\n" not in before[0]:
            return f"{before[0]} {question}"
        return "\n\n".join([*before, question])

    def _split(self, value: Any) -> str | None:
        named = cell.text_of(value)
        if self.split or not named:
            return self.split or self.default_split
        if not (split := split_named(named)):
            raise UnusableRow(f"its split is “{named[:40]}”, not train, validation or test")
        return split


def choices_of(draft: Draft) -> Choices | None:
    """From the row's columns, or else from the problem's own text."""
    return draft.choices or (Choices(found) if (found := options_in(draft.problem.text)) else None)


def _as_choice(draft: Draft, answer_form: str) -> NewProblem:
    if not (choices := choices_of(draft)):
        raise UnusableRow("it has no options to choose from")
    text = draft.problem.text
    if draft.choices and options_in(text) != choices.texts:
        text = with_options(text, choices.texts)
        if options_in(text) != choices.texts:
            raise UnusableRow("an option has a line that starts like another option")
    letter = LETTERS[right_option(choices, cell.label_of(draft.given), answer_form)]
    return replace(draft.problem, text=text, answer=letter)


def _is_several(value: Any) -> bool:
    return isinstance(listed := cell.parse_list(value), list) and len(listed) > 1


def _valid(problem: NewProblem) -> NewProblem:
    if cause := problem_error(problem):
        raise UnusableRow(cause)
    return problem


def _kind_in(text: str) -> dict[str, Any] | None:
    try:
        kind = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(kind, dict) or kind.get("name") not in KIND_NAMES:
        return None
    labels = kind.get("labels", [])
    return kind if isinstance(labels, list) and all(isinstance(each, str) for each in labels) else None
