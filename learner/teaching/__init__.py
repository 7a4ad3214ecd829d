"""Rounds, and the models that propose and check cards."""
