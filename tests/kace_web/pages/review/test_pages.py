import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from cards import history, proposals, trees, versions
from kace_web.rendering.diffs import word_diff
from kace_web.rendering.evidence import evidence_of, excerpt
from learner.models import Round
from solver.jobs.tallies import Tally
from tests.cards.build import ADA, BOB, CURATOR, batch, card, draft, problem, run, suggest, trace
from tests.kace_web.pages.review.reading import decide, text, titles


def test_a_decision_answers_with_the_next_proposal_under_the_same_filters(tree, reviewer):
    first, _, third = suggest(tree, "A", tier="HS"), suggest(tree, "B"), suggest(tree, "C", tier="HS")
    response = decide(reviewer, first, "accept", "?tier=HS")
    assert response.context["proposal"] == third
    assert response["HX-Replace-Url"].endswith(f"?tier=HS&at={third.pk}")
    assert "1 left" in text(response)


def test_filters(tree, reviewer):
    target = card(tree, "Target")
    suggest(tree, "Round", batch=batch(tree), domain="any", type="invariant")
    suggest(tree, "Broken", body="$x^$")
    proposals.propose(tree, "deprecate", CURATOR, card=target)
    expected = {
        "round=1": ["Round"],
        "round=2": [],
        "domain=any": ["Round"],
        "tier=MS&domain=algebra": ["Broken", "Target"],
        "type=invariant": ["Round"],
        "author=curator": ["Target"],
        "action=deprecate": ["Target"],
        "flag=latex": ["Broken"],
        "flag=any": ["Broken"],
        "flag=none": ["Round", "Target"],
    }
    address = reverse("review_list", args=[tree.pk])
    rows = {query: reviewer.get(f"{address}?{query}").context["rows"] for query in expected}
    assert {query: [row[0].title for row in found] for query, found in rows.items()} == expected


@pytest.mark.parametrize(
    "name", ["review", "review_list", "tree_detail", "card_list", "card_new", "version_diff"]
)
def test_nonsense_in_an_address_is_never_a_server_error(tree, reviewer, name):
    for value in ("\0", "9" * 40, "²", "-1"):
        for key in "at round batch tier domain flag state run q merge trace old page".split():  # noqa: SIM905
            assert reviewer.get(reverse(name, args=[tree.pk]), {key: value}).status_code in (200, 400, 404)


def test_an_edit_that_is_refused_in_the_queue_keeps_its_text(tree, reviewer):
    proposal, typed = suggest(tree), vars(draft("My own words"))
    too_big = decide(reviewer, proposal, "edit", **typed | {"body": "x" * 2000})
    assert (too_big.status_code, "x" * 2000 in too_big.text) == (400, True)
    proposals.accept(proposal, BOB)
    late = decide(reviewer, proposal, "edit", **typed)
    assert late.status_code == 409
    for part in ("bob has already accepted", "My own words", reverse("card_edit", args=[proposal.card_id])):
        assert part in text(late)


def test_bulk_decisions_leave_what_arrived_after_the_page_was_drawn(tree, reviewer):
    first, second, third, _late = (suggest(tree, name) for name in "ABCD")
    address = reverse("review_list", args=[tree.pk])
    reviewer.post(address, {"decision": "refile", "id": [first.pk], "place": "HS|geometry"})
    reviewer.post(address, {"decision": "reject", "id": [second.pk], "reason": "Vague"})
    reviewer.post(address, {"decision": "accept", "up_to": third.pk})
    assert [(each.title, each.domain) for each in trees.working_tree(tree).cards] == [
        ("A", "geometry"),
        ("C", "algebra"),
    ]
    assert "Rejected by reviewer: Vague" in text(reviewer.get(address, {"state": "rejected"}))
    assert "Accepted 2 at once" in text(reviewer.get(address))


