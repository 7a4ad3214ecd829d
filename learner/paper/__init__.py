"""Reproduces the paper's arms."""
