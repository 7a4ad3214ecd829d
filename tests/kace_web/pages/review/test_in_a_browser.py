import pytest
from django.contrib.sessions.models import Session
from django.urls import reverse
from playwright.sync_api import expect

from cards import proposals, trees, versions
from cards.checks import flagging
from tests.cards.build import ADA, BOB, CURATOR, card, draft, problem, suggest, trace
from tests.kace_web.axe import serious_violations

pytestmark = pytest.mark.django_db(transaction=True)


def placed(tree):
    return [(each.title, each.tier, each.domain) for each in trees.working_tree(tree).cards]


def test_the_queue_from_the_keyboard(tree, page_for):
    card(tree, "Old")
    made = {name: suggest(tree, f"Card {name}") for name in "ABCDEFG"}
    page = page_for("reviewer")
    page.visit(reverse("review", args=[tree.pk]))

    def press(*keys, then):
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator(".proposal .card-content-title, #review .empty-title")).to_have_text(then)

    press("j", then="Card B")
    press("k", then="Card A")
    press("?", "a", "Escape", "s", then="Card B")
    press("a", then="Card C")
    press("u", then="Card B")
    expect(page.locator("#review")).to_contain_text("Undone. “Card B” is no longer accepted.")
    assert placed(tree) == [("Old", "MS", "algebra")]
    press("1", then="Card C")
    page.keyboard.press("e")
    page.get_by_label("Title", exact=True).fill("Edited $x^2$")
    expect(page.locator(".preview .katex")).to_be_visible()
    press("Control+Enter", then="Card D")
    press("m", "ArrowRight", "ArrowDown", "Enter", then="Card E")
    page.keyboard.press("i")
    page.keyboard.type("old")
    expect(page.locator("#replaceable label")).to_have_count(1)
    press("Enter", then="Card F")
    press("r", *"sad", "Enter", then="Card G")
    expect(page.locator(".review-steps")).to_contain_text("2 left")
    page.get_by_role("button", name="Accept", exact=True).dblclick()
    press(then="Only skipped proposals are left")

    assert placed(tree) == [
        ("Edited $x^2$", "MS", "algebra"),
        ("Card D", "HS", "number theory"),
        ("Card E", "MS", "algebra"),
        ("Card G", "MS", "algebra"),
    ]
    rejected = dict(tree.proposals.filter(state="rejected").values_list("pk", "rejection"))
    assert rejected == {made["B"].pk: "False", made["F"].pk: "sad"}
    page.get_by_role("link", name="Go through the skipped ones").click()
    press(then="Card A")


def test_an_unsaved_edit_outlives_moving_on_and_the_login(tree, page_for):
    suggest(tree, "Card A"), suggest(tree, "Card B")
    page = page_for("reviewer")
    page.visit(reverse("review", args=[tree.pk]))
    title, shown = page.get_by_label("Title", exact=True), page.locator(".proposal .card-content-title")
    page.keyboard.press("e")
    title.fill("Mine")
    page.keyboard.press("Escape")
    for key, then in (("j", "Card B"), ("k", "Card A")):
        page.keyboard.press(key)
        expect(shown).to_have_text(then)
    expect(page.get_by_text("The proposal is shown without your edit.")).to_be_visible()
    page.keyboard.press("a")
    expect(page.locator("#edit .preview")).to_contain_text("Mine")
    assert placed(tree) == []

    Session.objects.all().delete()
    page.keyboard.press("Control+Enter")
    page.wait_for_url("**/login/**")
    page_for("reviewer").reload()
    page.get_by_role("button", name="Open it").click()
    expect(title).to_have_value("Mine")
    page.keyboard.press("Control+Enter")
    expect(shown).to_have_text("Card B")
    assert placed(tree) == [("Mine", "MS", "algebra")]
    assert "kace:draft" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_a_restored_draft_meets_later_changes_and_can_be_discarded(tree, page_for):
    target, page = card(tree), page_for("reviewer")
    page.on("dialog", lambda dialog: dialog.accept())
    body, address = page.get_by_label("Body"), reverse("card_edit", args=[target.pk])
    page.visit(address)
    body.fill("Second thoughts.")
    page.visit(address)
    page.get_by_role("button", name="Discard it").click()
    expect(body).to_have_value(target.latest.body)

    body.fill("My careful words.")
    proposals.apply(tree, "edit", BOB, card=target, draft=draft(body="Bob's words."))
    page.visit(address)
    expect(body).to_have_value("My careful words.")
    for outcome in ("bob changed card 1 while you were writing", "Saved revision 3"):
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text(outcome)).to_be_visible()
        page.wait_for_load_state()
    assert "kace:draft" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_the_evidence_is_stepped_through_and_a_phone_shows_the_flags(tree, page_for):
    traces = [trace(problem(f"Question {name}", "1")).pk for name in "AB"]
    suggest(tree, body=r"Use $\nosuch{x}$.", trace_ids=traces)
    page = page_for("reviewer")
    page.set_viewport_size({"width": 390, "height": 700})
    page.visit(reverse("review", args=[tree.pk]))
    expect(page.locator(".review-flags")).to_be_in_viewport()
    page.keyboard.press("n")
    expect(page.locator("#evidence")).to_contain_text("Question B")
    expect(page.locator(".evidence-steps")).to_contain_text("Problem 2 of 2")