def test_a_waiting_round_explains_undecided_proposals_and_can_be_continued(tree, reviewer):
    job = run().job
    job.state = "waiting"
    job.save()
    waiting = Round.objects.create(tree=tree, number=1, job=job, index=0, phase="review_refine")
    suggest(tree, batch=batch(tree))
    assert "1 undecided proposal stays pending" in text(reviewer.get(reverse("review", args=[tree.pk])))
    address = reverse("round_continue", args=[waiting.pk])
    assert reviewer.post(address, {"phase": "review_add"}).status_code == 409
    assert reviewer.post(address, {"phase": "review_refine"}).status_code == 302
    job.refresh_from_db()
    assert job.state == "running"


def test_a_card_is_written_from_a_trace_once(tree, reviewer):
    source = trace(problem(split="test"))
    address = reverse("card_new", args=[tree.pk], query={"trace": source.pk})
    assert "is marked as having seen held-out problems" in text(reviewer.get(address))
    for _ in range(2):
        reviewer.post(address, vars(draft()) | {"token": "abc"})
    assert list(tree.proposals.get().traces.all()) == [source]


def test_a_cards_page_shows_its_history_and_changes_the_card(tree, reviewer):
    target, other = card(tree, "First title", trace_ids=[trace().pk]), card(tree, "Other")
    first, reading = target.latest, run()
    reading.card_reads = {"c1": 17}
    reading.save()
    tree.runs.create(run=reading)
    versions.freeze(tree, ADA)
    reviewer.post(
        reverse("card_merge", args=[target.pk], query={"with": other.pk}), vars(draft("Second title"))
    )
    reviewer.post(reverse("card_comment", args=[target.pk]), {"text": "Is it true?"})
    page = text(reviewer.get(reverse("card_detail", args=[target.pk])))
    for part in (
        "<del>First</del><ins>Second</ins>",
        "<strong>17</strong>",
        "@1 · revision 1",
        "Is it true?",
    ):
        assert part in page
    reviewer.post(reverse("card_change", args=[target.pk]), {"action": "revert", "revision": first.pk})
    reviewer.post(reverse("card_change", args=[other.pk]), {"action": "restore"})
    assert titles(tree) == ["First title", "Other"]
    found = reviewer.get(reverse("card_list", args=[tree.pk]), {"q": "TITLE first"}).context["page"]
    assert [each.card for each in found] == [target]


def test_the_map_and_a_block_show_what_the_solver_reads(tree, reviewer):
    card(tree, "Own"), card(tree, "Shared", tier="universal", domain="any"), card(tree, "Harder", tier="HS")
    solved = trace(answers=("1", "1")).run
    (
        trace(answers=("1", "2", "42", "42", "3"), in_run=solved),
        trace(answers=tuple("0123456777"), in_run=solved),
    )
    solved.tally, solved.solved = Tally.counted(solved).as_json(), 3
    solved.save()
    tree.runs.create(run=solved)
    response = reviewer.get(reverse("tree_detail", args=[tree.pk]))
    assert response.context["easy"].wrong == 1
    assert "2 in, 1 out · <strong>100% right" in text(response)
    block = reverse("block_detail", args=[tree.pk])
    prompt = reviewer.get(block, {"tier": "MS", "domain": "algebra"}).context["prompt"]
    assert [title in prompt for title in ("### Own", "### Shared", "### Harder")] == [True, True, False]
    assert "###" not in reviewer.get(block, {"tier": "ES"}).context["prompt"]


def test_freezing_takes_what_was_previewed_once(tree, reviewer):
    card(tree), suggest(tree, "Waiting")
    address = reverse("version_new", args=[tree.pk])
    preview = reviewer.get(address)
    assert "1 of its 1" in text(preview) and "is still pending" in text(preview)
    card(tree, "Sneaked in")
    refused = reviewer.post(address, {"note": "My note", "previewed": preview.context["content"].hash})
    assert "changed since the preview" in text(refused) and "My note" in text(refused)
    for _ in range(2):
        reviewer.post(address, {"note": "My note", "previewed": refused.context["content"].hash})
    version = tree.versions.get()
    reviewer.post(reverse("version_label", args=[version.pk]), {"name": "prod"})
    reviewer.post(reverse("version_fork", args=[version.pk]), {"name": "copy"})
    assert versions.resolve("copy@1").snapshot_id == versions.resolve("aime@prod").snapshot_id


