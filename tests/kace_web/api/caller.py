"""Calls the API with a token, and holds every answer to the published schema."""

import json
import re
from functools import cache

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from jsonschema import Draft202012Validator

from kace_web.api.framework.schema import document

CARD = {
    "title": "Vieta",
    "body": "The roots of $x^2+px+q$ sum to $-p$.",
    "type": "lemma",
    "tier": "MS",
    "domain": "algebra",
}


@cache
def schema():
    return json.loads(json.dumps(document()))


def operations():
    return [(method, path, each) for path, item in schema()["paths"].items() for method, each in item.items()]


def check_against_schema(method, address, response, content):
    (_, operation), *_ = sorted(
        (path, each)
        for own, path, each in operations()
        if own == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), address)
    )
    described = operation["responses"][str(response.status_code)]
    if content:
        kind = response["Content-Type"].partition(";")[0]
        shape = {**described["content"][kind]["schema"], "components": schema()["components"]}
        Draft202012Validator(shape).validate(
            json.loads(content) if kind == "application/json" else content.decode()
        )


class Caller:
    def __init__(self, token):
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {token}"})

    def send(self, method, address, data=None, status=None, **options):
        """Expects success, unless `status` says otherwise."""
        response = getattr(self.client, method)(f"/api/{address}", data, **options)
        content = response.getvalue()
        assert response.status_code == status if status else response.status_code < 300, content
        check_against_schema(method, f"/api/{address}", response, content)
        return content if response.streaming or not content else response.json()

    def get(self, address, status=None, **query):
        return self.send("get", address, query, status)

    def all(self, address, **query):
        return self.get(address, page_size=200, **query)["results"]

    def post(self, address, status=None, **body):
        return self.send("post", address, body, status, content_type="application/json")

    def put(self, address, status=None, **body):
        return self.send("put", address, body, status, content_type="application/json")

    def patch(self, address, status=None, **body):
        return self.send("patch", address, body, status, content_type="application/json")

    def delete(self, address, status=None):
        return self.send("delete", address, None, status)

    def upload(self, address, filename, content, status=None, **fields):
        return self.send("post", address, {"file": SimpleUploadedFile(filename, content), **fields}, status)
