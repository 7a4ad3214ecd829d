"""Work on the whole database, across the apps: backups, sizes, deleting and pruning."""