def test_a_tree_is_created_and_configured(reviewer):
    fields = {"name": "mine", "domains": "logic\r\n\r\nLogic", "budget": "500"}
    assert "already a domain" in text(reviewer.post(reverse("tree_new"), fields))
    reviewer.post(reverse("tree_new"), fields | {"domains": "logic\r\nrest"})
    tree = trees.find("mine")
    reviewer.post(reverse("domain_new", args=[tree.pk]), {"name": "sets"})
    reviewer.post(reverse("tree_settings", args=[tree.pk]), {"name": "mine", "instructions": "Be brief."})
    content = trees.working_tree(tree)
    assert content.domains == ("logic", "sets", "rest")
    assert (content.policy.budget, content.prompts.instructions) == (None, "Be brief.")


def test_query_counts_do_not_grow_with_rows(db, reviewer):
    tree = trees.create("growing", ADA, budget=None)

    def grow(names):
        for name in names:
            target = card(tree, name, trace_ids=[trace().pk])
            proposals.apply(tree, "edit", BOB, card=tree.cards.get(number=1), draft=draft(name + " again"))
            history.comment(tree.cards.get(number=1), ADA, name)
            suggest(tree, name, trace_ids=[trace().pk])
            proposals.propose(tree, "deprecate", CURATOR, card=target)
            versions.set_label(versions.freeze(tree, ADA), name, ADA)

    def counts():
        of_tree = (
            "tree_detail block_detail tree_activity tree_settings review review_list card_list version_list"
        )
        addresses = [reverse(name, args=[tree.pk]) for name in of_tree.split()] + [
            reverse("card_detail", args=[tree.cards.get(number=1).pk]),
            reverse("version_detail", args=[tree.versions.last().pk]),
            reverse("version_diff", args=[tree.pk], query={"old": 1}),
            reverse("tree_list"),
        ]
        found = []
        for address in addresses:
            with CaptureQueriesContext(connection) as queries:
                assert reviewer.get(address).status_code == 200
            found.append(len(queries))
        return found

    grow("ABCD")
    few = counts()
    grow("EFGHIJKL")
    assert all(many <= few + 1 for few, many in zip(few, counts(), strict=True))


def test_a_word_diff_keeps_formulas_whole_and_text_inert():
    assert word_diff("If $a < b$ use <b>this</b>", "If $a > b$ use <b>this</b>") == (
        'If <del><span class="math">a &lt; b</span></del><ins><span class="math">a &gt; b</span></ins>'
        " use &lt;b&gt;this&lt;/b&gt;"
    )


def test_evidence_finds_the_right_attempt_in_a_wrong_trace(db):
    evidence = evidence_of(trace(answers=("1", "", "3", "3", "42.0")))
    assert evidence.right.attempt.answer == "42.0"
    assert [shown.attempt.answer for shown in evidence.wrong] == ["3", "3", "1", ""]
    assert [(vote.answer, vote.count) for vote in dict(evidence.tiers)["MS"]] == [("3", 2), ("42.0", 1)]


def test_an_attempt_is_shown_without_its_thinking(db):
    evidence = evidence_of(trace(answers=("1", ""), texts=["<think>Hmm.</think>It is 1.", "<think>Hmm"]))
    assert [shown.excerpt.opening for shown in evidence.wrong] == ["It is 1.", "<think>Hmm"]


def test_a_long_attempt_is_never_cut_inside_a_formula():
    long = "Then\n$$\n" + "x + 1\n" * 30 + "$$\n"
    cut = excerpt(long * 50)
    assert cut.opening.count("$$") % 2 == cut.ending.count("$$") % 2 == 0
    assert len(cut.opening) + cut.left_out + len(cut.ending) == len(long) * 50
