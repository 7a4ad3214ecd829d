import pytest

from cards import domains, proposals, trees, versions
from cards.checks.budget import OverBudget
from cards.exchange.exports import export_file
from cards.exposure import Exposure, exposure
from cards.learned_on import Prepared
from cards.models import Tree, TreeRun, Version
from cards.versions import Restored
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models import Problem
from tests.cards.build import ADA, BOB, IMPORT, batch, card, draft, problem, suggest, trace


def domain(tree, name):
    return tree.domains.get(name=name, retired=False)


@pytest.mark.parametrize(("name", "error"), [("a@b", InvalidInput), (" ", InvalidInput), ("aime", Conflict)])
def test_bad_tree_names(tree, name, error):
    with pytest.raises(error):
        trees.create(name, ADA)


def test_a_version_is_unchanged_by_later_edits_and_can_be_restored(tree):
    edited, gone = card(tree, "Edited"), card(tree, "Gone", domain="geometry")
    version = versions.freeze(tree, ADA, "First")
    proposals.apply(tree, "edit", ADA, card=edited, draft=draft("Reworded"))
    proposals.apply(tree, "deprecate", ADA, card=gone)
    domains.rename(domain(tree, "algebra"), "equations", ADA)
    domains.merge(domain(tree, "geometry"), domain(tree, "other"), ADA)
    domains.add(tree, "logic", ADA)
    card(tree, "New", domain="logic")
    waiting = suggest(tree, "Waiting", domain="logic")
    trees.configure(tree, ADA, name="aime", description="", budget=None, trust_labels=True, instructions="Go")

    change = versions.diff(versions.content_of(version), trees.working_tree(tree))
    assert [[each.title for each in part] for part in (change.added, change.removed, *change.changed)] == [
        ["New"],
        ["Gone"],
        ["Edited", "Reworded"],
    ]
    assert [name for name, *_ in change.settings] == [
        "domains",
        "budget",
        "trust labels",
        "instructions prompt",
    ]
    assert [versions.restore(version, BOB) for _ in range(2)] == [Restored(3, 1), Restored(0, 0)]
    assert trees.working_tree(tree).hash == version.snapshot_id
    assert proposals.accept(waiting, ADA).domain.name == "other"


def test_labels_move_and_resolve(tree):
    with pytest.raises(NotFound, match="no version yet"):
        versions.resolve("aime@1")
    first, second = versions.freeze(tree, ADA), versions.freeze(tree, ADA)
    versions.set_label(second, "prod", ADA)
    versions.set_label(first, "prod", ADA)
    assert [versions.resolve(f"aime@{mark}") for mark in ("prod", "2", "latest")] == [first, second, second]
    with pytest.raises(NotFound, match="It has 1 to 2, prod"):
        versions.resolve("aime@" + "9" * 30)
    with pytest.raises(InvalidInput, match="starts with a letter"):
        versions.set_label(first, "3", ADA)


def test_an_earlier_snapshot_freezes_with_the_revisions_it_had(tree):
    target = card(tree)
    earlier, first = trees.working_tree(tree), target.latest
    test_trace = trace(problem(split="test"))
    proposals.apply(tree, "edit", ADA, card=target, draft=draft("Later"), trace_ids=[test_trace.pk])
    version = versions.freeze(tree, ADA, content=earlier)
    assert (version.snapshot_id, list(version.revisions.all())) == (earlier.hash, [first])
    assert (version.held_out, versions.freeze(tree, ADA).held_out) == (False, True)


@pytest.fixture
def learned(tree):
    """A tree with a taught card, an import of known origin and one of unknown origin."""
    failure, source, _unseen = trace(), problem(), problem()
    TreeRun.objects.create(run=failure.run, tree=tree, training=True)
    suggest(tree, "Taught", batch=(add := batch(tree)), trace_ids=[failure.pk])
    proposals.autopilot(add)
    for title, problems in (("Known", [source]), ("Unknown", [])):
        imported = batch(tree, "import", None)
        Prepared.of([each.pk for each in problems]).save(imported)
        proposals.accept(proposals.propose(tree, "add", IMPORT, draft=draft(title), batch=imported), BOB)
    problem(family=failure.problem.family)
    return versions.freeze(tree, ADA)


