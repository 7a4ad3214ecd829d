"""An archived tree or dataset leaves lists and menus, and nothing else changes."""

from cards import versions
from tests.launching import ADA, new_tree, sums


def test_they_leave_lists_and_menus_until_they_are_brought_back(endpoint, client_for):
    client = client_for("reviewer")
    new_tree("current"), sums(2, "present", "train")
    tree, dataset = new_tree("dusty-tree"), sums(3, "dusty-set")
    version = versions.freeze(tree, ADA)
    pages = [
        "/",
        "/trees/",
        "/datasets/",
        "/rounds/new/",
        "/evaluations/new/",
        "/comparisons/new/",
        "/playground/",
    ]
    addresses = [f"/trees/{tree.pk}/archive/", f"/datasets/{dataset.pk}/archive/"]
    for address in addresses * 2:
        assert "Bring it back" in client.post(address, follow=True).text
    assert [page for page in pages if "dusty" in client.get(page).text] == []
    assert tree.events.filter(text="archived the tree").count() == 1

    asked_for = ["/trees/?archived=1", "/datasets/?archived=1", f"/rounds/new/?tree={tree.pk}"]
    asked_for += [f"/evaluations/new/?dataset={dataset.pk}", f"/evaluations/new/?version={version.pk}"]
    assert all("dusty" in client.get(page).text for page in asked_for)
    assert client.get(f"/api/trees/{tree.pk}/").json()["archived"]
    assert versions.resolve("dusty-tree@1") == version

    for address in addresses:
        client.post(address, {"undo": ""})
    assert all("dusty" in client.get(page).text for page in pages)
