import json
import re

from django.urls import reverse

from kace_web.demo.simulator import tickets
from solver.models import Job, Problem


def test_from_a_multiple_choice_file_to_a_frozen_version(page_for, model, endpoint, worker):
    def press(name, within=None):
        (within or page).get_by_role("button", name=name, exact=True).click()

    def take_next_step(name):
        page.get_by_role("link", name="Dashboard").click()
        page.locator("#next-step", has_text=name).click()

    page, made = page_for("reviewer"), list(tickets.problems(24))
    rows = [
        {"question": text, "choices": tickets.TEAMS, "answer": tickets.TEAMS.index(team)}
        for text, team in made
    ]
    content = "\n".join(map(json.dumps, rows)).encode()
    page.visit("/")
    take_next_step("Import problems")
    page.locator("#files").set_input_files(
        {"name": "quiz.jsonl", "mimeType": "text/plain", "buffer": content}
    )
    press("Upload and preview")
    page.get_by_text("D. shipping").first.wait_for()
    press("Import")
    page.wait_for_url(re.compile(r"/datasets/\d+/"))
    options = "\n\nA. billing\nB. returns\nC. security\nD. shipping"
    assert list(Problem.objects.order_by("pk").values_list("text", "answer")) == [
        (text + options, "ABCD"[tickets.TEAMS.index(team)]) for text, team in made
    ]

    take_next_step("Create a tree")
    page.get_by_label("Task", exact=True).fill(tickets.TASK)
    press("Create the tree")
    page.get_by_role("link", name="Dashboard").click()
    press("Launch")
    page.locator(".waiting").get_by_role("link", name="Review").click()
    traces = Job.objects.latest("pk").runs.earliest("pk").traces
    assert set(traces.values_list("correct", flat=True)) == {True, False}
    assert all(tickets.TASK in prompt and options in prompt for prompt in model.prompts("solver"))
    with page.expect_response(re.compile("/decide/")):
        press("Accept", page.locator(".review-decisions"))

    page.visit(reverse("version_new", args=[Job.objects.latest("pk").arguments["tree"]]))
    press("Freeze")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as JSON").click()
    export = json.loads(download.value.path().read_text())
    assert (export["answer_kind"], export["task"]) == ({"name": "choice"}, tickets.TASK)
    assert len(export["cards"]) == 1 and export["cards"][0]["title"] in {rule.title for rule in tickets.RULES}
