"""Error responses: a form error, an error page, a toast for htmx, or JSON for the API."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect

from solver.errors import Conflict, InvalidInput, NotFound
from solver.storage import faults

log = logging.getLogger(__name__)

HEADINGS = {
    400: "Invalid request",
    403: "Not allowed",
    404: "Not found",
    409: "Conflict with the current state",
    500: "Server error",
    503: "The database is not available",
}


@contextmanager
def form_errors(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Shows an InvalidInput on the form. Return inside the block, and render the form after it."""
    try:
        yield
    except InvalidInput as error:
        form.add_error(field, str(error))


def is_api_request(request: HttpRequest) -> bool:
    """True for /api/ and /v1/, which do their own authentication and return JSON errors."""
    return request.path_info.startswith(("/api/", "/v1/"))


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def leave_upload_form(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Follows a redirect. Uploads are sent with htmx, because a page that loads again forgets its file."""
    return HttpResponseClientRedirect(response["Location"]) if is_htmx(request) else response


def previous_page(request: HttpRequest) -> str | None:
    address = request.headers.get("HX-Current-URL") or request.headers.get("Referer")
    return address if url_has_allowed_host_and_scheme(address, {request.headers.get("Host", "")}) else None


def error_response(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if is_api_request(request):
        return JsonResponse({"detail": message}, status=status)
    if is_htmx(request):
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    context = {"status": status, "heading": HEADINGS[status], "message": message}
    if status >= 500:
        # Rendered without the request: loading its user needs the database, which may be down.
        return HttpResponse(render_to_string("error.html", context), status=status)
    return render(request, "error.html", {**context, "back": previous_page(request)}, status=status)


class InvalidInputMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, InvalidInput):
            return _storage_error(request, error)
        status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 400
        back = previous_page(request)
        from_a_form = request.method == "POST" and not is_htmx(request) and not is_api_request(request)
        if status == 400 and from_a_form and back:
            messages.error(request, str(error))
            return redirect(back)
        return error_response(request, status, str(error))


def _storage_error(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    if not (cause := faults.cause_of(error)):
        return None
    log.warning("%s failed: %s", request.method, error)
    return error_response(request, 503, f"{cause} Then try again.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    reasons = {
        "DisallowedHost": "KACE does not answer to this host name. Add it to KACE_ALLOWED_HOSTS.",
        "RequestDataTooBig": "The request is too large. Send less text at a time.",
        "TooManyFilesSent": "The request has too many files. Send at most 100 at a time.",
        "TooManyFieldsSent": "The request has too many fields. Select fewer items at a time.",
    }
    return error_response(
        request,
        400,
        reasons.get(type(exception).__name__, "The request is malformed. Check it and send it again."),
    )


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(
        request, 403, str(exception) or "Your role does not allow this. An admin can change it."
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, 404, "There is nothing at this address. Check it for typing errors.")


def server_error(request: HttpRequest) -> HttpResponse:
    # A middleware's error, as in loading the session, comes here without passing process_exception.
    return _storage_error(request, sys.exception()) or error_response(
        request, 500, "KACE had an internal error. Try again, or ask an admin to check the server's log."
    )


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "This form has expired, so nothing was changed. Copy what you typed, reload and send it again."
    if reason.startswith("Origin checking failed"):
        message = "The form was sent from another address. If KACE is behind a proxy, set KACE_PUBLIC_URL."
    return error_response(request, 403, message)
