"""Forms that are sent after a colleague has changed what they were about."""

from dataclasses import replace

import pytest
from django.urls import reverse

from cards import domains, proposals, trees, versions
from solver.jobs.tallies import Tally
from tests.cards.build import ADA, BOB, card, draft, suggest, trace
from tests.kace_web.pages.review.reading import HTMX, decide, form_in, text


def domain(tree, name):
    return tree.domains.get(name=name, retired=False)


def only_card(tree):
    (found,) = trees.working_tree(tree).cards
    return found


def test_a_moved_proposal_is_accepted_only_where_it_was_seen(tree, reviewer):
    proposal = suggest(tree)
    address = reverse("proposal_decide", args=[proposal.pk])
    page = reviewer.get(reverse("review", args=[tree.pk]))
    listed = form_in(reviewer.get(reverse("review_list", args=[tree.pk])), f"placement_{proposal.pk}")
    proposals.refile_many(tree, [proposal.pk], BOB, tier="HS", domain="geometry")
    reviewer.post(reverse("review_list", args=[tree.pk]), listed | {"decision": "accept", "id": proposal.pk})
    for change in ({"decision": "accept"}, {"body": "Mine."}):
        refused = reviewer.post(address, form_in(page, "body") | change, headers=HTMX)
        assert (refused.status_code, "is now in HS · geometry" in text(refused)) == (409, True)
    reviewer.post(address, form_in(refused, "body"), headers=HTMX)
    saved = only_card(tree)
    assert (saved.body, saved.tier, saved.domain) == ("Mine.", "HS", "geometry")


def test_a_reason_is_shown_again_if_a_colleague_decided_first(tree, reviewer):
    proposals.accept(proposal := suggest(tree), BOB)
    assert "Fails for n = 4" in text(decide(reviewer, proposal, "reject", reason="Fails for n = 4"))


def test_reviewers_get_different_proposals_and_see_who_else_is_on_one(tree, reviewer, client_for):
    first, second, third = (suggest(tree, name) for name in "ABC")
    colleague, address = client_for("admin"), reverse("review", args=[tree.pk])
    shown = [each.get(address).context["proposal"] for each in (client_for("viewer"), reviewer, colleague)]
    assert shown == [first, first, second]
    assert decide(reviewer, first, "accept").context["proposal"] == third
    assert "Also on this proposal: reviewer." in text(decide(colleague, second, "accept"))


def test_saving_again_after_a_conflict_keeps_the_fields_that_were_left_alone(tree, reviewer):
    target = card(tree)
    address = reverse("card_edit", args=[target.pk])
    form = form_in(reviewer.get(address), "body") | {"body": "Mine."}
    proposals.apply(tree, "edit", BOB, card=target, draft=replace(draft(), title="Bob's", tier="HS"))
    refused = reviewer.post(address, form)
    assert refused.status_code == 409
    reviewer.post(address, form_in(refused, "body"))
    saved = only_card(tree)
    assert (saved.title, saved.body, saved.tier) == ("Bob's", "Mine.", "HS")


@pytest.mark.parametrize("chosen", ["geometry", "combinatorics"])
def test_an_open_editor_follows_a_renamed_domain(tree, reviewer, chosen):
    address = reverse("card_edit", args=[card(tree, domain="geometry").pk])
    form = form_in(reviewer.get(address), "body") | {"body": "Mine.", "domain": chosen}
    domains.rename(domain(tree, chosen), "renamed", BOB)
    reviewer.post(address, form)
    assert (only_card(tree).body, only_card(tree).domain) == ("Mine.", "renamed")


def test_settings_have_conflicts_and_a_history(tree, reviewer):
    address, version = reverse("tree_settings", args=[tree.pk]), versions.freeze(tree, ADA)
    mine, theirs = (form_in(reviewer.get(address), "budget") for _ in range(2))
    reviewer.post(address, theirs | {"budget": "5000", "instructions": "Be brief."})
    refused = reviewer.post(address, mine | {"description": "Mine."})
    assert "changed the settings while you were writing" in text(refused)
    reviewer.post(address, form_in(refused, "budget"))

    def saved():
        tree.refresh_from_db()
        return tree.budget, tree.prompts["instructions"], tree.description

    assert saved() == (5000, "Be brief.", "Mine.")
    versions.restore(version, BOB)
    assert saved()[0] == 1000
    revert = reverse("tree_settings_revert", args=[tree.pk])
    assert reviewer.post(revert, {"to": 3, "revision": 3}).status_code == 409
    reviewer.post(revert, form_in(reviewer.get(address), "revision") | {"to": 3})
    assert saved() == (5000, "Be brief.", "Mine.")


