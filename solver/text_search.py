"""Substring search that ignores case in every script."""

import re

from django.db.models import Q


def containing(field: str, words: str) -> Q:
    """`icontains` folds only ASCII letters on SQLite, and on PostgreSQL with the C locale."""
    if all(letter.isascii() or letter.lower() == letter.upper() for letter in words):
        return Q(**{f"{field}__icontains": words})
    cases = ({letter, letter.lower(), letter.upper(), letter.upper().lower()} for letter in words)
    pattern = "".join(f"(?:{'|'.join(map(re.escape, sorted(each)))})" for each in cases)
    return Q(**{f"{field}__regex": pattern})
