from django.core.management import call_command


def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")


def test_the_docs_page_makes_a_real_call_with_nothing_from_elsewhere(page_for, live_server):
    page, requested = page_for("viewer"), []
    page.on("request", lambda request: requested.append(request.url))
    page.visit("/api/docs/")
    page.get_by_text("Make a token").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    page.locator(".live-responses-table").get_by_text("kace_").wait_for()
    assert all(address.startswith((live_server.url, "data:")) for address in requested)
