"""The database as a store: whether it can be written, and how replies are compressed."""
