"""Finds problems that are the same or nearly so."""
