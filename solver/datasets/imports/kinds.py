"""Decides an import's kind of answer and grader: as chosen, as the dataset has it, or from the answers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from solver import endpoints
from solver.datasets.imports.options import GRADERS, JUDGE, Options
from solver.datasets.imports.rows import Draft
from solver.datasets.spool import evenly_spaced
from solver.datasets.store import MAX_ANSWER_LENGTH
from solver.engine.answers.kinds import MAX_LABELS, AnswerKind
from solver.errors import InvalidInput
from solver.grading.settings import Grading
from solver.models import Dataset

_WORD = re.compile(r"[^\W\d_]{3}|^no$|[\u3040-\u9fff]", re.I)
_FORMULA = re.compile(
    r"^[-−(\[]?[\d.]|[\\^=*<>$√]|\+ ?\w|\b\w/|/\w\b|\b(?:sqrt|sin|cos|tan|log|ln|exp|inf|infinity)\b"
    r"|^(?:abc|xyz|[b-df-hj-np-tv-xz]+)$"
)
_QUERY = re.compile(r"(?:select|with)\s.*\bfrom\b", re.I | re.S)
_MIN_SHARE_OF_WORDS = 0.8
_MIN_SHARE_OF_CHOICES = 0.8
_ROWS_SAMPLED = 5_000
_SPELLINGS_COUNTED = 40 * MAX_LABELS


def chosen_kind(options: Options, dataset: Dataset | None) -> str:
    """The name of the kind, or "" if it is left to the guess."""
    if options.grader and options.grader not in GRADERS:
        raise InvalidInput(f"There is no grader “{options.grader}”. Choose from {', '.join(GRADERS)}.")
    if options.grader not in ("", JUDGE):
        return options.grader
    if options.tolerance is not None or options.decimals is not None:
        return "number"
    return dataset.kind.name if dataset else ""


def guess_kind(files: Sequence[Sequence[Draft]]) -> str:
    """Words that repeat are labels, and other words are text. Numbers and formulas stay mathematics."""
    if (first := next(chain(*files), None)) and first.exported_kind:
        return str(first.exported_kind["name"])
    sample = [
        (draft.is_multiple_choice, draft.likely_answer[: MAX_ANSWER_LENGTH + 1])
        for draft in evenly_spaced(files, _ROWS_SAMPLED)
    ]
    if sample and sum(has_options for has_options, _ in sample) >= _MIN_SHARE_OF_CHOICES * len(sample):
        return "choice"
    answers = [answer for _, answer in sample if answer]
    counts = Counter(answer.casefold() for answer in answers)
    in_words = sum(count for answer, count in counts.items() if _is_words(answer))
    if not counts or in_words < _MIN_SHARE_OF_WORDS * len(answers):
        return "math"
    # The share of answers seen once estimates how often another file would bring a new one.
    seen_once = sum(count == 1 for count in counts.values())
    is_closed = seen_once <= len(answers) / 10 or counts.keys() in ({"yes", "no"}, {"true", "false"})
    return (
        "label" if is_closed and 2 <= len(counts) <= MAX_LABELS and not _QUERY.match(answers[0]) else "text"
    )


def grading_for(
    kind: str, answers: Iterable[str], options: Options, dataset: Dataset | None, exported: dict[str, Any]
) -> Grading:
    """What is not chosen stays as the dataset has it, or as it was exported. New labels join the list."""
    before = Grading.of(dataset) if dataset else Grading(AnswerKind())
    known = before.kind.as_json() if dataset else exported
    known = known if known.get("name") == kind else {}
    precision = {"tolerance": options.tolerance, "decimals": options.decimals}
    if precision == dict.fromkeys(precision):
        precision = {name: known.get(name) for name in precision}
    labels = _labels(known.get("labels", []), answers, dataset) if kind == "label" else []
    answer_kind = AnswerKind.checked(kind, labels=labels, **precision)
    if options.judge:
        return Grading(answer_kind, endpoints.find(options.judge))
    if options.grader == JUDGE and not before.judge:
        raise InvalidInput("Name the endpoint that is to be the judge.")
    return Grading(answer_kind, before.judge, before.webhook_url)


def _labels(listed: list[str], answers: Iterable[str], dataset: Dataset | None) -> list[str]:
    """Sorted, so that the list shown to the solver says nothing about the file's order or frequencies."""
    stored = (
        dataset.problems.in_use().values_list("answer", flat=True).iterator()
        if dataset and not listed
        else []
    )
    spellings = {label.casefold(): label for label in listed}
    counts: Counter[str] = Counter()
    for answer in chain(stored, answers):
        counts[answer] += 1
        if len(counts) > _SPELLINGS_COUNTED:
            break  # far too many for labels, so the import is refused
    for answer, _ in counts.most_common():
        spellings.setdefault(answer.casefold(), answer)
    return listed + sorted(set(spellings.values()) - set(listed), key=str.casefold)


def _is_words(answer: str) -> bool:
    return bool(_QUERY.match(answer) or (_WORD.search(answer) and not _FORMULA.search(answer)))
