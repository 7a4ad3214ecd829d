"""API authentication and role checks. By default, reads need the viewer role and writes need reviewer."""

from typing import TYPE_CHECKING

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from cards.actors import Actor
from kace_web.accounts import keys, tokens
from kace_web.accounts.roles import check_role, user_of
from kace_web.models import Role, User

if TYPE_CHECKING:  # DRF's views import this module, so a real import would be circular.
    from rest_framework.views import APIView


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, None] | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if user := tokens.user_for_token(token.strip()):
            return user, None
        if token.strip().startswith(keys.PREFIX):
            raise AuthenticationFailed("A key works only at /v1. Use a token from your account page here.")
        raise AuthenticationFailed("That token is unknown or revoked. Create a new one on your account page.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasRole(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        if not request.user.is_authenticated:
            return False
        method = request.method or ""
        if handler := getattr(view, method.lower(), None):
            check_role(request, getattr(handler, "required_role", default_role(method)))
        return True


def default_role(method: str) -> str:
    return Role.VIEWER if method in SAFE_METHODS else Role.REVIEWER


def name_of(request: Request) -> str:
    return user_of(request).username


def actor_of(request: Request) -> Actor:
    return Actor(name_of(request))
