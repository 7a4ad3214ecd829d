import tempfile

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.utils.module_loading import import_string
from kombu.exceptions import KombuError
from redis import RedisError

from kace_web.accounts.roles import public
from solver.storage import faults
from solver.worker import health as workers


@public
def health(request: HttpRequest) -> JsonResponse:
    """Returns 503 only for the database, since pages work without a worker, and workers without a broker."""
    broker = _broker_state()
    try:
        count, fault = workers.health()
    except Error as error:
        cause = faults.shortage() or faults.cause_of(error) or faults.UNREACHABLE
        down = {"status": "down", "database": "unreachable", "broker": broker, "workers": None}
        return JsonResponse({**down, "detail": cause}, status=503)
    found = {"database": "cannot store" if fault else "ok", "broker": broker, "workers": count}
    if fault:
        return JsonResponse({"status": "cannot store", **found, "detail": fault}, status=503)
    status = "no workers" if not count else "ok" if broker == "ok" else "no broker"
    return JsonResponse({"status": status, **found})


def _broker_state() -> str:
    app = import_string(settings.KACE_CELERY_APP)
    try:
        if settings.KACE_BROKER_URL:
            with app.connection_for_write() as connection:
                connection.connect()
        else:
            folder = app.conf.broker_transport_options["data_folder_out"]
            with tempfile.TemporaryFile(dir=folder, buffering=0) as message:
                message.write(b"{}")
    except (OSError, KombuError, RedisError):
        return "unreachable" if settings.KACE_BROKER_URL else "cannot store"
    return "ok"


urlpatterns = [path("healthz", health, name="health")]
