import openai
import pytest

from cards import versions
from kace_web.accounts import keys, tokens
from kace_web.traffic import retention
from solver.models import Endpoint
from tests.exported_tree import ADA, HARD
from tests.kace_web.api.caller import Caller


class Program:
    """A program that asks /v1 with the official client."""

    def __init__(self, server, secret):
        self.client = openai.OpenAI(base_url=f"{server}/v1", api_key=secret, max_retries=0)

    def ask(self, problem=HARD, model="contest@prod", before=(), **options):
        messages = [*before, {"role": "user", "content": problem}]
        return self.client.chat.completions.create(model=model, messages=messages, **options)

    def tell(self, reply, **feedback):
        return self.client.post("/feedback", cast_to=object, body={"id": reply.id, **feedback})


@pytest.fixture
def server(server, settings):
    """These tests use Django's client too."""
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "testserver"]
    return server


@pytest.fixture
def label(server, version, solver_endpoint):
    Endpoint.objects.update(input_price=1, output_price=10)
    return versions.set_label(version, "prod", ADA)


@pytest.fixture
def keeping(label):
    return retention.configure_label(label, ADA, keep_text_days=7)


@pytest.fixture
def program_with(server):
    made = []

    def make(secret):
        made.append(Program(server, secret))
        return made[-1]

    yield make
    for program in made:
        program.client.close()


@pytest.fixture
def program(label, program_with):
    return program_with(keys.create("shop", "ada", [label.tree])[1])


@pytest.fixture
def api(users):
    return Caller(tokens.create_token(users["admin"]))
