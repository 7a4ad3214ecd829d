"""Finding cards by their words."""

from django.db.models import Q

from solver.text_search import containing

WORDS_SEARCHED = 10


def matching(search: str) -> Q:
    """Matches revisions that contain every word. A number, with or without "#", also matches its card."""
    found = Q()
    for word in search.split()[:WORDS_SEARCHED]:
        matches = containing("title", word) | containing("use_when", word) | containing("body", word)
        number = word.lstrip("#")
        found &= matches | Q(card__number=number) if number.isascii() and number.isdigit() else matches
    return found
