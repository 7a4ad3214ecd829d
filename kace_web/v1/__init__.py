"""The OpenAI-compatible server at /v1."""
