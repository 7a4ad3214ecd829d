"""Short ways to set a dataset's grader and read its marks."""

from solver import endpoints
from solver.models import Endpoint, Trace


def grade_by(api, dataset, status=None, **grading):
    return api.patch(f"datasets/{dataset.pk}/grading/", status, **grading)


def add_judge(model, **settings):
    return endpoints.save(Endpoint(name="judge", base_url=model.url, model="simulated", **settings))


def marks():
    return list(Trace.objects.order_by("pk").values_list("correct", flat=True))


def verdict(word, reason="Compared."):
    return f"<reason>{reason}</reason>\n<verdict>{word}</verdict>"


def answering(answer, judged=None):
    """A script for the model. With no `judged`, the simulated model judges."""
    return lambda prompt, body: judged if prompt.startswith("You judge") else f"\\boxed{{{answer}}}"
