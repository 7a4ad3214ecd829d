import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from solver.datasets.imports import uploads
from solver.errors import NotFound
from solver.models import Dataset, Problem

TABS = ["detail", "duplicates", "suspects", "additions", "split"]


def test_upload_change_a_column_and_import(page_for, saved):
    train = saved("question,answer,checked\nWhat is $2+2$?,5,4\nAnd $3+3$?,7,\n", "sums-train.csv")
    test = saved("question,answer,checked\nWhat is $4+4$?,9,8\n", "sums-test.csv")
    page = page_for("reviewer")
    page.visit(reverse("dataset_import"))
    page.get_by_label("One or more files").set_input_files([train, test])
    page.get_by_role("button", name="Upload and preview").click()
    page.get_by_label("Answer", exact=True).select_option("checked")
    page.get_by_text("Row 3: the answer is empty").wait_for()
    token = page.url.partition("?")[0].split("/")[-2]
    assert not Problem.objects.exists()

    page.get_by_label("Dataset", exact=True).fill("Sums")
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_role("cell", name="The answer is empty").wait_for()
    stored = Dataset.objects.get(name="Sums").problems.order_by("pk").values_list("answer", "split")
    assert list(stored) == [("4", "train"), ("8", "test")]
    with pytest.raises(NotFound):
        uploads.staged(token)
    page.visit(reverse("dataset_preview", args=[token]))
    page.get_by_text("That upload is already imported into Sums.").wait_for()


def test_an_index_is_asked_about_and_other_answers_are_offered(client_for):
    client = client_for("reviewer")

    def preview():
        file = SimpleUploadedFile("a.csv", b"question,w,x,y,answer\nWhich is <b>?,one,two,three,1\n")
        address = client.post(reverse("dataset_import"), {"source": "files", "files": file}).url
        return lambda **fields: client.post(
            address, {"name": "a", "options": list("wxy"), **fields}, follow=True
        )

    post = preview()
    assert "does not settle which" in post().text
    assert "Which is &lt;b&gt;?\n\nA. one\nB. two\nC. three</pre>" in post(answer_form="index-from-0").text
    post(answer_form="index-from-0", action="import")
    post = preview()
    offer = post(answer_form="index-from-1", action="import")
    assert "1 answer differs from a" in offer.text and Problem.objects.get().answer == "B"
    post(answer_form="index-from-1", action="update")
    assert Problem.objects.get().answer == "A"
    dataset = Dataset.objects.get()
    client.post(reverse("dataset_undo", args=[dataset.pk, dataset.additions.latest("number").pk]))
    assert Problem.objects.get().answer == "B"


def test_the_playground_offers_to_replace_an_answer(client_for):
    client, form = client_for("reviewer"), {"problem": "One?", "dataset": "kept", "split": "train"}
    client.post(reverse("playground_keep"), {**form, "answer": "1"})
    assert "Replace it with 2" in client.post(reverse("playground_keep"), {**form, "answer": "2"}).text
    client.post(reverse("playground_keep"), {**form, "answer": "2", "update": "1"})
    assert Problem.objects.get().answer == "2"


def test_a_suspected_label_is_corrected_and_regraded(client_for, sums, solved):
    dataset, client = sums(3), client_for("reviewer")
    doubted, scattered, right = dataset.problems.order_by("pk")
    trace = solved(doubted, "77", 2, 2)
    solved(scattered, "88", 5, 10)
    solved(right, right.answer, 2, 2)
    listing = reverse("dataset_suspects", args=[dataset.pk])
    assert [(each.problem, each.answer) for each in client.get(listing).context["suspects"]] == [
        (doubted, "77")
    ]

    page = reverse("problem_detail", args=[doubted.pk])
    client.post(page, {"answer": "77", "seen": "1"})
    trace.refresh_from_db()
    assert trace.correct
    assert not client.get(listing).context["suspects"]

    late = client.post(page, {"answer": "78", "seen": "1"}).text
    assert "just changed the answer to “77”" in late
    assert 'value="78"' in late
    assert list(doubted.changes.values_list("old_answer", "new_answer", "actor")) == [("1", "77", "reviewer")]


def test_an_excluded_problem_leaves_the_export_until_it_is_included(client_for, sums):
    dataset, client = sums(2), client_for("reviewer")
    for excluded, lines in (("yes", 1), ("no", 2)):
        client.post(reverse("problem_exclude", args=[dataset.problems.first().pk]), {"excluded": excluded})
        assert len(list(client.get(reverse("dataset_export", args=[dataset.pk])))) == lines


def test_a_problem_is_added_by_hand_once_and_stays_text(client_for):
    client = client_for("reviewer")
    form = {"dataset": "<i>mine", "text": "Is <script>a</script> text?", "answer": "<b>", "split": "test"}
    page = client.post(reverse("problem_new"), form, follow=True).text
    assert "&lt;script&gt;a" in page
    assert "<i>mine" not in page
    again = client.post(reverse("problem_new"), form).text
    assert "already has this problem" in again
    assert "&lt;script&gt;a" in again


def test_only_an_unused_dataset_can_be_deleted(client_for, sums, solved):
    used, unused, client = sums(2, "used"), sums(2, "unused"), client_for("reviewer")
    solved(used.problems.first(), "1", 2, 2)
    assert "cannot be deleted" in client.post(reverse("dataset_delete", args=[used.pk])).text
    client.post(reverse("dataset_delete", args=[unused.pk]))
    assert list(Dataset.objects.all()) == [used]
    assert Problem.objects.count() == 2


def test_the_split_page(client_for, sums):
    dataset, client = sums(10), client_for("reviewer")
    page = reverse("dataset_split", args=[dataset.pk])
    assert "A size is a count" in client.post(page, {"test": "some", "seed": 0}).text
    assert (
        "8 train" in client.post(page, {"column": "Year", "test": "2023-2024", "seed": 0}, follow=True).text
    )


def test_viewers_change_nothing(client_for, sums):
    dataset, client = sums(1), client_for("viewer")
    pages = [reverse(name, args=[dataset.pk]) for name in ("dataset_split", "dataset_delete")]
    pages += [
        reverse(name, args=[dataset.problems.get().pk]) for name in ("problem_detail", "problem_exclude")
    ]
    pages += [
        reverse("dataset_undo", args=[dataset.pk, 1]),
        reverse("dataset_import"),
        reverse("problem_new"),
    ]
    assert {client.post(page).status_code for page in pages} == {403}


def test_query_counts_do_not_grow_with_rows(client_for, sums, solved):
    client = client_for("reviewer")

    def counts(size, start):
        sums(size, f"twins {size}", "test", start)
        dataset = sums(size, f"sums {size}", start=start)
        for problem in dataset.problems.all():
            solved(problem, "-1", 2, 2)
        pages = [reverse(f"dataset_{tab}", args=[dataset.pk]) for tab in TABS]
        for page in [*pages, reverse("dataset_list"), reverse("problem_detail", args=[problem.pk])]:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(page).status_code == 200
            yield len(queries)

    assert list(counts(2, 0)) == list(counts(30, 100))


def test_a_refused_upload_keeps_the_chosen_files(page_for):
    page = page_for("reviewer")
    page.visit("/datasets/import/")
    files = [{"name": f"{number}.csv", "mimeType": "text/csv", "buffer": b"a"} for number in range(101)]
    page.locator("#files").set_input_files(files)
    page.get_by_role("button", name="Upload and preview").click()
    page.locator("#toasts").get_by_text("files").wait_for()
    page.get_by_role("button", name="Upload and preview").wait_for()
    assert page.locator("#files").evaluate("input => input.files.length") == 101
