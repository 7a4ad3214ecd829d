"""Imports problems from files and the Hugging Face Hub."""
