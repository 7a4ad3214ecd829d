import random
import re
import subprocess
import threading
from datetime import timedelta

import openai
import pytest
from django.conf import settings
from django.db import InterfaceError, connection
from django.utils import timezone

from kace_web import tasks
from kace_web.models import KeptText, ServedRequest
from kace_web.traffic import recording, retention
from solver.engine.llm.calls import EndpointError, Fault
from solver.engine.llm.client import Client
from tests.exported_tree import ADA, until


def on_disk():
    """Every file of the data folder, the database and its log among them. On PostgreSQL, every row too."""
    # In another process, since closing the file in this one would drop SQLite's locks on it.
    files = subprocess.check_output(["find", settings.KACE_HOME, "-type", "f", "-exec", "cat", "{}", "+"])
    if connection.vendor == "sqlite":
        return files
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            files += str(cursor.fetchall()).encode()
    return files


def test_each_request_is_recorded_with_its_figures(program, label, upstream, api):
    reply = program.ask()
    list(program.ask("easy", stream=True))
    upstream.status = 401
    for asked in ({}, {"model": "contest@9"}, {"n": 2}):
        with pytest.raises(openai.APIStatusError):
            program.ask(**asked)
    *failed, streamed, first = api.all("requests/")
    expected = {
        **{"completion_id": reply.id, "label": "prod", "deployment": label.deployment_id, "solver": "local"},
        **{
            "tier": "MS",
            "votes": 3,
            "attempts": 5,
            "cards": [card["number"] for card in reply.kace["cards"]],
        },
        **{"calls": 6, "input_tokens": 5400, "output_tokens": 60, "cost": pytest.approx(0.006), "error": ""},
    }
    assert {name: first[name] for name in expected} == expected and first["key"] and first["seconds"] > 0
    assert (streamed["tier"], [each["status"] for each in failed]) == ("ES", [400, 404, 424])
    for days in (1, 30):
        total = api.get("traffic/", days=days, key=first["key"])["total"]
        assert (total["requests"], total["failed"], total["calls"], total["late_share"]) == (5, 3, 8, 0.5)
    assert total["p95_seconds"] == pytest.approx(max(first["seconds"], streamed["seconds"]), rel=0.06)


def test_feedback_is_checked_and_counted_once(program, keeping, api):
    reply = program.ask("easy")
    for bad in ({}, {"correct": "yes"}, {"right": True}, {"answer": "x" * 3000}, {"id": 7, "correct": True}):
        with pytest.raises(openai.BadRequestError):
            program.tell(reply, **bad)
    for feedback in ({"correct": True}, {"answer": 41}, {"comment": "Off\x00 by one"}):
        program.tell(reply, **feedback)
    total, (waiting,) = api.get("traffic/")["total"], api.all(f"trees/{keeping.tree_id}/inbox/requests/")
    assert (total["right"], total["wrong"]) == (0, 1) and not api.all("datasets/")
    assert (waiting["text"]["suggestion"], waiting["text"]["comment"]) == ("41", "Off by one")


def test_no_text_is_on_disk_unless_it_was_asked_for(program, label, upstream, api, monkeypatch):
    async def quoting_the_prompt(client, request):
        raise EndpointError(f"Too long: {request.messages}", Fault.TOO_LONG)

    def use(word):
        upstream.reply = lambda prompt: f"{word} reply \\boxed{{7{word}}}"
        reply = program.ask(f"{word} problem", before=[{"role": "system", "content": f"{word} system"}])
        program.ask(f"{word} by number", "contest@1")
        with pytest.raises(openai.BadRequestError, match=word):
            program.ask(f"{word} enormous")
        return program.tell(reply, answer=f"{word} answer", comment=f"{word} comment")["text_kept"]

    send = Client.send
    monkeypatch.setattr(
        Client,
        "send",
        lambda *call: (quoting_the_prompt if "enormous" in str(call[1].messages) else send)(*call),
    )
    assert not use("zqunasked") and b"zqunasked" not in on_disk()

    address = f"trees/{label.tree_id}/labels/prod/"
    api.patch(address, keep_text_days=2)
    assert use("zqexpiring")
    assert b"zqexpiring comment" in on_disk() and b"zqexpiring by number" not in on_disk()
    later = timezone.now() + timedelta(days=2, seconds=1)
    with monkeypatch.context() as patch:
        patch.setattr(timezone, "now", lambda: later)
        assert not api.all(f"trees/{label.tree_id}/inbox/requests/")
        retention.erase_due()
        assert b"zqexpiring" not in on_disk()

    assert use("zqwithdrawn")
    api.patch(address, keep_text_days=0)
    assert b"zqwithdrawn" not in on_disk()
    assert api.get("traffic/")["total"]["requests"] == ServedRequest.objects.count() == 9


def test_a_worker_erases_text_when_it_is_due_and_outlasts_a_failure(program, keeping, monkeypatch):
    def failing_once():
        if failures:
            raise failures.pop()
        retention.erase_due()

    failures, old = [InterfaceError("connection already closed")], program.ask("zqold")
    program.ask("zqnew")
    monkeypatch.setattr(tasks, "_SECONDS_BETWEEN", 0.02)
    monkeypatch.setattr(tasks, "_stopping", threading.Event())
    thread = threading.Thread(target=tasks._repeat, args=["erase", failing_once])
    thread.start()
    try:
        ServedRequest.objects.filter(completion_id=old.id).update(kept_until=timezone.now())
        until(lambda: b"zqold" not in on_disk())
    finally:
        tasks._stop()
        thread.join()
    assert (KeptText.objects.get().problem, ServedRequest.objects.count()) == ("zqnew", 2)


def test_rows_that_sqlite_has_moved_leave_no_copy(keeping):
    chance, kept = random.Random(1), set()
    for batch in range(6):
        numbers = range(300 * batch, 300 * batch + 300)
        recording.store(
            [
                recording.Record(
                    ServedRequest(completion_id=str(number), tree=keeping.tree, label="prod"),
                    KeptText(problem=f"<zq{number}>" * chance.choice([2, 8, 30, 100, 700])),
                )
                for number in numbers
            ]
        )
        kept |= set(map(str, numbers))
        kept -= (due := set(chance.sample(sorted(kept), len(kept) // 2)))
        ServedRequest.objects.filter(completion_id__in=due).update(kept_until=timezone.now())
        retention.erase_due()
    assert {number.decode() for number in re.findall(rb"<zq(\d+)>", on_disk())} == kept
    retention.configure_label(keeping, ADA, keep_text_days=0)
    assert b"<zq" not in on_disk()
