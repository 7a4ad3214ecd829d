from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.urls import path

from kace_web.accounts.roles import public
from solver.worker.leases import live_workers


@public
def health(request: HttpRequest) -> JsonResponse:
    """Returns 503 only if the database is unreachable, since pages work without a worker."""
    try:
        workers = live_workers().count()
    except Error:
        return JsonResponse({"status": "down", "database": "unreachable", "workers": None}, status=503)
    return JsonResponse({"status": "ok" if workers else "no workers", "database": "ok", "workers": workers})


urlpatterns = [path("healthz", health, name="health")]
