"""What the server does for every view: bodies in both directions, and the client's address."""

import hashlib
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
from django.conf import settings as django_settings
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from kace_web.accounts.roles import public

download_closed = threading.Event()


@public
def endless(request):
    def lines():
        try:
            while True:
                yield "x" * 9999 + "\n"
        finally:
            download_closed.set()

    return StreamingHttpResponse(lines())


@public
@csrf_exempt
def upload(request):
    file = request.FILES["file"]
    return HttpResponse(f"{type(file).__name__} {hashlib.file_digest(file.file, 'sha256').hexdigest()}")


@public
def address(request):
    response = HttpResponse(request.META["REMOTE_ADDR"])
    response.set_cookie("one", "1")
    response.set_cookie("two", "2")
    return response


urlpatterns = [path("endless", endless), path("upload", upload), path("address", address)]


@pytest.fixture
def connection(server, settings):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": urlpatterns})
    with closing(HTTPConnection(server.removeprefix("http://"), timeout=30)) as connection:
        yield connection


def fetch(connection, *request, **options):
    connection.request(*request, **options)
    response = connection.getresponse()
    return response, response.read()


def test_a_download_streams_and_stops_when_its_client_leaves(connection):
    connection.request("GET", "/endless")
    with connection.getresponse() as response:
        assert len(response.read(10_000_000)) == 10_000_000
    connection.close()
    assert download_closed.wait(30)


def test_a_chunked_upload_arrives_whole_on_disk_and_too_large_a_one_is_refused(connection):
    block = bytes(range(256)) * 4096
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    _, said = fetch(connection, "POST", "/upload", iter([head, *[block] * 4, b"\r\n--b--\r\n"]), form)
    assert said.decode() == f"TemporaryUploadedFile {hashlib.sha256(block * 4).hexdigest()}"
    response, said = fetch(connection, "POST", "/upload", headers={"Content-Length": str(2**30 + 1)})
    assert response.status == 413 and b"1,000 MB" in said


def test_static_files_come_whole_in_part_or_not_again(connection):
    largest = max((django_settings.ASSETS / "static").rglob("*.css"), key=lambda file: file.stat().st_size)
    url, content = f"/{largest.relative_to(django_settings.ASSETS)}", largest.read_bytes()
    response, body = fetch(connection, "GET", url)
    assert body == content
    assert fetch(connection, "HEAD", url)[0].headers["Content-Length"] == str(len(content))
    assert fetch(connection, "GET", url, headers={"If-None-Match": response.headers["ETag"]})[0].status == 304
    assert fetch(connection, "GET", url, headers={"Range": "bytes=5-9"})[1] == content[5:10]


def test_only_the_address_that_a_proxy_adds_is_believed(connection, settings):
    forwarded = {"X-Forwarded-For": "192.0.2.1, 192.0.2.2"}
    response, said = fetch(connection, "GET", "/address", headers=forwarded)
    assert (said, response.headers.get_all("Set-Cookie")) == (
        b"127.0.0.1",
        ["one=1; Path=/", "two=2; Path=/"],
    )
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    assert fetch(connection, "GET", "/address", headers=forwarded)[1] == b"192.0.2.2"
