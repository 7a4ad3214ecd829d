"""A simulated model behind a real HTTP endpoint. Like any model, it knows only the prompts it is sent."""
