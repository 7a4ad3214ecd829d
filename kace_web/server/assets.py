"""Serves static files without collectstatic. A content hash in each URL lets browsers cache them."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from whitenoise.middleware import WhiteNoiseMiddleware


@cache
def _content_hash(name: str) -> str:
    path = finders.find(name)
    if not path or not Path(path).is_file():
        return ""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]


class ContentHashStorage(StaticFilesStorage):
    def url(self, name: str | None) -> str:
        content_hash = _content_hash(name) if name and not settings.DEBUG else ""
        return super().url(name) + (f"?v={content_hash}" if content_hash else "")


class StaticFilesMiddleware(WhiteNoiseMiddleware):
    @staticmethod
    def serve(static_file: Any, request: HttpRequest) -> HttpResponseBase:
        response = WhiteNoiseMiddleware.serve(static_file, request)
        response["Cache-Control"] = (
            "public, max-age=31536000, immutable" if "v" in request.GET else "no-cache"
        )
        return response
