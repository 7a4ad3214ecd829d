"""Evaluations, comparisons and trials, with their statistics and reports."""
