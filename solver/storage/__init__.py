"""The database as a store: whether it can be written, its files, and how replies are compressed."""
