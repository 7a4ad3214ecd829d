"""Turns a failure into the status and body that OpenAI's clients expect."""

import logging

from django.core.exceptions import RequestDataTooBig
from django.http import HttpResponse, JsonResponse

from kace_web.accounts.keys import CapReached
from kace_web.v1.chat_format import ApiError
from kace_web.v1.live_solve import RETRY_AFTER, TooManySolves
from solver.engine.llm.calls import EndpointError, Fault
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.storage import faults

log = logging.getLogger(__name__)

# Clients repeat a request after any 5xx, some without end, and would pay for its earlier tiers each time.
FAILED_DEPENDENCY = 424
# They repeat one after 429 too, and waiting does not raise a cap.
PAYMENT_REQUIRED = 402
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: RETRY_AFTER}
_FAULTS = {
    Fault.UNREACHABLE: "could not be reached",
    Fault.TIMEOUT: "timed out",
    Fault.LOST: "broke off its reply",
    Fault.THROTTLED: "is rate-limiting",
    Fault.NO_CAPACITY: "has no capacity",
    Fault.TOO_LONG: "found the prompt too long",
    Fault.FILTERED: "filtered the prompt",
    Fault.REJECTED: "refused the request",
    Fault.FATAL: "refuses every request. Test it on its page",
}


def as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case CapReached():
            return ApiError(str(error), PAYMENT_REQUIRED, "insufficient_quota")
        case InvalidInput():
            return ApiError(str(error))
        case TooManySolves():
            return ApiError(str(error), 429, "rate_limit_exceeded")
        case RequestDataTooBig():
            return ApiError("The request is too large. Send a shorter problem.", 413)
        case EndpointError(fault=Fault.TOO_LONG):
            return ApiError(str(error), 400, "context_length_exceeded", "messages")
        case EndpointError(fault=Fault.FILTERED):
            return ApiError(str(error), 400, "content_filter", "messages")
        case EndpointError():
            return ApiError(f"The solver's endpoint failed. {error}", FAILED_DEPENDENCY, "endpoint_failed")
    if cause := faults.cause_of(error):
        return ApiError(cause, FAILED_DEPENDENCY, "database_failed")
    log.error("A solve failed", exc_info=error)
    message = "KACE had an internal error. Ask an admin to check the server's log."
    return ApiError(message, FAILED_DEPENDENCY, "solve_failed")


def without_quotes(failure: Exception, error: ApiError) -> str:
    """What may be stored of any request's error. An endpoint's own message may quote the prompt."""
    if isinstance(failure, EndpointError):
        return f"The endpoint {_FAULTS.get(failure.fault, 'failed')}."
    return clean(str(error))


def error_response(error: ApiError, **headers: str) -> HttpResponse:
    headers |= _HEADERS.get(error.status, {})
    return JsonResponse(error.body, status=error.status, headers=headers)
