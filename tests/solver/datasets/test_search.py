from solver.datasets.browsing import problems_of
from solver.datasets.store import NewProblem, add_problems
from solver.text_search import containing


def test_search_finds_the_problems_that_contain_every_word(sums):
    sums(3, start=90_000)
    dataset = sums(2_100)
    add_problems("sums", [NewProblem("A LOAD of 100% 正整数 at 1717", "1")], actor="ada")
    rows = list(dataset.problems.order_by("pk").values_list("pk", "text", "source_id"))
    for search in ["1717", "load 209", "sum-2099", "9000", "100%", "整数", "_", "zebra", "what"]:
        words = search.split()
        expected = [pk for pk, *texts in rows if all(word in " ".join(texts).lower() for word in words)]
        assert list(problems_of(dataset, search=search).values_list("pk", flat=True)) == expected
    assert problems_of(dataset, search='"is 17 +"').get().answer == "18"


def test_search_ignores_case_beyond_ascii(db):
    dataset = add_problems("mixed", [NewProblem("Найдите Größe", "1", source_id="É-1")], actor="ada").dataset
    for search in ["НАЙДИТЕ", "GRÖSSE", "é-1"]:
        assert problems_of(dataset, search=search).count() == 1


def test_filters_combine(sums):
    found = problems_of(sums(20), level="4–5", subject="Geometry", split="train")
    assert [problem.source_id for problem in found] == ["sum-4", "sum-8"]


def test_other_searches_ignore_case_in_every_script(db):
    problems = add_problems("mixed", [NewProblem("Найдите (ΟΔΟΣ) É", "1")], actor="ada").dataset.problems
    for words, found in [("нАЙД", True), ("(οδος) é", True), ("н.йд", False)]:
        assert problems.filter(containing("text", words)).exists() == found