def test_one_key_keeps_one_of_those_that_say_the_same(tree, page_for):
    suggest(tree), suggest(tree)
    page = page_for("reviewer")
    page.visit(reverse("review", args=[tree.pk]))
    page.keyboard.press("o")
    expect(page.get_by_text("Nothing to review", exact=True)).to_be_visible()
    assert len(placed(tree)) == 1


def test_a_card_is_relocated_by_dragging_and_by_keys(tree, page_for):
    card(tree)
    page = page_for("reviewer")
    page.visit(reverse("tree_detail", args=[tree.pk]))
    page.get_by_role("link", name="Vieta").drag_to(page.locator('[data-place="HS|geometry"]'))
    expect(page.get_by_text("Moved “Vieta” to HS · geometry.")).to_be_visible()
    page.wait_for_load_state()
    page.get_by_role("link", name="Vieta").press("m")
    for key in ("ArrowRight", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator('[data-place="universal|combinatorics"]')).to_contain_text("Vieta")


def test_the_later_editor_sees_the_conflict_and_keeps_their_text(tree, page_for):
    target = card(tree)
    page = page_for("reviewer")
    page.visit(reverse("card_edit", args=[target.pk]))
    page.get_by_label("Body").fill("My careful words.")
    proposals.apply(tree, "edit", BOB, card=target, draft=draft(body="Bob's words."))
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("bob changed card 1 while you were writing")).to_be_visible()
    expect(page.locator(".diff")).to_contain_text("Bob")
    expect(page.get_by_label("Body")).to_have_value("My careful words.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved revision 3")).to_be_visible()


def test_selecting_in_the_list(tree, page_for):
    for name in "ABCD":
        suggest(tree, f"Card {name}")
    page = page_for("reviewer")
    page.visit(reverse("review_list", args=[tree.pk]))
    page.get_by_label("Select Card A").click()
    page.get_by_label("Select Card C").click(modifiers=["Shift"])
    page.get_by_role("button", name="Reject").click()
    page.get_by_role("button", name="Too vague to help").click()
    expect(page.get_by_text("Rejected 3 of 3.")).to_be_visible()
    assert tree.proposals.filter(rejection="Too vague to help").count() == 3


def test_hostile_text_stays_inert_on_accessible_pages_that_fit_a_phone(tree, page_for):
    hostile = '<script>f()</script> ![b](http://127.0.0.1:9/x.png) [a](javascript:alert(1)) "><img src=x>'
    evidence = trace(problem(hostile, hostile), answers=(hostile, "1"), texts=[hostile] * 2)
    target = card(tree, hostile, body=hostile, trace_ids=[evidence.pk])
    version = versions.freeze(tree, ADA, hostile)
    edit = proposals.propose(
        tree, "edit", CURATOR, card=target, draft=draft(tier="HS"), reason=hostile, trace_ids=[evidence.pk]
    )
    flagging.record_opinion(edit, model=hostile, counterexample=hostile, same_card=None, same_proposal=None)
    page = page_for("reviewer")
    page.set_viewport_size({"width": 390, "height": 800})
    pages = [("review", tree), ("tree_detail", tree), ("card_detail", target), ("version_detail", version)]
    for name, subject in pages:
        page.visit(reverse(name, args=[subject.pk]))
        expect(page.locator("main")).to_contain_text("<script>")
        assert page.locator("main :is(script, img, [href^=javascript])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert serious_violations(page, ["light"]) == []


def test_one_key_shows_the_exact_source(tree, page_for):
    suggest(tree, "**Square** $x^2$ <b>")
    page = page_for("viewer")
    page.visit(reverse("review", args=[tree.pk]))
    page.keyboard.press("v")
    expect(page.locator("#source[open] pre").first).to_have_text("**Square** $x^2$ <b>")
