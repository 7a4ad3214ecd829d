"""The caller's own account and tokens, and the users whom admins manage."""

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.accounts import links, tokens, users
from kace_web.accounts.roles import user_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Paging, Row, find, text
from kace_web.models import Role, Token, User
from solver.engine.text import MAX_NAME, digest

routes = Routes("Users and tokens")


class UserSerializer(Row):
    name = s.CharField(source="username")
    state = s.ChoiceField(("active", "invited", "deactivated"))

    class Meta:
        model = User
        fields = ["id", "name", "role", "state", "last_login"]


@routes.get("account/", gives=UserSerializer)
def get_account(request: Request) -> User:
    """Read your own account."""
    return user_of(request)


class TokenSerializer(Row):
    class Meta:
        model = Token
        fields = ["id", "name", "created", "revoked"]


class NewToken(Input):
    name = text(MAX_NAME, default="", help_text="What it is for.")


class IssuedToken(s.Serializer):
    id = s.IntegerField()
    token = s.CharField(help_text="Shown only once, since only its hash is stored.")


@routes.get("tokens/", pages=TokenSerializer)
def list_tokens(request: Request) -> QuerySet[Token]:
    """List your tokens."""
    return user_of(request).tokens.order_by("pk")


@routes.post("tokens/", body=NewToken, gives=IssuedToken, status=201, role=Role.VIEWER)
def create_token(request: Request, body: Data) -> Data:
    """Make a token, which always has your current role."""
    token = tokens.create_token(user_of(request), body["name"])
    return {"id": Token.objects.get(hash=digest(token)).pk, "token": token}


@routes.post("tokens/<int:pk>/revoke/", gives=TokenSerializer, role=Role.VIEWER)
def revoke_token(request: Request, pk: int) -> Token:
    """Revoke one of your tokens."""
    tokens.revoke_token(user_of(request), pk)
    return find(Token, pk)


class UserFilter(Paging):
    name = s.CharField(required=False, source="username")
    role = s.ChoiceField(Role.values, required=False)


class NewUser(Input):
    name = s.CharField(max_length=MAX_NAME)
    role = s.ChoiceField(Role.values)


class UserChange(Input):
    role = s.ChoiceField(Role.values, required=False)
    active = s.BooleanField(required=False, help_text="Deactivating also revokes the user's tokens.")


class Invitation(s.Serializer):
    user = UserSerializer()
    link = s.CharField(help_text=f"A one-time link to set a password, valid for {links.LINK_DAYS} days.")


def _invitation(request: Request, user: User, path: str) -> Data:
    return {"user": user, "link": request.build_absolute_uri(settings.KACE_PUBLIC_URL + path)}


@routes.get("users/", query=UserFilter, pages=UserSerializer, role=Role.ADMIN)
def list_users(request: Request, query: Data) -> QuerySet[User]:
    """List users."""
    return User.objects.filter(**query).order_by("pk")


@routes.post("users/", body=NewUser, gives=Invitation, status=201, role=Role.ADMIN)
def invite_user(request: Request, body: Data) -> Data:
    """Invite a user."""
    return _invitation(request, *links.invite(**body))


@routes.get("users/<int:pk>/", gives=UserSerializer, role=Role.ADMIN)
def get_user(request: Request, pk: int) -> User:
    """Read a user."""
    return find(User, pk)


@routes.patch("users/<int:pk>/", body=UserChange, gives=UserSerializer, role=Role.ADMIN)
@transaction.atomic
def change_user(request: Request, pk: int, body: Data) -> User:
    """Change a user's role, or deactivate them."""
    user = find(User, pk)
    if "role" in body:
        users.set_role(user, body["role"])
    if "active" in body:
        users.set_active(user, body["active"])
    return user


@routes.post("users/<int:pk>/link/", gives=Invitation, role=Role.ADMIN)
def renew_link(request: Request, pk: int) -> Data:
    """Make a new link at which the user chooses a password.

    The user's browser sessions end at once. If they had a password, it and their API tokens stop working.
    """
    user = find(User, pk)
    return _invitation(request, user, links.password_path(user))
