from concurrent.futures import ThreadPoolExecutor
from datetime import date

import openai
import pytest
from django.core.management import call_command

from cards import versions
from kace_web.accounts import keys
from kace_web.models import Key, ServedRequest
from solver.jobs.caps import Caps
from solver.models import Endpoint
from tests.exported_tree import ADA, until
from tests.kace_web.api.caller import Caller


def statuses_of_a_crowd(program):
    def status(_):
        try:
            return program.ask("easy") and 200
        except openai.APIStatusError as error:
            return error.code

    with ThreadPoolExecutor(12) as threads:
        return list(threads.map(status, range(12)))


def test_a_key_only_asks_its_own_trees_until_it_is_revoked(label, program_with, capsys):
    versions.fork(label.version, "private", ADA)
    call_command("key", "add", "shop", "--tree", "contest")
    secret = capsys.readouterr().out.split()[-1]
    program, other = program_with(secret), program_with(keys.create("other", "ada")[1])
    assert program.ask("easy").kace["answer"] == "42"
    assert [model.id for model in program.client.models.list()] == ["contest@prod", "contest@1"]
    with pytest.raises(openai.PermissionDeniedError):
        program.ask(model="private@1")
    with pytest.raises(openai.PermissionDeniedError, match="cannot choose the endpoint"):
        program.ask(model="contest@prod/local")
    with pytest.raises(openai.NotFoundError, match=r"It may ask: contest\."):
        program.ask(model="guess@1")
    with pytest.raises(openai.NotFoundError):
        program.tell(other.ask("easy", "private@1"), correct=True)
    assert "only at /v1" in Caller(secret).get("trees/", 401)["detail"]
    assert secret not in str(list(Key.objects.values()))
    assert keys.find("shop").used == (2, 0, pytest.approx(0.002))
    call_command("key", "revoke", "shop")
    with pytest.raises(openai.AuthenticationError):
        program.ask("easy")


def test_a_cap_on_calls_holds_in_a_crowd_and_renews_each_month(label, program_with, upstream, api):
    key, secret = keys.create("shop", "ada", caps=Caps(calls=9), monthly=True)
    program = program_with(secret)
    statuses = statuses_of_a_crowd(program)
    assert set(statuses) == {200, "insufficient_quota"} and 8 <= len(upstream.bodies) <= 9
    assert api.get(f"keys/{key.pk}/")["calls_used"] == len(upstream.bodies)
    program.client.max_retries = 2
    with pytest.raises(openai.APIStatusError, match="9 model calls a month"):
        program.ask("easy", stream=True)
    assert ServedRequest.objects.filter(key=key, status=402).count() == 13 - statuses.count(200)

    Key.objects.update(month=date(2020, 1, 1))
    assert program.ask("easy") and api.get(f"keys/{key.pk}/")["calls_used"] == 2
    api.patch(f"keys/{key.pk}/", monthly=False)
    with pytest.raises(openai.APIStatusError, match="9 model calls in all"):
        program.ask("easy")


def test_a_cap_on_money_holds_in_a_crowd_and_needs_prices(label, program_with, upstream):
    # Each reply costs $0.01, whatever the stand-in server says that it read.
    Endpoint.objects.update(input_price=0, output_price=1000, max_tokens=10)
    key, secret = keys.create("shop", "ada", caps=Caps(cost=0.085))
    program = program_with(secret)
    assert set(statuses_of_a_crowd(program)) == {200, "insufficient_quota"}
    assert len(upstream.bodies) == 8 and Key.objects.get().total_cost == pytest.approx(0.08)

    keys.change(key, [], Caps(cost=5), False)
    Endpoint.objects.update(input_price=None, output_price=None)
    with pytest.raises(openai.BadRequestError, match="has no prices"):
        program.ask("easy")


def test_a_client_that_hangs_up_is_recorded_and_frees_what_it_reserved(label, program_with, upstream):
    program, upstream.holding = program_with(keys.create("shop", "ada", caps=Caps(cost=5))[1]), True
    with program.ask("easy", stream=True):
        until(lambda: len(upstream.held) == 2)
        assert Key.objects.get().total_cost > 0.5
    until(lambda: ServedRequest.objects.filter(status=499, calls=2) and Key.objects.get().total_cost < 0.001)
    assert Key.objects.get().total_calls == 2


def test_saving_a_keys_page_never_widens_it_unawares(version, client_for):
    key, _ = keys.create("shop", "ada", [version.tree], Caps(calls=100))
    browser, address = client_for("reviewer"), f"/keys/{key.pk}/"
    stale = {"seen": browser.get(address).context["seen"], "trees": version.tree_id}
    for _ in range(2):
        assert "shop is saved" in browser.post(address, {**stale, "max_calls": 5}, follow=True).text
    assert "changed meanwhile" in browser.post(address, {**stale, "max_calls": 100}, follow=True).text
    key.trees.clear()
    assert "trees are gone" in browser.post(address, {"max_calls": 6}).text
    assert Key.objects.values_list("every_tree", "max_calls").get() == (False, 5)
