"""The Celery app. Its broker is Redis where KACE_BROKER_URL is set, and else a folder in the workspace."""

import os
import ssl

from celery import Celery
from django.conf import settings
from kombu import Queue
from kombu.common import Broadcast

from solver.jobs.dispatch import SOLVE_TASK

# Celery lets these override any configuration, and they are usually meant for another project.
for name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[name]
os.environ["CELERY_SKIP_CHECKS"] = "1"
if not settings.configured:  # as in `celery -A kace_web inspect active`
    os.environ["DJANGO_SETTINGS_MODULE"] = "kace_web.settings"

app = Celery("kace", include=["solver.tasks", "learner.tasks", "kace_web.tasks"])
app.conf.update(
    # Tasks wait on the process's event loop, so threads are enough. A running job takes two.
    worker_pool="threads",
    worker_concurrency=256,
    # With a polled broker, any prefetch limit stalls short tasks.
    worker_prefetch_multiplier=0,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    task_default_queue="kace",
    task_ignore_result=True,
)
if settings.KACE_BROKER_URL:
    solving = Broadcast("kace-solving")
    app.conf.update(
        broker_url=settings.KACE_BROKER_URL,
        # A launch must not wait long for a broker that is down.
        broker_transport_options={"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 2},
        # One worker runs a job's script, but every worker helps to solve its runs.
        task_queues=[Queue("kace"), solving],
        # Unless the sender declares the exchange, kombu takes it for a direct one and no worker hears it.
        task_routes={SOLVE_TASK: {"queue": "kace-solving", "declare": [solving.exchange]}},
        # Keeps `celery inspect` apart from another project's on the same Redis.
        control_exchange="kace",
    )
    if settings.KACE_BROKER_URL.lower().startswith("rediss://"):
        # kombu checks nothing by default. With `ssl_` options in the URL, redis-py's own checks apply.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
else:
    folder = settings.KACE_HOME / "broker"
    folder.mkdir(parents=True, exist_ok=True)
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(folder))
    app.conf.update(
        broker_url="localhost",  # unused, but kombu warns without one
        broker_transport="kace_web.server.folder_broker:Transport",
        broker_transport_options={**folders, "polling_interval": 0.2},
        worker_enable_remote_control=False,
    )
app.set_default()
