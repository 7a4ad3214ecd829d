"""An endpoint's base URL, and which one the environment's key belongs to."""

import os
import re
from urllib.parse import urlsplit

from solver.errors import InvalidInput

OPENAI_URL = "https://api.openai.com/v1"
_AZURE_QUERY = re.compile(r"(api-version=[\w.-]+)?")


def environment_url() -> str | None:
    """The one URL that OPENAI_API_KEY belongs to, if the environment names an endpoint."""
    url = os.environ.get("OPENAI_BASE_URL") or (OPENAI_URL if os.environ.get("OPENAI_API_KEY") else "")
    return tidy_url(url) or None


def environment_key(base_url: str) -> str:
    return os.environ.get("OPENAI_API_KEY", "") if tidy_url(base_url) == environment_url() else ""


def tidy_url(url: str) -> str:
    address, mark, query = url.strip().partition("?")
    return address.rstrip("/").removesuffix("/chat/completions") + mark + query


def is_hosted_by(url: str, *domains: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(tuple(f".{domain}" for domain in domains))


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        valid = valid and url.isprintable() and " " not in url and bool((parts.hostname or "").encode("idna"))
    except ValueError:
        valid = False
    if not valid:
        raise InvalidInput(f"The base URL must be an address such as {OPENAI_URL}, with http:// or https://.")
    # Azure's version is the one query that is known to hold no secret.
    if parts.username or parts.password or parts.fragment or not _AZURE_QUERY.fullmatch(parts.query):
        raise InvalidInput("The base URL is shown to every user: give a key as the API key, not in the URL.")
