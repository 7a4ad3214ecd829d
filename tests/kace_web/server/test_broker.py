"""A Redis broker behind TLS, as /healthz reports it."""

import subprocess

from tests.conftest import needs, run_kace
from tests.servers import Redis

STATES = """
from django.test import Client
from kace_web.celery import app
for url in {urls!r}:
    app.conf.broker_url = url
    print(Client(headers={{"Host": "localhost"}}).get("/healthz").json()["broker"])
"""


def test_the_certificate_and_the_host_name_are_checked(shared_environment, tmp_path):
    needs("redis-server")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-keyout", key]
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate]
    subprocess.run([needs("openssl"), *request, *names], check=True, capture_output=True)
    with Redis(certificate, key) as redis:
        trusting = f"{redis.url}?ssl_ca_certs={certificate}"
        code = STATES.format(urls=[redis.url, trusting, trusting.replace("127.0.0.1", "localhost")])
        done = run_kace("shell", "-v0", "-c", code, env={**shared_environment, "KACE_BROKER_URL": redis.url})
    assert done.stdout.split() == ["unreachable", "ok", "unreachable"], done.stderr
