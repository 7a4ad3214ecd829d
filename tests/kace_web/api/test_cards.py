import json

from tests.kace_web.api.caller import CARD

OTHER = CARD | {"title": "Parity", "body": "Colour the board, and count each colour.", "domain": "any"}


def test_a_change_to_a_stale_revision_is_a_conflict(api, caller_for, tree, card):
    other = api.post(f"{tree}cards/", **OTHER)["id"]
    assert caller_for("reviewer").patch(card, revision=1, body="Theirs.")["revision"] == 2
    assert "revision 2, by reviewer" in api.patch(card, 409, revision=1, body="Mine.")["detail"]
    api.post(f"{card}deprecate/", 409, revision=1)
    api.post(f"{card}revert/", 409, revision=1, to=1)
    api.post(f"{card}merge/", 409, revision=1, other=other, other_revision=1)
    assert "revision" in api.patch(card, 400, body="Mine.")["detail"]
    assert api.get(card)["body"] == "Theirs." and api.get(f"{tree}proposals/", state="pending")["count"] == 0


def test_a_stale_revision_is_a_conflict_even_where_the_change_would_repeat_it(api, caller_for, card):
    caller_for("reviewer").patch(card, revision=1, body="Theirs.")
    api.patch(card, 409, revision=1, body=CARD["body"])


def test_a_card_keeps_its_history(api, tree, card):
    api.patch(card, revision=1, tier="HS")
    api.patch(card, revision=2, title="Sum of roots", reason="Clearer.")
    assert not api.post(f"{card}deprecate/", revision=3)["active"]
    api.post(f"{card}restore/", revision=4)
    assert api.post(f"{card}revert/", revision=5, to=1).items() >= CARD.items()
    actions = [each["action"] for each in api.all(f"{card}revisions/")]
    assert actions == ["edit", "restore", "deprecate", "edit", "relocate", "add"]
    api.post(f"{card}comments/", text="True over any field.")
    assert [(each["actor"], each["text"]) for each in api.all(f"{card}comments/")] == [
        ("admin", "True over any field.")
    ]
    assert api.all(f"{tree}activity/")[0]["kind"] == "comment"


def test_cards_are_filtered_paged_and_merged(api, tree, card):
    other = api.post(f"{tree}cards/", **OTHER)

    def titles(**query):
        return [each["title"] for each in api.get(f"{tree}cards/", **query)["results"]]

    assert titles(domain="any") == titles(search="BOARD count") == titles(page=2, page_size=1) == ["Parity"]
    assert api.get(f"{tree}cards/", page_size=1)["next"].endswith(f"/api/{tree}cards/?page=2&page_size=1")
    block = api.get(f"{tree}block/", tier="MS", domain="algebra")
    assert (
        OTHER["body"] in block["prompt"] and block["characters"] == api.get(f"{tree}blocks/")[0]["characters"]
    )
    merged = api.post(f"{card}merge/", revision=1, other=other["id"], other_revision=1)
    assert merged["body"] == f"{CARD['body']}\n\n{OTHER['body']}" and titles(active=False) == ["Parity"]


def test_settings_and_domains(api, tree, card):
    api.patch(tree, instructions="Be brief.")
    changed = api.patch(tree, budget=None)
    assert (changed["budget"], changed["instructions"], changed["name"]) == (None, "Be brief.", "maths")
    added = api.post(f"{tree}domains/", name="polynomials")
    api.patch(f"domains/{added['id']}/", name="equations")
    assert api.post(f"domains/{changed['domains'][0]['id']}/merge/", into=added["id"]) == {"cards_changed": 1}
    assert api.get(card)["domain"] == "equations" == api.get(tree)["domains"][-2]["name"]


def test_proposals_are_checked_decided_and_undone(api, tree, card):
    twin, new = (api.post(f"{tree}proposals/", **text) for text in (CARD, OTHER))
    assert [flag["check"] for flag in twin["flags"]] == ["duplicate"]
    assert [api.all(f"{tree}proposals/", flag=flag) for flag in ("any", "none")] == [[twin], [new]]
    assert api.post(f"proposals/{twin['id']}/reject/", reason="Known.")["rejection"] == "Known."
    assert api.post(f"{tree}proposals/refile/", ids=[new["id"]], tier="HS", domain="other") == {"refiled": 1}
    decided = api.post(f"{tree}proposals/accept/", ids=[twin["id"], new["id"], 99999])
    assert decided["done"] == [new["id"]] and [each["id"] for each in decided["refused"]] == [
        twin["id"],
        99999,
    ]
    assert api.post(f"proposals/{new['id']}/undo/")["state"] == "pending" and api.get(tree)["card_count"] == 1
    assert api.post(f"{tree}proposals/reject/", ids=[new["id"]])["done"] == [new["id"]]


