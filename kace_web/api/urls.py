from django.urls import path, re_path

from kace_web.api import (
    cards,
    comparisons,
    dataset_imports,
    datasets,
    endpoints,
    errors,
    imports,
    jobs,
    launches,
    problems,
    proposals,
    rounds,
    runs,
    schema,
    traces,
    trees,
    trials,
    users,
    versions,
)
from kace_web.api.routing import urlpatterns_of

# In the order of the way through the product, which the docs page keeps.
SUBJECTS = (
    *(endpoints, dataset_imports, datasets, problems, trees, cards, imports, launches, jobs, rounds),
    *(proposals, versions, runs, traces, comparisons, trials, users),
)

urlpatterns = [
    path("", schema.index),
    path("schema/", schema.openapi, name="api_schema"),
    path("docs/", schema.docs, name="api_docs"),
    *urlpatterns_of(subject.routes for subject in SUBJECTS),
    re_path("", errors.unknown_address),
]
