"""Extracts the final answer from a reply, and compares answers. Used for both voting and grading."""

from solver.engine.answers.mathematics.equality import Verdict
from solver.engine.answers.mathematics.extraction import Answer, extract, last_boxed, split_thinking
from solver.engine.answers.mathematics.grading import grade, grade_async, same

__all__ = ["Answer", "Verdict", "extract", "grade", "grade_async", "last_boxed", "same", "split_thinking"]
