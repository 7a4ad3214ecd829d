"""Archiving trees and datasets, and bringing them back."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from cards import trees
from cards.models import Tree
from kace_web.pages.cards.forms import actor_of
from solver.datasets import archiving
from solver.models import Dataset


@require_POST
def tree_archive(request: HttpRequest, pk: int) -> HttpResponse:
    trees.set_archived(get_object_or_404(Tree, pk=pk), "undo" not in request.POST, actor_of(request))
    return redirect("tree_detail", pk)


@require_POST
def dataset_archive(request: HttpRequest, pk: int) -> HttpResponse:
    archiving.set_archived(get_object_or_404(Dataset, pk=pk), "undo" not in request.POST)
    return redirect("dataset_detail", pk)


urlpatterns = [
    path("trees/<int:pk>/archive/", tree_archive, name="tree_archive"),
    path("datasets/<int:pk>/archive/", dataset_archive, name="dataset_archive"),
]
