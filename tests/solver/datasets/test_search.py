from solver.datasets.browsing import problems_of
from solver.datasets.search import INDEXED_FROM
from solver.datasets.store import NewProblem, add_problems
from solver.models.problems import SearchSlot


def test_the_index_finds_exactly_what_a_scan_finds(sums):
    sums(3, start=90_000)
    dataset = sums(INDEXED_FROM + 100)
    add_problems("sums", [NewProblem("A LOAD of 100% 正整数 at 1717", "1")], actor="ada")
    assert SearchSlot.objects.exists()
    rows = list(dataset.problems.order_by("pk").values_list("pk", "text", "source_id"))
    for search in ["1717", "load 209", "sum-2099", "9000", "100%", "整数", "_", "zebra", "what"]:
        words = search.split()
        expected = [pk for pk, *texts in rows if all(word in " ".join(texts).lower() for word in words)]
        assert list(problems_of(dataset, search=search).values_list("pk", flat=True)) == expected
    assert problems_of(dataset, search='"is 17 +"').get().answer == "18"


def test_filters_combine(sums):
    found = problems_of(sums(20), level="4–5", subject="Geometry", split="train")
    assert [problem.source_id for problem in found] == ["sum-4", "sum-8"]
