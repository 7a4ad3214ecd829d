"""Turns tables into problems: sources, options, columns and cells."""
