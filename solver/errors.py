"""Errors whose message is written for the user. Pages, API and commands show it as it is."""


class InvalidInput(Exception):
    """The request cannot be carried out. The message names the cause, and nothing was changed."""


class NotFound(InvalidInput):
    """Nothing has the name that was given."""


class Conflict(InvalidInput):
    """Somebody else changed the thing first."""
