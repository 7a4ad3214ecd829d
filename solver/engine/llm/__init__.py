"""Calls to an OpenAI-compatible endpoint: the client, its wire format, retries and the rate limiter."""
