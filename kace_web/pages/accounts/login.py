"""Logging in and out, one-time links, and a user's own account."""

import secrets
from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from kace_web.accounts import links, passwords, secret_cookie, tokens, users
from kace_web.accounts.roles import public, requires, user_of
from kace_web.models import Link, Role, User
from kace_web.rendering.errors import form_errors
from solver.engine.text import MAX_NAME
from solver.errors import NotFound

BROWSER_COOKIE = f"{settings.SESSION_COOKIE_NAME}_browser"


def name_field() -> forms.CharField:
    attrs = {"autofocus": True, "autocomplete": "username", "autocapitalize": "none"}
    return forms.CharField(label="User name", max_length=MAX_NAME, widget=forms.TextInput(attrs))


def password_field(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, help_text=help_text)


class LoginForm(forms.Form):
    username = name_field()
    password = password_field("Password", "current-password")


class NewPasswordForm(forms.Form):
    password = password_field("New password", "new-password", "At least 8 characters, and not a common one.")
    again = password_field("New password again", "new-password")

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.cleaned_data.get("password"):
            raise forms.ValidationError("The two passwords differ. Type the same password twice.")
        return self.cleaned_data["again"]


class SetupForm(NewPasswordForm):
    username = name_field()
    field_order = ["username"]


class ChangePasswordForm(NewPasswordForm):
    current = password_field("Current password", "current-password")
    field_order = ["current"]


class TokenForm(forms.Form):
    name = forms.CharField(label="What is it for?", max_length=MAX_NAME, required=False)


def _post_data(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def _next_page(request: HttpRequest) -> str:
    address = request.GET.get("next", "")
    is_local = (
        address.startswith("/") and address.isprintable() and url_has_allowed_host_and_scheme(address, None)
    )
    return address if is_local else settings.LOGIN_REDIRECT_URL


def _log_in(request: HttpRequest, user: User) -> HttpResponse:
    auth.login(request, user)
    request.session.clear_expired()
    response = redirect(_next_page(request))
    # Marks this browser as trusted, so that wrong passwords from elsewhere cannot lock it out.
    response.set_signed_cookie(
        BROWSER_COOKIE,
        secrets.token_hex(16),
        salt=user.username,
        max_age=timedelta(days=365),
        httponly=True,
        secure=settings.SESSION_COOKIE_SECURE,
        samesite="Lax",
    )
    return response


def _check_password(request: HttpRequest, name: str, password: str) -> User | None:
    browser = request.get_signed_cookie(BROWSER_COOKIE, default=None, salt=users.stored_name(name))
    client = browser or request.META.get("REMOTE_ADDR", "")
    return passwords.check_password(name, password, client, trusted=bool(browser))


@public
@never_cache
def login(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated and request.method == "GET":
        return redirect(_next_page(request))
    form, status = LoginForm(_post_data(request)), 200
    if form.is_valid():
        try:
            if user := _check_password(request, form.cleaned_data["username"], form.cleaned_data["password"]):
                return _log_in(request, user)
            form.add_error(None, "That user name and password do not match.")
        except passwords.TooManyTries as error:
            form.add_error(None, str(error))
            status = 429
    context = {
        "form": form,
        "needs_setup": users.needs_setup(),
        "has_users": User.objects.exists(),
        "was_logged_in": BROWSER_COOKIE in request.COOKIES,
    }
    return render(request, "accounts/login.html", context, status=status)


@public
@require_POST
def logout(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("login")


@public
@never_cache
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    links.find_link(Link.Purpose.SETUP, secret)
    form = SetupForm(_post_data(request))
    if form.is_valid():
        with form_errors(form):
            name, password = form.cleaned_data["username"], form.cleaned_data["password"]
            return _log_in(request, links.use_setup_link(secret, name, password))
    return render(request, "accounts/setup.html", {"form": form})


@public
@never_cache
def choose_password(request: HttpRequest, secret: str) -> HttpResponse:
    link = links.find_link(Link.Purpose.PASSWORD, secret)
    form = NewPasswordForm(_post_data(request))
    if form.is_valid():
        with form_errors(form, "password"):
            return _log_in(request, links.use_password_link(secret, form.cleaned_data["password"]))
    return render(request, "accounts/choose_password.html", {"form": form, "person": link.user})


@public
@never_cache
@require_GET
def login_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        return _log_in(request, links.use_login_link(secret))
    except NotFound:
        if request.user.is_authenticated:
            return redirect(_next_page(request))
        raise


def _account_page(request: HttpRequest, **context: Any) -> HttpResponse:
    defaults = {
        "password_form": ChangePasswordForm(),
        "token_form": TokenForm(),
        "tokens": user_of(request).tokens.filter(revoked=None).order_by("-pk"),
    }
    return render(request, "accounts/account.html", defaults | context)


@requires(Role.VIEWER)
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user, form = user_of(request), ChangePasswordForm(_post_data(request))
    if form.is_valid():
        with form_errors(form, "current"):
            if not _check_password(request, user.username, form.cleaned_data["current"]):
                form.add_error("current", "That is not your current password.")
    if form.is_valid():
        with form_errors(form, "password"):
            users.set_password(user, form.cleaned_data["password"])
            auth.update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and your other browsers are logged out.")
            return redirect("account")
    response = _account_page(request, password_form=form, new_token=secret_cookie.read(request))
    response.delete_cookie(secret_cookie.COOKIE, path=request.path)
    return response


@requires(Role.VIEWER)
@never_cache
def token_new(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("account")
    form = TokenForm(request.POST)
    if form.is_valid():
        with form_errors(form, "name"):
            token = tokens.create_token(user_of(request), form.cleaned_data["name"])
            return secret_cookie.redirect_with(request, "account", token)
    return _account_page(request, token_form=form)


@requires(Role.VIEWER)
@require_POST
def token_revoke(request: HttpRequest, pk: int) -> HttpResponse:
    tokens.revoke_token(user_of(request), pk)
    messages.success(request, "The token is revoked.")
    return redirect("account")


urlpatterns = [
    path("login/", login, name="login"),
    path("logout/", logout, name="logout"),
    path("welcome/setup/<slug:secret>/", setup, name="welcome_setup"),
    path("welcome/password/<slug:secret>/", choose_password, name="welcome_password"),
    path("welcome/login/<slug:secret>/", login_by_link, name="welcome_login"),
    path("account/", account, name="account"),
    path("account/tokens/", token_new, name="token_new"),
    path("account/tokens/<int:pk>/revoke/", token_revoke, name="token_revoke"),
]
