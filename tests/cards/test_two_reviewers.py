"""Two people change one tree in any order, often from a page that they read some steps ago."""

from dataclasses import dataclass, replace
from itertools import count

from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from cards import domains, proposals, trees, versions
from cards.checks import flagging
from cards.models import Decision, Revision
from cards.proposals import Draft
from cards.proposals.decisions import result_of
from solver.errors import InvalidInput
from tests.cards.build import ADA, BOB, CURATOR, card, draft, suggest

PEOPLE, PICK = st.sampled_from([ADA, BOB]), st.integers(0, 5)
STEP = {"actor": PEOPLE, "stale": st.booleans(), "pick": PICK}


@dataclass
class Page:
    pending: list
    cards: list
    domains: list
    last: Decision | None


def one(things, pick):
    if not things:
        raise InvalidInput("The page offers nothing to choose.")
    return things[pick % len(things)]


def seen_by(proposal):
    return {"seen": proposal.card and proposal.card.current, "placement": proposal.placement}


class TwoReviewers(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.tree = trees.create("tree", ADA, domains=["algebra", "geometry", "other"], budget=400)
        self.serial, self.typed, self.decisions, self.frozen = count(), set(), {}, []
        first, second = card(self.tree, "First"), card(self.tree, "Second", domain="geometry")
        for title in "AABC":
            suggest(self.tree, title)
        proposals.propose(self.tree, "edit", CURATOR, card=first, draft=draft("Reworded"))
        proposals.propose(self.tree, "deprecate", CURATOR, card=second)
        self.pages = {actor: self.read(actor) for actor in (ADA, BOB)}
        self.state = self.read_state()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def read(self, actor):
        pending = self.tree.proposals.filter(state="pending").order_by("pk")
        active = Revision.objects.filter(current_of__tree=self.tree, active=True).order_by("card")
        return Page(
            list(pending.select_related("domain", "base__domain", "card__current__domain")),
            list(active.select_related("domain", "card__tree")),
            domains.current(self.tree),
            proposals.last_decision(self.tree, actor),
        )

    def read_state(self):
        """What the solver reads and what the queue shows, by card and by proposal."""
        content, queued = trees.working_tree(self.tree), self.tree.proposals.filter(direct=False)
        rows = queued.values_list("pk", "state", "tier", "domain__name", "rejection")
        duplicates = queued.filter(flagging.failing(self.tree, "duplicate"), state="pending")
        return {
            **{("card", each.number): Draft.of(each) for each in content.cards},
            **{("proposal", pk): rest for pk, *rest in rows},
            "domains": content.domains,
            "duplicates": set(duplicates.values_list("pk", flat=True)),
        }

    def step(self, actor, stale, action, text=None):
        """Runs `action(page)`. A refusal must change nothing. Returns whether it was carried out."""
        if not stale:
            self.pages[actor] = self.read(actor)
        before = self.state
        try:
            action(self.pages[actor])
        except InvalidInput:
            assert self.read_state() == before
            return False
        self.state = self.read_state()
        self.typed |= {text} - {None}
        if (last := proposals.last_decision(self.tree, actor)) and last.pk not in self.decisions:
            self.decisions[last.pk] = (before, self.state)
        return True

    def text(self):
        return f"Text {next(self.serial)}."

    @rule(**STEP, how=st.sampled_from(["as it is", "rewritten", "in place", "without twins"]))
    def accept(self, actor, stale, pick, how):
        text = self.text() if how == "rewritten" else None

        def action(page):
            shown = one(page.pending, pick)
            seen, was_pending = seen_by(shown), self.state["proposal", shown.pk][0] == "pending"
            wanted = result_of(shown, seen["seen"])
            wanted = replace(wanted, body=text or wanted.body)
            revision = proposals.accept(
                self.tree.proposals.get(pk=shown.pk), actor, **seen, draft=wanted if text else None,
                in_place_of=one(page.cards, pick).card if how == "in place" else None,
                reject_same=how == "without twins",
            )  # fmt: skip
            if was_pending:
                assert (revision.text, revision.tier) == (wanted.text, wanted.tier)

        self.step(actor, stale, action, text)

    @rule(**STEP, verb=st.sampled_from(["accept", "reject", "move"]), size=st.integers(1, 4))
    def decide_many(self, actor, stale, pick, verb, size):
        def action(page):
            placements = {each.pk: each.placement for each in page.pending[pick % 2 :][:size]}
            arguments = (self.tree, list(placements), actor)
            if verb == "accept":
                proposals.accept_many(*arguments, placements)
            elif verb == "move":
                place = {"tier": one(["MS", "HS"], size), "domain": one(page.domains, pick).name}
                proposals.refile_many(*arguments, placements, **place)
            elif proposals.reject_many(*arguments, text := self.text()).done:
                self.typed.add(text)

        self.step(actor, stale, action)

    @rule(**STEP, merge=st.booleans())
    def edit(self, actor, stale, pick, merge):
        def action(page):
            base = one(page.cards, pick)
            wanted = replace(Draft.of(base), body=text)
            if merge:
                proposals.merge(base, one(page.cards, pick + 1), wanted, actor)
            else:
                proposals.apply(self.tree, "edit", actor, card=base.card, base=base, draft=wanted)

        self.step(actor, stale, action, text := self.text())

    @rule(**STEP, verb=st.sampled_from(["rename", "merge", "move"]))
    def change_a_domain(self, actor, stale, pick, verb):
        def action(page):
            other = {
                "rename": one(["algebra", "sets", "logic"], pick // 2),
                "merge": one(page.domains, pick + 1),
            }
            getattr(domains, verb)(one(page.domains, pick), other.get(verb, 1), actor)

        cards = {key: each.text for key, each in self.state.items() if key[0] == "card"}
        self.step(actor, stale, action)
        assert cards == {key: each.text for key, each in self.state.items() if key[0] == "card"}

    @rule(actor=PEOPLE, pick=PICK)
    def freeze_or_restore(self, actor, pick):
        if pick < 2 or not self.frozen:
            self.frozen.append(versions.freeze(self.tree, actor))
            return
        version = one(self.frozen, pick)
        assert self.step(actor, True, lambda _: versions.restore(version, actor))
        assert trees.working_tree(self.tree).hash == version.snapshot_id

    @rule(actor=PEOPLE, stale=st.booleans(), again=st.integers(1, 3))
    def undo(self, actor, stale, again):
        for _ in range(again):
            now = self.state
            done = self.step(
                actor, stale, lambda page: proposals.undo_decision(one(page.last and [page.last], 0), actor)
            )
            if not (done and (last := self.pages[actor].last)):
                return
            before, after = self.decisions[last.pk]
            if now == after:
                assert self.state == before
            # It touches only what that decision changed, and no card that has been changed since.
            for key in {*now, *self.state} - {"duplicates"}:
                if now.get(key) != self.state.get(key) and now["domains"] == after["domains"]:
                    assert before.get(key) != after.get(key) == now.get(key)

    @rule(actor=PEOPLE, pick=PICK)
    def undo_one_of_anybodys(self, actor, pick):
        def action(_):
            decided = self.tree.proposals.filter(direct=False, decision__isnull=False).order_by("pk")
            chosen = one(list(decided), pick)
            proposals.undo_decision(chosen.decision, actor, only=chosen)

        now = self.state
        self.step(actor, True, action)
        assert sum(now[key] != self.state[key] for key in now if key[0] == "proposal") <= 1

    @invariant()
    def no_text_is_lost(self):
        bodies = Revision.objects.values_list("body", flat=True)
        reasons = [text.rpartition(": ")[2] for text in self.tree.events.values_list("text", flat=True)]
        assert self.typed <= {*bodies, *reasons}

    @invariant()
    def everything_is_in_a_domain_that_exists(self):
        assert not self.tree.proposals.filter(state="pending", domain__retired=True).exists()
        assert not self.tree.cards.filter(current__active=True, current__domain__retired=True).exists()


def test_two_reviewers_lose_nothing_and_undo_exactly(db):
    run_state_machine_as_test(TwoReviewers, settings=settings(max_examples=10, stateful_step_count=25))
