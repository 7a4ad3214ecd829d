"""Responses that a browser saves as a file."""

import re
from collections.abc import Iterable

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_UNSAFE_IN_FILE_NAMES = re.compile(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e/\\:*?"<>|]+')


def download(
    content: str | bytes | Iterable[str] | Iterable[bytes], filename: str, content_type: str
) -> StreamingHttpResponse:
    """Unsafe characters in `filename` are replaced, so it may be user input."""
    chunks = [content] if isinstance(content, str | bytes) else content
    if content_type.startswith("text/") and "charset" not in content_type:
        content_type += "; charset=utf-8"
    name = _UNSAFE_IN_FILE_NAMES.sub("-", filename).strip(". ") or "download"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)
