"""Errors whose message is written for the user. Pages, API and commands show it as it is."""


class InvalidInput(Exception):
    """The request cannot be carried out. The message names the cause, and nothing was changed."""


class NotFound(InvalidInput):
    """Nothing has the name that was given."""


class Conflict(InvalidInput):
    """The request does not fit the current state, such as an edit from a stale page."""
