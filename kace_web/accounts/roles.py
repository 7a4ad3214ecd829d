"""Role checks for pages. By default, GET needs the viewer role and other methods need reviewer."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect

from kace_web.models import Role, User
from kace_web.rendering.errors import is_api_request, is_htmx, previous_page

__all__ = ["Role", "RoleMiddleware", "abilities", "check_role", "public", "requires", "user_of"]

View = TypeVar("View", bound=Callable[..., Any])


def requires(role: str | None) -> Callable[[View], View]:
    """Sets the role that a view needs, whatever the method."""

    def mark(view: View) -> View:
        view.required_role = role  # type: ignore[attr-defined]
        return view

    return mark


def public(view: View) -> View:
    """Lets a view be opened without a login."""
    return requires(None)(view)


def user_of(request: HttpRequest) -> User:
    """The logged-in user. Call it only in views that require a login."""
    assert isinstance(request.user, User)
    return request.user


def check_role(request: HttpRequest, role: str) -> None:
    user = user_of(request)
    if not user.has_role(role):
        raise PermissionDenied(
            f"This needs the {role} role, and yours is {user.role}. An admin can change it."
        )


def abilities(request: HttpRequest) -> dict[str, bool]:
    user = getattr(request, "user", None)
    return {
        "can_review": isinstance(user, User) and user.has_role(Role.REVIEWER),
        "can_admin": isinstance(user, User) and user.has_role(Role.ADMIN),
    }


class RoleMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        reads = request.method in ("GET", "HEAD")
        role = getattr(view, "required_role", Role.VIEWER if reads else Role.REVIEWER)
        if role is None or is_api_request(request):
            return None
        if request.user.is_authenticated:
            check_role(request, role)
            return None
        if reads and not is_htmx(request):
            return redirect_to_login(request.get_full_path())
        # After the login, return to the page that was open: a fragment or an action cannot be shown.
        back = urlsplit(previous_page(request) or "/")._replace(scheme="", netloc="").geturl()
        login = redirect_to_login(back)
        return HttpResponseClientRedirect(login.url) if is_htmx(request) else login
