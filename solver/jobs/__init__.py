"""Jobs and their runs: life cycle, caps, estimates, progress and stored replies."""
