"""What a dataset's judge would newly be paid for."""

from solver.models import Attempt, Dataset


def distinct_answers(dataset: Dataset) -> int:
    """The most calls that regrading can take, if each reply of the judge can be read."""
    answered = Attempt.objects.filter(trace__problem__dataset=dataset).exclude(answer="")
    return answered.order_by().values("trace__problem", "answer").distinct().count()
