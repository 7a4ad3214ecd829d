import json

from django.core.management import call_command

from cards import trees
from solver.models import Job
from tests.exported_tree import ADA


def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")


def test_the_docs_page_makes_a_real_call_with_nothing_from_elsewhere(page_for, live_server):
    page, requested = page_for("viewer"), []
    page.on("request", lambda request: requested.append(request.url))
    page.visit("/api/docs/")
    page.locator(".opblock-tag[data-tag='Users and tokens']").click()
    page.get_by_text("Make a token").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    page.locator(".live-responses-table").get_by_text("kace_").wait_for()
    assert all(address.startswith((live_server.url, "data:")) for address in requested)


def test_trying_an_operation_sends_only_what_was_filled_in(page_for, endpoint, demo_dataset):
    page, tree = page_for("reviewer"), trees.create("notes", ADA)
    page.visit("/api/docs/")
    for subject in ("Launching", "Imports"):
        page.locator(f".opblock-tag[data-tag='{subject}']").click()
    launch, upload = (page.locator(f".opblock[id$='-{name}']") for name in ("launch_rounds", "import_cards"))
    for operation in (launch, upload):
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Try it out").click()
    assert json.loads(launch.locator("textarea").input_value()) == {"tree": 0, "dataset": 0, "solver": 0}
    upload.get_by_placeholder("id", exact=True).fill(str(tree.pk))
    file = {"name": "notes.md", "mimeType": "text/markdown", "buffer": b"- Check roots."}
    upload.locator("input[type=file]").set_input_files(file)
    upload.get_by_role("button", name="Execute").click()
    upload.locator(".live-responses-table").get_by_text("1 new card").wait_for()
    assert not Job.objects.exists() and not hasattr(tree.batches.get(), "learned")
    curl = upload.locator(".curl-command").inner_text()
    assert "Authorization: Bearer TOKEN" in curl and "CSRF" not in curl and "endpoint" not in curl
