"""Works on jobs. The database owns the work; a worker holds parts of it while its heartbeat lasts."""