def test_provenance_says_who_and_from_what(learned):
    taught, known, unknown = learned.provenance["cards"]
    assert learned.provenance["rounds"] == [{"number": 1, "teacher": "big-model", "curator": ""}]
    assert learned.provenance["solver_models"] == ["small-model"]
    assert (taught["author"], taught["approved_by_person"]) == ("big-model", False)
    assert taught["sources"][0]["dataset"] == "set"
    assert (known["approved_by"], known["imports"], known["unknown_origin"]) == ("bob", [0], False)
    assert (unknown["unknown_origin"], learned.approved_count) == (True, 2)


def test_exposure_counts_duplicates_and_follows_forks(learned):
    content, fork = versions.content_of(learned), versions.fork(learned, "copy", BOB)
    TreeRun.objects.create(run=trace().run, tree=learned.tree, training=True)
    everything = Problem.objects.all()
    assert exposure(learned.tree, content, everything) == Exposure(3, 3, [3])
    assert exposure(learned.tree, content, everything, before=learned.created) == Exposure(2, 3, [3])
    assert exposure(fork.tree, content, everything) == Exposure(2, 3, [3])


def test_a_copy_has_the_same_hash_and_credits(learned):
    content = versions.content_of(learned)
    imported = trees.create_from("there", content, BOB, note="", provenance=learned.provenance)
    for copy in (imported, versions.fork(learned, "copy", BOB)):
        assert trees.working_tree(copy.tree).hash == copy.snapshot_id == learned.snapshot_id
        assert versions.freeze(copy.tree, BOB).provenance["cards"] == learned.provenance["cards"]
        assert card(copy.tree, "Next").number == 4


def test_moving_cards_in_bulk_does_not_approve_them(learned):
    tree = learned.tree
    domains.merge(domain(tree, "algebra"), domain(tree, "other"), ADA)
    assert versions.freeze(tree, ADA).approved_count == 2
    versions.restore(learned, ADA)
    assert versions.freeze(tree, ADA).approved_count == 2


def test_a_round_may_propose_under_a_domains_old_name(tree):
    domains.rename(domain(tree, "algebra"), "equations", ADA)
    assert suggest(tree, domain="algebra").domain.name == "equations"


def test_a_merged_card_keeps_the_sources_of_both(tree):
    one, other = card(tree, "One"), card(tree, "Other", trace_ids=[trace(problem(split="test")).pk])
    proposals.merge(one.latest, other.latest, draft("Both"), ADA)
    assert versions.freeze(tree, ADA).held_out


def test_merging_domains_loses_no_card_and_no_proposal(tree):
    moved, deprecated = card(tree, "Moved", size=600), card(tree, "Deprecated")
    proposals.apply(tree, "deprecate", ADA, card=deprecated)
    edit = proposals.propose(tree, "edit", BOB, card=moved, draft=draft("Reworded"))
    card(tree, "Full", size=600, domain="geometry")
    with pytest.raises(OverBudget):
        domains.merge(domain(tree, "algebra"), domain(tree, "geometry"), ADA)
    assert domains.merge(domain(tree, "algebra"), domain(tree, "other"), ADA) == 1
    proposals.accept(edit, ADA)
    proposals.apply(tree, "restore", ADA, card=deprecated)
    assert [each.domain for each in trees.working_tree(tree).cards] == ["other", "other", "geometry"]
    assert suggest(tree, "Late", domain="algebra").domain.name == "other"


def test_a_forks_later_versions_remember_the_rounds_and_models_behind_its_cards(tree):
    source = trace()
    TreeRun.objects.create(tree=tree, run=source.run, training=True)
    proposals.accept(suggest(tree, batch=batch(tree), trace_ids=[source.pk]), ADA)
    first = versions.freeze(tree, ADA)
    fork = versions.fork(first, "fork", ADA).tree
    proposals.accept(suggest(fork, "Own", batch=batch(fork)), ADA)
    later = versions.freeze(fork, ADA).provenance
    rounds = [(each.get("tree"), each["number"], each["teacher"]) for each in later["rounds"]]
    assert rounds == [("aime@1", 1, "big-model"), (None, 1, "big-model")]
    assert later["solver_models"] == first.provenance["solver_models"] == ["small-model"]


def test_renaming_a_tree_leaves_its_frozen_exports_as_they_were(tree):
    card(tree)
    version = versions.freeze(tree, ADA)
    fork = versions.fork(version, "fork", ADA)

    def exported():
        stored = Version.objects.filter(pk__in=[version.pk, fork.pk]).order_by("pk")
        return [b"".join(export_file(each, kind).chunks) for each in stored for kind in ("json", "md", "csv")]

    before = exported()
    Tree.objects.filter(pk=tree.pk).update(name="renamed")
    assert exported() == before
