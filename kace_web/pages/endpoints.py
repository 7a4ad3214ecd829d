"""Endpoint pages. All users see the list, and only admins add, edit or delete endpoints."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from kace_web.accounts.roles import Role, requires
from kace_web.rendering.edit_forms import EditForm
from kace_web.rendering.errors import form_errors, is_htmx
from solver import endpoints
from solver.engine.llm.addresses import check_url, environment_key, environment_url
from solver.errors import InvalidInput
from solver.models import Endpoint

ADVANCED_FIELDS = (
    "temperature",
    "max_tokens",
    "reasoning_effort",
    "timeout",
    "embedding_model",
    "cached_input_price",
    "extra_body",
)


class EndpointForm(EditForm, forms.ModelForm):
    api_key = forms.CharField(
        label="API key",
        required=False,
        # hx-preserve keeps the typed key, which the server never sends back with an invalid form.
        widget=forms.PasswordInput({"autocomplete": "new-password", "hx-preserve": True}),
        help_text="Encrypted, never shown again, and sent only to this URL. A local server may need none.",
    )
    use_environment = forms.BooleanField(label="Use OPENAI_API_KEY", required=False)
    remove_key = forms.BooleanField(label="Remove the stored key", required=False)
    identity = forms.ChoiceField(
        label="Stored replies",
        required=False,
        initial="auto",
        widget=forms.RadioSelect,
        choices=[
            ("auto", "Reuse them, unless the URL or the model's name changes"),
            ("same", "Same model: it only moved or was renamed, so reuse them"),
            ("changed", "The model changed: stop reusing them"),
        ],
    )

    class Meta:
        model = Endpoint
        fields = (
            "name",
            "base_url",
            "model",
            "concurrency",
            "input_price",
            "output_price",
            "flex",
            *ADVANCED_FIELDS,
        )
        labels = {"max_tokens": "Token cap", "extra_body": "Extra body fields", "flex": "Use the flex tier"}
        widgets = {
            "base_url": forms.TextInput({"inputmode": "url", "spellcheck": "false"}),
            "model": forms.TextInput({"list": "offered-models", "spellcheck": "false"}),
            "extra_body": forms.Textarea({"rows": 3, "class": "font-monospace"}),
        }
        help_texts = {
            "name": "The name that KACE shows for this endpoint.",
            "base_url": "Any OpenAI-compatible server. It usually ends in /v1.",
            "model": "The model's name on the server.",
            "concurrency": "Maximum concurrent calls.",
            "input_price": "Dollars for a million tokens.",
            "output_price": "Prices are optional.",
            "cached_input_price": "For input that the provider had cached. Empty: the input price.",
            "flex": "Slower, and half the price where the provider has it. Stored replies are still reused.",
            "reasoning_effort": "Such as low or high. Leave empty for the server's default.",
            "extra_body": 'JSON that is added to every request, such as {"top_k": 20}.',
        }

    def __init__(self, data: QueryDict | None, instance: Endpoint) -> None:
        self.offered_url, initial = _offered_url(), dict[str, Any]()
        if self.offered_url and not instance.pk:
            unused = not Endpoint.objects.filter(base_url=self.offered_url).exists()
            initial.update(base_url=self.offered_url if unused else "", use_environment=True)
        super().__init__(data, instance=instance, initial=initial)
        if self.offered_url and environment_key(self.offered_url):
            self.fields["use_environment"].help_text = f"Set on the server, for {self.offered_url} only."
        else:
            del self.fields["use_environment"]
        if self.instance.earlier_epoch:
            self.fields[
                "identity"
            ].help_text = (
                "The last change stopped the reuse of earlier replies. “Same model” brings them back."
            )
        if self.instance.has_key:
            self.fields["api_key"].help_text = "Leave empty to keep the stored key. A new URL clears it."
        else:
            del self.fields["remove_key"]

    def advanced_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ADVANCED_FIELDS]

    def show_advanced(self) -> bool:
        return self.is_bound and any(
            name in self.errors or name in self.changed_data for name in ADVANCED_FIELDS
        )

    def key(self) -> str | None:
        """The API key to save. None keeps the stored key, and "" removes it."""
        chosen = self.cleaned_data
        offered = environment_key(chosen["base_url"]) if chosen.get("use_environment") else ""
        return chosen["api_key"] or offered or ("" if chosen.get("remove_key") else None)


def _offered_url() -> str:
    """The base URL from the environment, or "" if it is invalid: an invalid URL may contain a password."""
    try:
        check_url(url := environment_url() or "")
    except InvalidInput:
        return ""
    return url


@require_safe
def endpoint_list(request: HttpRequest) -> HttpResponse:
    return render(request, "endpoints/list.html", {"endpoints": Endpoint.objects.order_by("name")})


@requires(Role.ADMIN)
@sensitive_post_parameters("api_key")
def endpoint_edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    endpoint = get_object_or_404(Endpoint, pk=pk) if pk is not None else Endpoint()
    stored_name, first = endpoint.name, not Endpoint.objects.exists()
    form = EndpointForm(request.POST if request.method == "POST" else None, instance=endpoint)
    probe = None
    if form.is_valid():
        identity = form.cleaned_data["identity"]
        with form_errors(form):
            if request.POST.get("action") == "test":
                probe = endpoints.probe(endpoint, form.key())
            elif identity in ("", "auto") and (loss := endpoints.loss_on_saving(endpoint)):
                form.add_error(
                    "identity",
                    f"Is this still the same model? Choose, then save. If it is not, {loss.lower()}",
                )
            else:
                endpoints.save(
                    endpoint,
                    api_key=form.key(),
                    same_model=identity == "same",
                    model_changed=identity == "changed",
                )
                messages.success(request, f"{endpoint} is saved.")
                next_page = reverse("dashboard" if first else "endpoint_list")
                return HttpResponseClientRedirect(next_page) if is_htmx(request) else redirect(next_page)
    context = {"form": form, "pk": pk, "name": stored_name, "presets": endpoints.PRESETS, "probe": probe}
    return render(request, "endpoints/form.html", context)


@requires(Role.ADMIN)
@require_POST
def endpoint_delete(request: HttpRequest, pk: int) -> HttpResponse:
    endpoint = get_object_or_404(Endpoint, pk=pk)
    endpoints.delete(endpoint)
    messages.success(request, f"{endpoint} is deleted. Its results are kept.")
    return redirect("endpoint_list")


urlpatterns = [
    path("endpoints/", endpoint_list, name="endpoint_list"),
    path("endpoints/new/", endpoint_edit, name="endpoint_new"),
    path("endpoints/<int:pk>/", endpoint_edit, name="endpoint_detail"),
    path("endpoints/<int:pk>/delete/", endpoint_delete, name="endpoint_delete"),
]
