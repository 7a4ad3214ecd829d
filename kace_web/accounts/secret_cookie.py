"""Passes a new token or link to the page after a redirect, so that a reload does not create another.

It uses a signed cookie: sessions are stored in the database, which must hold only hashes of secrets.
"""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

COOKIE = f"{settings.SESSION_COOKIE_NAME}_secret"
_MAX_AGE = timedelta(minutes=10)


def _salt(request: HttpRequest, path: str) -> str:
    return f"{request.session.session_key}{path}"


def redirect_with(request: HttpRequest, page: str, secret: str) -> HttpResponse:
    response = redirect(page)
    response.set_signed_cookie(
        COOKIE,
        secret,
        salt=_salt(request, response["Location"]),
        path=response["Location"],
        max_age=_MAX_AGE,
        httponly=True,
        secure=settings.SESSION_COOKIE_SECURE,
        samesite="Strict",
    )
    return response


def read(request: HttpRequest) -> str | None:
    return request.get_signed_cookie(
        COOKIE, default=None, salt=_salt(request, request.path), max_age=_MAX_AGE
    )
