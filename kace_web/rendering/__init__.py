"""Turns text, forms, evidence and errors into responses."""
