import pytest

from solver.engine.answers import Verdict
from solver.engine.answers.kinds import AnswerKind
from solver.engine.answers.rules import rules_for

LABELS = (
    "Flu",
    "stomach flu",
    "chicken pox",
    "card_lost",
    "spam",
    "not spam",
    "unknown",
    "C",
    "C++",
    "1",
    "-1",
)
RULES = rules_for(AnswerKind(name="label", labels=LABELS), "")


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("flu.", "Flu"),
        (r"\boxed{\text{Stomach Flu}}", "stomach flu"),
        (r"\boxed{chicken\ pox}", "chicken pox"),
        (r"\boxed{\text{card\_lost}}", "card_lost"),
        (r"\boxed{unknown}", "unknown"),
        (r"\boxed{-1}", "-1"),
        ("**Answer:** Chickenpox", "chicken pox"),
        ("Answer: Card lost", "card_lost"),
        ("Answer: not spam", "not spam"),
        ("Answer: C++", "C++"),
        ("The answer is most likely the flu, because chicken pox itches.", "Flu"),
        ("It itches.\nDiagnosis: **chicken pox**", "chicken pox"),
        ("There is no rash. The likely cause is stomach flu.", "stomach flu"),
        ("This message is not spam.", "not spam"),
        ("Spam\n\nIt asks for money.", "spam"),
        ("stomach flu", "stomach flu"),
        ("The answer is: flu", "Flu"),
        ("The diagnosis that best fits the patient's symptoms is **flu**.", "Flu"),
        ("The diagnosis that best fits the patient's symptoms is **flu**.\n\nFever is typical.", "Flu"),
        ("Given the fever, the most likely diagnosis is flu. It starts suddenly.", "Flu"),
        ("The diagnosis is flu or chicken pox. Both cause fever.", None),
        ("The diagnosis that does not fit is flu. It has no rash.", None),
        ("The diagnosis is flu. However, chicken pox fits better. It itches.", None),
        ("The diagnosis is flu.\nNo, it is chicken pox.", None),
        ("Differential diagnosis: flu\nMore tests are needed.", None),
        ("Answer: flu or chicken pox", None),
        ("Answer: flu, chicken pox", None),
        ("Answer: flu (or possibly a cold)", None),
        ("Answer:\n- flu\n- chicken pox", None),
        (r"\boxed{flu} and \boxed{spam}", None),
        ("Answer: bird flu", None),
        ("Flu: no.\nChicken pox: no.", None),
        ("Final diagnosis: flu\n\nSee a doctor.", "Flu"),
        ("Answer: not flu", None),
        ("Answer: C#", None),
        ("Answer: 1.5", None),
        ("The answer is flu. No, the answer is measles.", None),
        ("I don't think it is flu.", None),
        ("It could be flu or it could be chicken pox.", None),
        ("Could it be flu?", None),
        ("<think>Answer: flu", None),
    ],
)
def test_one_label_of_the_list_is_found_as_it_is_listed(reply, label):
    answer = RULES.find(reply)
    assert (answer and answer.text) == label


def test_an_answer_that_another_kind_found_is_graded():
    verdicts = [RULES.grade(answer, "flu") for answer in (r"\text{FLU}", "stomach flu", "flu, spam")]
    assert verdicts == [Verdict.EQUAL, Verdict.DIFFERENT, Verdict.DIFFERENT]
    assert RULES.grade("measles", "measles") is Verdict.UNDECIDED
