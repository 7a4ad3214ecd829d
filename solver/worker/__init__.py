"""Runs jobs. The database owns their state; a worker holds claims on them while its heartbeat lasts."""
