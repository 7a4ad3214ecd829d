from playwright.sync_api import expect

from solver.models import Job
from tests.kace_web.axe import serious_violations


def test_arms_are_added_and_removed_and_the_result_arrives_live(page_for, endpoint, demo_dataset, worker):
    page = page_for("reviewer")
    page.set_viewport_size({"width": 390, "height": 800})
    page.visit("/comparisons/new/?limit=4")
    for method in ("single", "best-of-3"):
        page.get_by_role("button", name="Add an arm").click()
        page.get_by_label("Method").last.select_option(method)
    page.get_by_role("button", name="Remove this arm").first.click()
    expect(page.locator(".estimate dd").first).to_have_text("20", timeout=20_000)
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("heading", name="What changed with best-of-3").wait_for()
    assert [arm["method"] for arm in Job.objects.get().arguments["arms"]] == [
        "best-of-5",
        "single",
        "best-of-3",
    ]
    page.get_by_label("Measure of cost").select_option("calls")
    drawn = "Chart.getChart(document.querySelector('canvas')).data.datasets.map((arm) => arm.data[0].x)"
    assert page.evaluate(drawn) == [5, 1, 3]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert serious_violations(page) == []
