"""Our grader beside Math-Verify: `python -m benchmarks.grading FILE...`

A file is JSON Lines, gzipped or not. Its rows are labelled pairs ("pred", "gold", "equal", and perhaps a
kind of answer as "grader"), or recordings ("answer", and "samples" that each have a "text").
"""

import argparse
import gzip
import json
import logging
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import math_verify

from kace_web.offline.grade import as_text, grade_row
from solver.engine.answers import Verdict, extract
from solver.engine.answers.kinds import MATH, AnswerKind


class Case(NamedTuple):
    prediction: str
    gold: Any
    label: bool | None
    kind: AnswerKind = MATH


def read_cases(file: Path) -> list[Case]:
    cases = []
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if "samples" in row:
                cases += [Case(sample["text"], as_text(row["answer"]), None) for sample in row["samples"]]
            else:
                kind = AnswerKind.checked(row.get("grader", "math"))
                cases.append(Case(as_text(row["pred"]), row["gold"], row["equal"], kind))
    return cases


def ours(case: Case) -> bool:
    return grade_row({"pred": case.prediction, "gold": case.gold}, case.kind) is Verdict.EQUAL


def theirs(case: Case) -> bool:
    gold, prediction = (math_verify.parse(delimited(text)) for text in (as_text(case.gold), case.prediction))
    return math_verify.verify(gold, prediction)


def delimited(text: str) -> str:
    """Math-Verify finds no formula without delimiters, and a bare answer has none."""
    is_bare = not re.search(r"(?<!\\)\$|\\boxed|\\[(\[]|\b[A-Za-z]{3,}:? ", text)
    return f"${text}$" if is_bare else text


def measure(name: str, grader: Callable[[Case], bool], cases: list[Case]) -> list[bool]:
    started = time.perf_counter()
    verdicts = [grader(case) for case in cases]
    report = f"  {name:12} {time.perf_counter() - started:7.3f} s  {sum(verdicts)} accepted"
    wrong = [case.label for case, verdict in zip(cases, verdicts, strict=True) if case.label is (not verdict)]
    if cases[0].label is not None:
        report += f", {wrong.count(False)} wrongly; {wrong.count(True)} wrongly rejected"
    print(report)
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true", help="print each case on which the two disagree")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    # Neither grader is charged for loading SymPy and the parser, which a worker does once.
    for grader in (ours, theirs):
        grader(Case(r"\boxed{\sqrt{8}}", r"2\sqrt{2}", None))
    for file in arguments.files:
        cases = read_cases(file)
        print(f"{file.name}: {len(cases)} cases")
        verdicts = zip(
            cases, measure("KACE", ours, cases), measure("Math-Verify", theirs, cases), strict=True
        )
        disagreements = [(case, accepted) for case, accepted, other in verdicts if accepted != other]
        print(f"  {len(disagreements)} disagreements")
        for case, accepted in disagreements if arguments.show else ():
            print(f"  {'accepted' if accepted else 'rejected'} {extract(case.prediction)} for {case.gold!r}")
            print(f"      …{case.prediction[-160:]!r}")


if __name__ == "__main__":
    main()
