"""The keys for programs: making one, changing its trees and caps, and revoking it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from cards.models import Tree
from kace_web.accounts import keys, secret_cookie
from kace_web.accounts.roles import Role, requires, user_of
from kace_web.models import Key
from kace_web.rendering.errors import form_errors
from solver.engine.text import MAX_NAME
from solver.errors import Conflict
from solver.jobs.caps import MAX_CAP, Caps

_NO_CAP = forms.NumberInput({"placeholder": "No cap"})


class LimitsForm(forms.Form):
    trees = forms.ModelMultipleChoiceField(
        Tree.objects.order_by("name").only("name"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, it may ask every tree.",
    )
    max_calls = forms.IntegerField(
        label="Cap on model calls",
        required=False,
        min_value=0,
        max_value=MAX_CAP,
        widget=_NO_CAP,
        help_text="A request makes 2 to 11 with the usual method.",
    )
    max_cost = forms.FloatField(
        label="Cap in dollars", required=False, min_value=0, max_value=MAX_CAP, widget=_NO_CAP
    )
    monthly = forms.BooleanField(label="The caps are for each month", required=False)

    def limits(self) -> tuple[list[Tree], Caps, bool]:
        chosen = self.cleaned_data
        return list(chosen["trees"]), Caps(chosen["max_calls"], None, chosen["max_cost"]), chosen["monthly"]


class KeyForm(LimitsForm):
    field_order = ["name"]

    name = forms.CharField(max_length=MAX_NAME, help_text="Such as that of the program.")


@never_cache
def key_list(request: HttpRequest) -> HttpResponse:
    form = KeyForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with form_errors(form, "name"):
            _, secret = keys.create(form.cleaned_data["name"], user_of(request).username, *form.limits())
            return secret_cookie.redirect_with(request, "key_list", secret)
    page = Paginator(keys.listed(), 50).get_page(request.GET.get("page"))
    context: dict[str, Any] = {
        "tab": "keys",
        "form": form,
        "page": page,
        "secret": secret_cookie.read(request),
    }
    context["keys"] = [(key, keys.caps_text(key)) for key in page]
    response = render(request, "traffic/keys.html", context)
    response.delete_cookie(secret_cookie.COOKIE, path=request.path)
    return response


@requires(Role.REVIEWER)
def key_edit(request: HttpRequest, pk: int) -> HttpResponse:
    key = get_object_or_404(Key, pk=pk)
    initial = {**vars(key), "trees": key.trees.all()}
    form = LimitsForm(request.POST if request.method == "POST" else None, initial=initial)
    seen = request.POST.get("seen") or keys.limits_hash(key)
    if form.is_valid() and not (key.every_tree or initial["trees"] or form.cleaned_data["trees"]):
        form.add_error("trees", "The key's trees are gone. Tick those that it may ask.")
    if form.is_valid():
        try:
            messages.success(request, f"{keys.change(key, *form.limits(), seen=seen)} is saved.")
        except Conflict as error:
            messages.error(request, str(error))
        return redirect("key_list")
    return render(request, "traffic/key.html", {"tab": "keys", "key": key, "form": form, "seen": seen})


@require_POST
def key_revoke(request: HttpRequest, pk: int) -> HttpResponse:
    keys.revoke(key := get_object_or_404(Key, pk=pk))
    messages.success(request, f"{key} is revoked.")
    return redirect("key_list")


urlpatterns = [
    path("keys/", key_list, name="key_list"),
    path("keys/<int:pk>/", key_edit, name="key_edit"),
    path("keys/<int:pk>/revoke/", key_revoke, name="key_revoke"),
]
