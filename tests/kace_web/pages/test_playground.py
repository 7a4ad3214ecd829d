from django.urls import reverse
from playwright.sync_api import expect

from solver.models import Problem
from tests.exported_tree import HARD, until


def test_a_reviewer_watches_a_solve_stops_one_and_keeps_the_problem(
    server, page, log_in, version, solver_endpoint, upstream
):
    log_in(server, "reviewer")
    page.goto(server + reverse("playground"))
    page.get_by_label("Problem").fill(HARD)
    upstream.holding = True
    page.click("#solve")
    expect(page.locator("#step-tier-ES")).to_contain_text("Waiting for the attempts")
    until(lambda: len(upstream.held) == 2)
    page.click("#stop")
    until(lambda: len(upstream.hung_up) == 2)

    upstream.holding = False
    page.click("#solve")
    for words in ("Reads 2 cards for number theory", "Count divisors", "3 of 3 votes"):
        expect(page.locator("#step-tier-MS")).to_contain_text(words)
    source = page.locator("#step-problem pre")
    expect(source).to_be_hidden()
    page.keyboard.press("v")
    expect(source).to_be_visible()
    assert source.text_content() == HARD
    page.get_by_role("button", name="Add to the dataset").click()
    expect(page.locator("#outcome")).to_contain_text("Added to playground")
    assert list(Problem.objects.values_list("text", "answer", "split")) == [(HARD, "24", "train")]

    page.goto(server + reverse("version_export", args=[version.pk]) + "?format=html")
    expect(page.locator("article")).to_have_count(4)
    expect(page.locator(".katex")).to_have_count(6)


def test_viewers_and_bad_input_spend_nothing(client_for, version, solver_endpoint, upstream):
    fields = {"tree": version.tree_id, "problem": "x", "endpoint": solver_endpoint.pk}
    assert client_for("viewer").post(reverse("playground_solve"), fields).status_code == 403
    for wrong in ({"problem": " "}, {"tree": "²"}, {"version": 10**30}, {"endpoint": ""}):
        assert client_for("reviewer").post(reverse("playground_solve"), fields | wrong).status_code == 400
    assert not upstream.bodies
