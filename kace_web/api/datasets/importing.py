"""API routes that import problems from uploaded files, the Hugging Face Hub or a preset."""

from collections.abc import Iterator
from contextlib import contextmanager

from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.datasets.datasets import DatasetDetail
from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, text, texts
from solver.datasets import browsing
from solver.datasets.imports import hub, importing, uploads
from solver.datasets.imports.options import DECIMAL_MARKS, MAX_FILES, NO_COLUMN, ROLES, Options
from solver.datasets.imports.presets import PRESETS, preset_named
from solver.engine.text import MAX_NAME
from solver.models import Split

routes = Routes("Datasets")

_ROWS_PREVIEWED = 10


class ParseOptions(Input):
    """How to parse the files. Omitted options are detected from their content."""

    split = s.ChoiceField(
        Split.values,
        required=False,
        help_text="If omitted, the file's name or split column decides. The default is train.",
    )
    levels = text(200, help_text='Import only these levels, such as "4-5".')
    sheet = text(200, help_text="The sheet to read, if the file has several.")
    encoding = text(40, help_text="The file's text encoding, such as cp1251.")
    decimal = s.ChoiceField(DECIMAL_MARKS, required=False)
    no_header = s.BooleanField(required=False)

    def get_fields(self) -> dict[str, s.Field]:
        columns = {
            f"{role}_column": text(200, help_text=f'The name of the column, or "{NO_COLUMN}" for none.')
            for role in ROLES
        }
        return super().get_fields() | columns


class Files(ParseOptions):
    file = s.ListField(
        child=s.FileField(), min_length=1, max_length=MAX_FILES, help_text="Repeat it for several files."
    )


class Target(Input):
    name = s.CharField(
        max_length=MAX_NAME, help_text="The dataset's name. If it exists, the problems are added to it."
    )


class Upload(Target, Files):
    pass


class FromHub(Target, ParseOptions):
    hub_name = s.CharField(max_length=300, help_text="The dataset's name on the Hub, such as openai/gsm8k.")
    hub_config = text(
        200, default="", help_text="Needed if the dataset has several configurations. Use * for all."
    )
    hub_split = text(200, default="", help_text="Import only this split, as the Hub names it.")


class FromPreset(Target):
    preset = s.ChoiceField(
        [preset.name for preset in PRESETS],
        help_text=" ".join(f"`{preset.name}`: {preset.description}." for preset in PRESETS),
    )


class SkippedRow(s.Serializer):
    file = s.CharField()
    row = s.IntegerField()
    reason = s.CharField()


class ImportedProblems(s.Serializer):
    dataset = DatasetDetail()
    summary = s.CharField()
    added = s.IntegerField()
    already_there = s.IntegerField()
    withheld = s.IntegerField(help_text="Training problems with a held-out duplicate. No teacher sees them.")
    skipped = SkippedRow(many=True)


class PreviewedProblem(s.Serializer):
    text = s.CharField()
    answer = s.CharField()
    subject = s.CharField()
    level = s.CharField()
    split = s.CharField(allow_null=True)


class Preview(s.Serializer):
    file = s.CharField(source="source.name")
    column_names = texts(source="names")
    columns = s.DictField(child=s.CharField(), help_text="The column chosen for each role.")
    problems = PreviewedProblem(many=True, help_text=f"The first {_ROWS_PREVIEWED} problems.")
    skipped = SkippedRow(many=True, help_text=f"Unusable rows among the first {importing.SAMPLE_ROWS}.")
    error = s.CharField(help_text="The error that would stop an import, or an empty string.")


def _options(body: Data) -> Options:
    chosen = {name: body[name] for name in body.keys() & Options.__dataclass_fields__}
    return Options({role: body.get(f"{role}_column", "") for role in ROLES}, **chosen)


@contextmanager
def _sources(upload: uploads.Upload, body: Data) -> Iterator[list[importing.InputFile]]:
    try:
        yield [source._replace(split=body.get("split", source.split)) for source in upload.sources]
    finally:
        upload.discard()


def _import(request: Request, upload: uploads.Upload, body: Data) -> Data:
    with _sources(upload, body) as sources:
        imported = importing.import_files(body["name"], sources, _options(body), actor=name_of(request))
    added = imported.added
    return {
        "dataset": DatasetDetail.load([added.dataset.pk])[0],
        "summary": imported.summary,
        "added": len(added.problem_ids),
        "already_there": added.already_there,
        "withheld": browsing.withheld(added.dataset).count(),
        "skipped": imported.skipped,
    }


@routes.post("datasets/import/", body=Upload, upload=True, gives=ImportedProblems, status=201)
def import_files(request: Request, body: Data) -> Data:
    """Import problems from files: JSON Lines, JSON, CSV, a workbook or Parquet."""
    return _import(request, uploads.stage_files(body["file"]), body)


@routes.post("datasets/import/preview/", body=Files, upload=True, gives=Preview(many=True))
def preview_files(request: Request, body: Data) -> list[Data]:
    """See how files would be read. Nothing is stored."""
    with _sources(uploads.stage_files(body["file"]), body) as sources:
        parsed_files = [importing.preview(source, _options(body)) for source in sources]
    return [vars(each) | {"problems": each.problems[:_ROWS_PREVIEWED]} for each in parsed_files]


@routes.post("datasets/import/hub/", body=FromHub, gives=ImportedProblems, status=201)
def import_from_hub(request: Request, body: Data) -> Data:
    """Import problems from the Hugging Face Hub."""
    wanted = hub.HubDataset(body["hub_name"], body["hub_config"], body["hub_split"])
    return _import(request, uploads.stage(lambda folder: hub.fetch(wanted, folder)), body)


@routes.post("datasets/import/preset/", body=FromPreset, gives=ImportedProblems, status=201)
def import_preset(request: Request, body: Data) -> Data:
    """Import one of the paper's benchmarks, or its training set, from the Hub."""
    preset = preset_named(body["preset"])
    return _import(request, uploads.stage(preset.fetch), body | {"levels": preset.levels})
