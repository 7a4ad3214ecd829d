from html import unescape

import pytest
from django.utils.html import strip_tags

from cards import trees
from cards.actors import Actor

HTMX = {"HX-Request": "true"}
ROUND = {"rounds": 1, "teaching": "distilled", "prompt_limit": 48_000}


def words(response):
    assert response.status_code == 200
    return " ".join(unescape(strip_tags(response.text.replace("><", "> <"))).split())


def downloaded(response):
    return b"".join(response.streaming_content).decode()


@pytest.fixture
def reviewer(transactional_db, client_for):
    return client_for("reviewer")


@pytest.fixture
def tree(transactional_db):
    return trees.create("olympiad", Actor("tests"))


@pytest.fixture
def launch(reviewer, endpoint, demo_dataset, worker):
    """Sends a launch form, and gives the job once it has stopped."""

    def send(address, **fields):
        chosen = {"solver": endpoint.pk, "dataset": demo_dataset.pk, "repeats": 1, **fields}
        response = reviewer.post(address, chosen)
        assert response.status_code == 302, response.context["form"].errors
        return worker.wait(int(response.url.split("/")[-2]))

    return send
