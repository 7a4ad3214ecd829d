from celery import Celery
from django.conf import settings

from solver.tasks import THREADS

app = Celery("kace", broker=settings.KACE_BROKER_URL or "memory://localhost/")
app.conf.update(
    # Tasks only wait for the process's event loop, so threads are enough.
    worker_pool="threads",
    worker_concurrency=THREADS,
    # With memory:// any prefetch limit, or a slower poll, stalls short tasks.
    worker_prefetch_multiplier=0,
    broker_transport_options={} if settings.KACE_BROKER_URL else {"polling_interval": 0.05},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    task_default_queue="kace",
)
app.set_default()
