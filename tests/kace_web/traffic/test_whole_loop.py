"""From a served request to a moved label and a rollback, in a browser, on the demo's served tree."""

import random
import re

from playwright.sync_api import expect

from cards.actors import Actor
from cards.models import Tree
from kace_web.demo import traffic
from kace_web.demo.simulator import tickets
from solver.models import Problem
from tests.kace_web.axe import serious_violations

NEW = tickets.RULES[-1]
PATIENCE = 60_000


def test_from_traffic_to_a_moved_label_and_back(
    page, server, log_in, endpoint, worker, program_with, monkeypatch
):
    def press(name):
        page.get_by_role("button", name=name).first.click()

    def follow(name):
        page.get_by_role("link", name=name).first.click()

    def ask():
        return program.ask(tickets.message(NEW, chance), "helpdesk@prod")

    monkeypatch.setattr(traffic, "REQUESTS", 12)
    monkeypatch.setattr(traffic, "_FEEDBACK_SHARE", 0)
    traffic.add_traffic(endpoint, Actor("ada"))
    chance = random.Random(1)
    log_in(server, "reviewer")
    page.goto(f"{server}/traffic/")
    assert page.evaluate("Object.keys(Chart.instances).length") == 4
    assert serious_violations(page) == []

    follow("helpdesk@prod")
    press("Create a key and fill it in")
    expect(page.locator("#snippet-python")).to_contain_text("kace_key_")
    program = program_with(re.search(r"kace_key_[\w-]+", page.locator("#snippet-python").inner_text())[0])
    for _ in range(5):
        program.tell(ask(), correct=False, answer=NEW.team, comment="<b>Wrong</b> team")

    follow("Inbox")
    expect(page.get_by_text("<b>Wrong</b> team")).to_be_visible()
    assert serious_violations(page) == [] and not Problem.objects.exists()
    expect(page.get_by_text("Show all")).to_have_count(0)
    for key in "dusssss":
        with page.expect_navigation():
            page.keyboard.press(key)
    assert (
        sorted(Problem.objects.values_list("split", "answer"))
        == [("test", NEW.team)] + [("train", NEW.team)] * 4
    )

    press("Launch a round on what is new")
    review, done = page.locator(".waiting").get_by_role("link", name="Review"), page.locator(".state-done")
    review.click(timeout=PATIENCE)
    expect(page.locator("[data-proposal]")).to_contain_text(NEW.title)
    page.locator(".review-decisions").get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator("[data-proposal]")).to_have_count(0)
    press("Continue the round")
    review.or_(done).wait_for(timeout=PATIENCE)
    if review.count():
        review.click()
        press("Continue the round")
    follow("Freeze")
    press("Freeze")

    page.get_by_label("Add a label").fill("prod")
    press("Set the label")
    expect(page.get_by_text("The difference has not been measured.")).to_be_visible()
    follow("Compare them")
    press("Compare")
    page.get_by_role("link", name="Move helpdesk@prod to helpdesk@2").click(timeout=PATIENCE)
    expect(page.get_by_text("on 1 problem of helpdesk traffic (test)")).to_be_visible()
    assert ask().model == "helpdesk@1"
    press("Move the label")
    expect(page.get_by_text("helpdesk@prod now serves helpdesk@2")).to_be_visible()
    reply = ask()
    assert reply.model == "helpdesk@2" and NEW.title in str(reply.kace["cards"])

    press("Roll back to version 1")
    expect(page.get_by_text("Rolled back.")).to_be_visible()
    assert ask().model == "helpdesk@1" and Tree.objects.get().requests.count() == 12 + 8
    assert serious_violations(page) == []
