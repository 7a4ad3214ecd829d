"""Extracts the final answer from a reply, and compares answers. Used for both voting and grading."""

from solver.engine.answers.boxes import last_boxed
from solver.engine.answers.mathematics.extraction import extract
from solver.engine.answers.mathematics.grading import grade, grade_async, same
from solver.engine.answers.statements import Answer
from solver.engine.answers.thinking import split_thinking
from solver.engine.answers.verdicts import Verdict

__all__ = ["Answer", "Verdict", "extract", "grade", "grade_async", "last_boxed", "same", "split_thinking"]
