"""Finds and compares mathematical answers."""
