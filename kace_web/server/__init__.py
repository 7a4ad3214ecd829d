"""The web process, its child worker, the data folder and static files."""
