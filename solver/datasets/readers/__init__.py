"""Opens a file of any supported format as a table."""
