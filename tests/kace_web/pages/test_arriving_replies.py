import asyncio

from playwright.sync_api import expect

from solver.models import Trace
from tests.conftest import until
from tests.endpoint import event
from tests.launching import evaluate, sums


def test_the_trace_page_and_the_playground_show_a_reply_as_it_arrives(
    page, server, log_in, worker, model, endpoint, tree
):
    released = []

    async def slowly(prompt, body):
        response = await model.open_stream()
        await response.write(event(content="First <b>we</b> add."))
        while not released:
            await asyncio.sleep(0.02)
        await response.write(event("stop", content=" So \\boxed{1}"))
        return response

    model.script = slowly
    log_in(server, "reviewer")
    evaluate(sums(1), endpoint)
    page.goto(f"{server}/traces/{until(Trace.objects.first).pk}/")
    expect(page.locator(".arriving")).to_have_text(["First <b>we</b> add."] * 2, timeout=20_000)
    released.append(True)
    expect(page.locator(".attempt-right")).to_have_count(2, timeout=20_000)

    released.clear()
    page.goto(f"{server}/playground/")
    page.get_by_label("Problem").fill("What is 0 + 1?")
    page.click("#solve")
    expect(page.locator(".arriving")).to_have_text(["First <b>we</b> add."] * 2, timeout=20_000)
    released.append(True)
    expect(page.locator("#outcome")).to_contain_text("2 of 2 attempts", timeout=20_000)
    expect(page.locator(".arriving")).to_have_count(0)
