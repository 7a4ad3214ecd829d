"""The interface that each kind of answer implements, and the choice of implementation."""

from typing import Protocol

from solver.engine.answers.choice import ChoiceRules
from solver.engine.answers.kinds import AnswerKind
from solver.engine.answers.label import LabelRules
from solver.engine.answers.lettered_options import options_in
from solver.engine.answers.mathematics import extraction, grading
from solver.engine.answers.number import NumberRules
from solver.engine.answers.statements import Answer
from solver.engine.answers.text import TextRules
from solver.engine.answers.verdicts import Verdict


class AnswerRules(Protocol):
    """How the answers to one problem are found, counted as votes and graded."""

    def find(self, reply: str) -> Answer | None:
        """None casts no vote."""

    async def agree(self, one: str, other: str) -> bool: ...

    def grade(self, answer: str, gold: str) -> Verdict:
        """`answer` came from `find`, perhaps that of another kind. `gold` is as a dataset stores it."""

    async def grade_async(self, answer: str, gold: str) -> Verdict: ...


class MathRules:
    find = staticmethod(extraction.extract)
    agree = staticmethod(grading.same)
    grade = staticmethod(grading.grade)
    grade_async = staticmethod(grading.grade_async)


def rules_for(kind: AnswerKind, problem: str) -> AnswerRules:
    """A multiple-choice problem's options are read from its text."""
    match kind.name:
        case "math":
            return MathRules()
        case "choice":
            return ChoiceRules(options_in(problem))
        case "label":
            return LabelRules(kind.labels)
        case "text":
            return TextRules()
        case "number":
            return NumberRules(kind.tolerance, kind.decimals)
