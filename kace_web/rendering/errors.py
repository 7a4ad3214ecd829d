"""How a request that cannot be carried out is answered: on a form, a page, a toast or in JSON."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from solver.errors import Conflict, InvalidInput, NotFound

HEADINGS = {
    400: "That did not work",
    403: "Not allowed",
    404: "Not found",
    409: "Somebody else got there first",
    500: "Something went wrong",
}


@contextmanager
def form_errors(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Shows an InvalidInput on the form. Return inside the block, and render the form after it."""
    try:
        yield
    except InvalidInput as error:
        form.add_error(field, str(error))


def is_for_programs(request: HttpRequest) -> bool:
    """The API and the served model check tokens themselves, and answer in JSON."""
    return request.path_info.startswith(("/api/", "/v1/"))


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def previous_page(request: HttpRequest) -> str | None:
    address = request.headers.get("HX-Current-URL") or request.headers.get("Referer")
    return address if url_has_allowed_host_and_scheme(address, {request.headers.get("Host", "")}) else None


def refuse(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if is_for_programs(request):
        return JsonResponse({"detail": message}, status=status)
    if is_htmx(request):
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    context = {"status": status, "heading": HEADINGS[status], "message": message}
    if status == 500:
        # Without the request, since the database behind its user may be what failed.
        return HttpResponse(render_to_string("error.html", context), status=status)
    return render(request, "error.html", {**context, "back": previous_page(request)}, status=status)


class InvalidInputMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, InvalidInput):
            return None
        status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 400
        back = previous_page(request)
        from_a_form = request.method == "POST" and not is_htmx(request) and not is_for_programs(request)
        if status == 400 and from_a_form and back:
            messages.error(request, str(error))
            return redirect(back)
        return refuse(request, status, str(error))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    reasons = {
        "DisallowedHost": "KACE does not answer to this host name. Add it to KACE_ALLOWED_HOSTS.",
        "RequestDataTooBig": "The request is too large. Send less text at a time.",
        "TooManyFilesSent": "The request has too many files. Send at most 100 at a time.",
        "TooManyFieldsSent": "The request has too many fields. Select fewer items at a time.",
    }
    return refuse(request, 400, reasons.get(type(exception).__name__, "The request could not be read."))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 403, str(exception) or "Your role does not allow this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return refuse(request, 500, "KACE met an error of its own. The server's log has the details.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "This form has expired, so nothing was changed. Copy what you typed, reload and send it again."
    if reason.startswith("Origin checking failed"):
        message = "This form came from another address. Behind a proxy, set KACE_PUBLIC_URL."
    return refuse(request, 403, message)
