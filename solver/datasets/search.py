"""Case-insensitive substring search over problems.

Each problem stores a case-folded copy of its text, so a search is a plain LIKE. Folding in the query
instead is several times slower on PostgreSQL, and SQLite folds only ASCII letters.
"""

import re

from django.db.models import Case, Q, When

from solver.engine.text import clean
from solver.models.problems import ProblemQuerySet

MAX_WORDS = 8
_MAX_QUERY_LENGTH = 300
_PHRASE_OR_WORD = re.compile(r'"([^"]+)"|(\S+)')


def search_text(text: str, source_id: str) -> str:
    """The value to store in `Problem.search_text`."""
    return f"{text}\n{source_id}".casefold()


def filter_by_search(problems: ProblemQuerySet, search: str) -> ProblemQuerySet:
    """Keeps the problems with every word, or "quoted phrase", in their text or source id."""
    query = clean(search)[:_MAX_QUERY_LENGTH].casefold()
    words = [phrase or word for phrase, word in _PHRASE_OR_WORD.findall(query)][:MAX_WORDS]
    if not words:
        return problems
    match = Q(*(Q(search_text__contains=word) for word in words))
    # PostgreSQL's planner assumes that a LIKE matches few rows, and so scans and sorts the whole table.
    # A CASE hides the LIKE from the planner, which then reads in id order and stops at the limit.
    return problems.filter(Case(When(match, then=True), default=False))