def test_a_stale_proposal_is_accepted_only_once_the_new_revision_was_seen(api, card):
    proposal = f"proposals/{api.post(card + 'proposals/', revision=1, title='Sum of roots')['id']}/"
    api.patch(card, revision=1, body="Newer.")
    assert [flag["check"] for flag in api.get(proposal)["flags"]] == ["stale"]
    api.post(f"{proposal}accept/", 409)
    api.post(f"{proposal}accept/", revision=2, tier="HS")
    assert api.get(card).items() >= {"title": "Sum of roots", "body": "Newer.", "tier": "HS"}.items()
    assert api.post(f"{card}proposals/", revision=3, action="deprecate")["action"] == "deprecate"


def test_versions_are_labelled_compared_forked_and_restored(api, tree, card):
    first = api.post(f"{tree}versions/")
    version, previewed = f"versions/{first['id']}/", api.get(f"{tree}diff/")["hash"]
    api.patch(card, revision=1, body="Newer.")
    api.post(f"{tree}versions/", 409, hash=previewed, note="Again")
    second = api.post(f"{tree}versions/")
    (change,) = api.get(f"{tree}diff/", old=1, new=2)["changed"]
    assert (change["old"]["body"], change["new"]["body"]) == (CARD["body"], "Newer.")
    for each in (first, second):
        api.put(f"{tree}labels/prod/", version=each["id"])
    assert [each["name"] for each in api.all(f"{tree}versions/", label="prod")] == ["maths@2"]
    assert api.get(f"{tree}versions/", card=api.get(card)["id"])["count"] == 2
    fork = api.post(f"{version}fork/", name="fork")
    assert fork["hash"] == first["hash"]
    api.put(f"{tree}labels/prod/", 400, version=fork["id"])
    api.delete(f"{tree}labels/prod/")
    assert api.all(f"{tree}labels/") == []
    assert api.post(f"{version}restore/") == {"cards_changed": 1, "proposals_moved": 0}
    assert (
        api.client.get(f"/api/{version}export/?format=csv", headers={"Accept": "text/csv"}).status_code == 200
    )
    assert b"Vieta" in api.get(f"{version}export/", format="md")


def test_cards_are_imported_as_pending_proposals(api, tree, model):
    file = ("cards.json", json.dumps([{"title": "Parity", "body": OTHER["body"]}]).encode())
    assert len(api.upload(f"{tree}import/", *file, dry_run=True)["cards"]) == 1
    assert api.get(tree)["pending_count"] == 0
    endpoint = api.post("endpoints/", name="model", base_url=model.url, model="simulated")["id"]
    imported = api.upload(f"{tree}import/", *file, tier="HS", endpoint=endpoint)
    assert [each["tier"] for each in api.all(f"{tree}proposals/", batch=imported["batch"])] == ["HS"]
    assert api.post(f"batches/{imported['batch']}/file/", endpoint=endpoint)["id"] == imported["job"]


def test_a_named_decision_is_undone_once_and_a_moved_proposal_is_not_accepted_unseen(api, tree):
    one, other = (api.post(f"{tree}proposals/", **CARD | {"title": title}) for title in "AB")
    ids = [one["id"], other["id"]]
    api.post(f"{tree}proposals/refile/", ids=ids, tier="HS", domain="geometry")
    api.post(f"proposals/{one['id']}/accept/", 409, placement=one["placement"])
    api.post(f"proposals/{other['id']}/reject/")
    rejected, moved = (f"decisions/{each['id']}/undo/" for each in api.all(f"{tree}decisions/"))
    undone = api.post(moved)
    assert (undone["undone"], [each["id"] for each in undone["kept"]]) == (ids[:1], ids[1:])
    api.post(rejected)
    api.post(rejected, 409)
    assert api.post(f"proposals/{one['id']}/accept/", placement=one["placement"])["accepted"]["tier"] == "MS"


def test_settings_are_changed_from_the_revision_that_was_read_and_reverted(api, tree):
    first = api.get(tree)
    api.patch(tree, budget=500, revision=first["revision"])
    api.patch(tree, 409, description="Stale", revision=first["revision"])
    assert api.post(f"{tree}revert/", to=1)["budget"] == first["budget"]
    assert [each["values"]["budget"] for each in api.all(f"{tree}revisions/")] == [12_000, 500, 12_000]
