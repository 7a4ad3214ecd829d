"""Grades answers by a dataset's kind, its judge or its webhook."""
