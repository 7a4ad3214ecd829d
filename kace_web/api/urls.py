from django.urls import path, re_path

from kace_web.api import endpoints, storage, users
from kace_web.api.cards import cards, proposals
from kace_web.api.datasets import datasets, grading, importing, problems
from kace_web.api.framework import errors, schema
from kace_web.api.framework.routing import urlpatterns_of
from kace_web.api.jobs import comparisons, effects, jobs, launches, methods, rounds, runs, traces, trials
from kace_web.api.traffic import inbox, keys, requests
from kace_web.api.trees import imports, labels, trees, versions

# In the order in which a new user needs them. The docs page lists them in this order.
SUBJECTS = (
    *(endpoints, importing, datasets, grading, problems, trees, cards, imports, launches, jobs, rounds),
    *(methods, proposals, versions, runs, traces, comparisons, trials, effects),
    *(labels, keys, requests, inbox, users, storage),
)

urlpatterns = [
    path("", schema.index),
    path("schema/", schema.openapi, name="api_schema"),
    path("docs/", schema.docs, name="api_docs"),
    *urlpatterns_of(subject.routes for subject in SUBJECTS),
    re_path("", errors.unknown_address),
]
