"""API routes to list, split, export and delete datasets."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Row, find, text, texts, whole
from kace_web.api.trees.trees import NameFilter
from kace_web.rendering.downloads import download
from solver.datasets import browsing, splitting, undoing
from solver.datasets.exporting import MEDIA_TYPES, export_lines
from solver.models.problems import Addition, Dataset, Split

routes = Routes("Datasets")


class Sizes(s.Serializer):
    """The problems in use in each split, and those that are excluded."""

    train = s.IntegerField()
    validation = s.IntegerField()
    test = s.IntegerField()
    excluded = s.IntegerField()


class DatasetSerializer(Row):
    sizes = Sizes()

    class Meta:
        model = Dataset
        fields = ["id", "name", "source", "sizes", "created_by", "created", "archived"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        found = super().load(ids)
        contents = browsing.contents(found[0] if len(found) == 1 else None)
        for dataset in found:
            each = contents[dataset.pk]
            dataset.sizes = dict(each.sizes, excluded=each.excluded)
        return found


class DatasetDetail(DatasetSerializer):
    subjects = texts()
    levels = texts()
    columns = texts(help_text="The columns that the dataset can be split by.")

    class Meta:
        model = Dataset
        fields = [*DatasetSerializer.Meta.fields, "subjects", "levels", "columns"]

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        (dataset,) = super().load(ids)
        dataset.subjects, dataset.levels = (browsing.labels(dataset, name) for name in ("subject", "level"))
        dataset.columns = browsing.column_names(dataset)
        return [dataset]


@routes.get("datasets/", query=NameFilter, pages=DatasetSerializer)
def list_datasets(request: Request, query: Data) -> QuerySet[Dataset]:
    """List datasets."""
    return Dataset.objects.filter(**query).order_by("pk")


@routes.get("datasets/<int:pk>/", gives=DatasetDetail)
def get_dataset(request: Request, pk: int) -> Dataset:
    """Read a dataset."""
    return find(Dataset, pk)


@routes.delete("datasets/<int:pk>/")
def delete_dataset(request: Request, pk: int) -> None:
    """Delete a dataset that no run or card refers to."""
    undoing.delete_dataset(find(Dataset, pk))


class AdditionSerializer(Row):
    class Meta:
        model = Addition
        fields = ["number", "source", "size", "created_by", "created"]

    @classmethod
    def rows(cls) -> QuerySet[Addition]:
        return Addition.objects.only(*cls.Meta.fields)


@routes.get("datasets/<int:pk>/sources/", pages=AdditionSerializer)
def list_sources(request: Request, pk: int) -> QuerySet[Addition]:
    """List the imports and other additions to a dataset, newest first."""
    return find(Dataset, pk).additions.order_by("-number")


@routes.delete("datasets/<int:pk>/sources/<int:number>/")
def undo_import(request: Request, pk: int, number: int) -> None:
    """Undo an import: remove its problems, and put back the answers that it updated."""
    undoing.undo_import(find(Dataset, pk), number, actor=name_of(request))


class Splitting(Input):
    test = text(500, default="", help_text='A count ("200") or share ("20%"), or values ("2023-2024").')
    validation = text(500, default="")
    column = s.CharField(
        required=False, help_text="Split by this column's values. If omitted, the split is random."
    )
    seed = whole(0, default=0)
    everything = s.BooleanField(
        default=False, help_text="Also redistribute the current problems of each split that is given."
    )


@routes.post("datasets/<int:pk>/split/", body=Splitting, gives=DatasetDetail)
def split_dataset(request: Request, pk: int, body: Data) -> Dataset:
    """Move training problems to the validation and test splits."""
    dataset, seed = find(Dataset, pk), body.pop("seed")
    if "column" in body:
        splitting.split_by_column(dataset, **body)
    else:
        splitting.split_at_random(dataset, seed=seed, **body)
    return dataset


class ProblemChoice(Input):
    search = text(200, help_text="Words that must all occur.")
    split = s.ChoiceField(Split.values, required=False)
    subject = s.CharField(required=False)
    level = s.CharField(required=False, max_length=200, help_text='A level, or a range such as "4-5".')
    excluded = s.BooleanField(required=False)


class ProblemExport(ProblemChoice):
    format = s.ChoiceField(list(MEDIA_TYPES), default="jsonl")
    excluded = s.BooleanField(default=False)


@routes.get("datasets/<int:pk>/export/", query=ProblemExport, files=MEDIA_TYPES.values())
def export_dataset(request: Request, pk: int, query: Data) -> StreamingHttpResponse:
    """Download problems in the order imported, in a format that can be imported again."""
    dataset, format = find(Dataset, pk), query.pop("format")
    lines = export_lines(dataset, browsing.problems_of(dataset, **query), format)
    return download(lines, f"{dataset.name}.{format}", MEDIA_TYPES[format])
