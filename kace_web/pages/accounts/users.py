"""Admin pages to invite users, set their roles and deactivate them."""

from pathlib import PurePosixPath
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from kace_web.accounts import links, secret_cookie, users
from kace_web.accounts.roles import requires
from kace_web.models import Link, Role, User
from kace_web.rendering.errors import form_errors
from solver.engine.text import MAX_NAME
from solver.errors import NotFound


class InvitationForm(forms.Form):
    name = forms.CharField(label="User name", max_length=MAX_NAME)
    role = forms.ChoiceField(
        initial=Role.REVIEWER,
        widget=forms.RadioSelect,
        choices=[
            (Role.VIEWER, "Viewer: reads everything"),
            (Role.REVIEWER, "Reviewer: also decides on cards and launches runs"),
            (Role.ADMIN, "Admin: also sets up endpoints and users"),
        ],
    )


def _new_link(request: HttpRequest) -> dict[str, Any]:
    """Template context for the password link that this admin just created, while it is still valid."""
    if not (link_path := secret_cookie.read(request)):
        return {}
    try:
        found = links.find_link(Link.Purpose.PASSWORD, PurePosixPath(link_path).name)
    except NotFound:
        return {}
    public_url = settings.KACE_PUBLIC_URL
    link = public_url + link_path if public_url else request.build_absolute_uri(link_path)
    return {"invited": found.user, "link": link, "link_days": links.LINK_DAYS}


@requires(Role.ADMIN)
@never_cache
def user_list(request: HttpRequest) -> HttpResponse:
    form = InvitationForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with form_errors(form, "name"):
            _, link_path = links.invite(form.cleaned_data["name"], form.cleaned_data["role"])
            return secret_cookie.redirect_with(request, "user_list", link_path)
    people = User.objects.order_by("-is_active", Lower("username"))
    page = Paginator(people, 50).get_page(request.GET.get("page"))
    context = {"page": page, "roles": Role, "form": form, **_new_link(request)}
    return render(request, "accounts/users.html", context)


@requires(Role.ADMIN)
@never_cache
def user_link(request: HttpRequest, pk: int) -> HttpResponse:
    if request.method != "POST":
        return redirect("user_list")
    person = get_object_or_404(User, pk=pk)
    link_path = links.password_path(person)
    if person == request.user:
        auth.update_session_auth_hash(request, person)  # or they could not read their link
    return secret_cookie.redirect_with(request, "user_list", link_path)


@requires(Role.ADMIN)
@require_POST
def user_role(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    users.set_role(person, request.POST.get("role", ""))
    messages.success(request, f"{person.username} now has the {person.role} role.")
    return redirect("account" if person == request.user and person.role != Role.ADMIN else "user_list")


@requires(Role.ADMIN)
@require_POST
def user_active(request: HttpRequest, pk: int, active: bool) -> HttpResponse:
    person = get_object_or_404(User, pk=pk)
    users.set_active(person, active)
    messages.success(request, f"{person.username} is {'active again' if active else 'deactivated'}.")
    return redirect("user_list")


urlpatterns = [
    path("users/", user_list, name="user_list"),
    path("users/<int:pk>/link/", user_link, name="user_link"),
    path("users/<int:pk>/role/", user_role, name="user_role"),
    path("users/<int:pk>/deactivate/", user_active, {"active": False}, name="user_deactivate"),
    path("users/<int:pk>/reactivate/", user_active, {"active": True}, name="user_reactivate"),
]
