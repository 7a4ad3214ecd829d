import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tests.cards.build import card, suggest
from tests.conftest import until
from tests.kace_web.pages.review.reading import decide, titles

pytestmark = pytest.mark.django_db(transaction=True)


def shows(page, title):
    expect(page.locator(".proposal .card-content-title, #review .empty-title")).to_have_text(title)


def test_each_reason_is_stored_as_typed_and_no_key_decides_an_unseen_proposal(tree, page_for):
    for name in "ABCDEF":
        suggest(tree, name)
    page, slow, held = page_for("reviewer"), [], []
    page.route("**/decide/*", lambda route: held.append(route) if slow and not held else route.continue_())
    page.visit(reverse("review", args=[tree.pk]))
    for name, following in zip("ABC", "BCD", strict=True):
        page.keyboard.type(f"r{name}.\n")
        shows(page, following)

    slow.append(True)
    page.keyboard.type("ar" + "a bad 1")
    until(lambda: page.title() and held)[0].continue_()
    expect(page.locator("#reject-reason")).to_have_value("a bad 1")
    page.keyboard.type(" as is")
    page.locator("#reject").get_by_role("button", name="Reject").click()
    shows(page, "F")
    rejected = dict(tree.proposals.filter(state="rejected").values_list("title", "rejection"))
    assert rejected == {"A": "A.", "B": "B.", "C": "C.", "E": "a bad 1 as is"}
    assert titles(tree) == ["D"]


def test_an_edit_keeps_a_colleagues_move(tree, page_for, client_for):
    proposal, page = suggest(tree), page_for("reviewer")
    page.visit(reverse("review", args=[tree.pk]))
    page.keyboard.press("e")
    page.get_by_label("Body").fill("Mine.")
    decide(client_for("admin"), proposal, "refile", place="HS|geometry")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#edit")).to_contain_text("is now in HS · geometry")
    expect(page.locator("[data-presence]")).to_have_text("Also on this proposal: admin.")
    page.keyboard.press("Control+Enter")
    shows(page, "Nothing to review")
    saved = tree.cards.get().latest
    assert (saved.body, str(saved.block)) == ("Mine.", "HS · geometry")


def test_back_then_save_makes_no_second_card_and_a_filter_keeps_the_focus(tree, page_for):
    card(tree, "Other")
    page = page_for("reviewer")
    page.visit(reverse("card_new", args=[tree.pk]))
    for body, outcome in (("First.", "Saved revision 1"), ("Second.", "already saved this form as card 2")):
        page.get_by_label("Title", exact=True).fill("Mine")
        page.get_by_label("Body").fill(body)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text(outcome)).to_be_visible()
        page.wait_for_load_state()
        if body == "First.":
            page.go_back()
    page.get_by_role("button", name="Save as an edit of card 2").click()
    expect(page.get_by_text("Saved revision 2 of card 2")).to_be_visible()
    assert (titles(tree), tree.cards.get(number=2).latest.body) == (["Other", "Mine"], "Second.")

    page.visit(reverse("review_list", args=[tree.pk]))
    page.locator("#filter_tier").press("ArrowDown")
    page.wait_for_url("**tier=MS**")
    expect(page.locator("#filter_tier")).to_be_focused()