def test_restoring_says_which_proposals_it_moved(tree, reviewer):
    version = versions.freeze(tree, ADA)
    domains.add(tree, "logic", ADA)
    suggest(tree, domain="logic")
    page = text(reviewer.post(reverse("version_restore", args=[version.pk]), follow=True))
    assert f"this version lacks: 1. They are now in “{tree.proposals.get().domain}”" in page


def test_a_label_is_removed_only_from_the_version_that_shows_it(tree, reviewer):
    first = versions.freeze(tree, ADA)
    for number in range(21):
        card(tree, str(number), body="x")
    versions.set_label(second := versions.freeze(tree, ADA), "prod", BOB)
    stale = reviewer.post(reverse("version_label", args=[first.pk]), {"remove": "prod"}, follow=True)
    assert "has moved to version 2" in text(stale)
    refused = text(reviewer.post(reverse("version_label", args=[second.pk]), {"name": "PROD"}))
    assert 'already a label "prod"' in refused and f'href="/versions/{second.pk}/?page=2"' in refused
    assert list(tree.labels.values_list("name", "version")) == [("prod", second.pk)]


def test_what_was_accepted_and_what_was_frozen_are_shown_as_they_were(tree, reviewer):
    proposal = suggest(tree, "Rough")
    accepted = proposals.accept(proposal, BOB, draft=draft("Polished", tier="HS"))
    version = versions.freeze(tree, ADA)
    proposals.apply(tree, "edit", BOB, card=accepted.card, draft=draft("Later"))
    listed = text(reviewer.get(reverse("review_list", args=[tree.pk]), {"state": "accepted", "tier": "HS"}))
    assert "Polished" in listed and "Rough" not in listed
    shown = reviewer.get(reverse("proposal_detail", args=[proposal.pk])).context["draft"]
    assert shown == draft("Polished", tier="HS")
    link = reverse("card_detail", args=[accepted.card_id], query={"version": 1})
    assert link in text(reviewer.get(reverse("version_detail", args=[version.pk])))
    assert reviewer.get(link).context["frozen"].title == "Polished"


def test_the_map_keeps_a_domains_traffic_through_renames_and_merges(tree, reviewer):
    solved = trace().run
    other = trace(in_run=solved)
    other.domain = "geometry"
    other.save()
    solved.tally, solved.solved = Tally.counted(solved).as_json(), 2
    solved.save()
    tree.runs.create(run=solved)
    address = reverse("tree_detail", args=[tree.pk])
    domains.rename(domain(tree, "algebra"), "equations", BOB)
    domains.add(tree, "algebra", BOB)
    assert text(reviewer.get(address)).count("1 in, 1 out") == 2
    domains.merge(domain(tree, "geometry"), domain(tree, "equations"), BOB)
    assert "2 in, 2 out" in text(reviewer.get(address))


def test_the_last_domain_changes_only_by_a_move_or_to_follow_its_cards(tree, reviewer):
    first, second, *_, last = domains.current(tree)
    merge = {"domain": last.pk, "into": first.pk}
    page = text(reviewer.post(reverse("domain_merge", args=[tree.pk]), merge, follow=True))
    assert f"Problems that fit no domain go to “{first}”" in page
    reviewer.post(reverse("domain_move", args=[second.pk]), {"position": len(domains.current(tree))})
    assert trees.working_tree(tree).domains[-2:] == (first.name, second.name)


def test_restoring_names_the_settings_that_it_changed_and_shows_prompts_exactly(tree, reviewer):
    address, version = reverse("tree_settings", args=[tree.pk]), versions.freeze(tree, ADA)
    reviewer.post(address, form_in(reviewer.get(address), "budget") | {"instructions": r"Use \boxed{}."})
    for page in (reviewer.get(address), reviewer.get(reverse("version_new", args=[tree.pk]))):
        assert "<ins>" in page.text and 'class="math' not in page.text
    page = text(reviewer.post(reverse("version_restore", args=[version.pk]), follow=True))
    assert "went back too: instructions prompt. Settings keeps the later ones, as revision 2." in page


def test_a_frozen_card_has_its_own_size(tree, reviewer):
    frozen = card(tree)
    size, address = frozen.latest.size, reverse("card_detail", args=[frozen.pk], query={"version": 1})
    versions.freeze(tree, ADA)
    proposals.apply(tree, "edit", BOB, card=frozen, draft=draft(body="Short."))
    assert f"Its size is {size} characters" in text(reviewer.get(address))
