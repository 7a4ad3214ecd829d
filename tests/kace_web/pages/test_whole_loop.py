"""A newcomer's way through the product, in a browser, against `kace serve` and its own worker."""

import json
import os
import re

from playwright.sync_api import expect

from kace_web.demo.simulator import topics
from tests.conftest import PASSWORD, until
from tests.kace_web.axe import serious_violations

PATIENCE = 60_000


def test_from_an_empty_folder_to_an_export(page, spawn, model, tmp_path):
    def press(name, within=page):
        within.get_by_role("button", name=name, exact=True).click()

    def take_next_step(name):
        page.get_by_role("link", name="Dashboard").click()
        page.locator("#next-step", has_text=name).click()

    def deciding(action):
        shown = page.locator("[data-proposal]").get_attribute("data-proposal")
        action()
        expect(page.locator(f"[data-proposal='{shown}']")).to_have_count(0, timeout=PATIENCE)

    def in_dialog(opener, fill, button):
        press(opener, page.locator(".review-decisions"))
        fill(dialog := page.locator("dialog[open]"))
        deciding(lambda: press(button, dialog))

    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    environment |= {"KACE_HOME": str(tmp_path / "home"), "DJANGO_SETTINGS_MODULE": "kace_web.settings"}
    server = spawn("serve", "--port", 0, env=environment)
    page.goto(until(lambda: re.search(r"http\S+/welcome/\S+", server.output()))[0])
    page.locator("[name=username]").fill("ada")
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    press("Create the admin")

    take_next_step("Connect a model")
    press("vLLM")
    page.get_by_label("Base URL").fill(model.url)
    page.get_by_label("Model", exact=True).fill("simulated")
    page.get_by_label("API key").fill("typed-once")
    press("Test connection")
    expect(page.get_by_text("Connected.")).to_be_visible(timeout=PATIENCE)
    press("Save")
    page.get_by_text("vllm is saved.").wait_for()

    take_next_step("Import problems")
    rows = (json.dumps({"problem": made["text"], "answer": made["answer"]}) for made in topics.problems(120))
    upload = {"name": "practice.jsonl", "mimeType": "text/plain", "buffer": "\n".join(rows).encode()}
    page.locator("#files").set_input_files(upload)
    press("Upload and preview")
    press("Import")
    page.wait_for_url(re.compile(r"/datasets/\d+/"))

    take_next_step("Create a tree")
    page.get_by_label("Name", exact=True).fill("olympiad")
    press("Create the tree")

    page.get_by_role("link", name="Dashboard").click()
    expect(page.locator(".estimate")).to_contain_text("no history", timeout=PATIENCE)
    assert serious_violations(page) == []
    press("Launch")
    review, done = page.locator(".waiting").get_by_role("link", name="Review"), page.locator(".state-done")
    review.click(timeout=PATIENCE)
    assert model.headers[-1]["Authorization"] == "Bearer typed-once"

    deciding(lambda: press("Accept", page.locator(".review-decisions")))
    in_dialog("Edit", lambda dialog: dialog.get_by_label("Title").fill("Edited by Ada"), "Accept")
    in_dialog("Relocate", lambda dialog: dialog.get_by_label("universal · any").check(), "Accept there")
    in_dialog("Reject", lambda dialog: dialog.get_by_role("textbox").fill("Not true."), "Reject")
    press("Continue the round")

    # The curator may find nothing to change, and then the round does not wait again.
    review.or_(done).wait_for(timeout=PATIENCE)
    if review.count():
        review.click()
        press("Continue the round")
        done.wait_for(timeout=PATIENCE)
    expect(page.get_by_role("link", name="Curator of universal · any")).to_be_visible()
    assert serious_violations(page) == []

    take_next_step("Freeze")
    press("Freeze")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as JSON").click()
    export = json.loads(download.value.path().read_text())
    first, edited, relocated = export["cards"]
    assert export["hash"] and first["tier"] in ("MS", "HS") and edited["title"] == "Edited by Ada"
    assert (relocated["tier"], relocated["domain"]) == ("universal", "any")
