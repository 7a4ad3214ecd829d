"""API routes that import problems from uploaded files, the Hugging Face Hub or a preset."""

from rest_framework import serializers as s
from rest_framework.request import Request

from kace_web.api.answer_kinds import AnswerKindSerializer
from kace_web.api.datasets.datasets import DatasetDetail
from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Reference, find, text, texts, whole
from solver.datasets.imports import hub, importing, jobs, uploads
from solver.datasets.imports.options import (
    ANSWER_FORMS,
    DECIMAL_MARKS,
    GRADERS,
    MAX_FILES,
    NO_COLUMN,
    ROLES,
    Options,
)
from solver.datasets.imports.parsing import MAX_LISTED, InputFile
from solver.datasets.imports.presets import PRESETS, preset_named
from solver.engine.text import MAX_NAME
from solver.models import Dataset, Endpoint, Split

routes = Routes("Datasets")


class ParseOptions(Input):
    """How to parse the files. Omitted options are detected from their content."""

    split = s.ChoiceField(
        Split.values,
        required=False,
        help_text="If omitted, the file's split column decides, then its name. The default is train.",
    )
    levels = text(200, help_text='Import only these levels, such as "4-5".')
    sheet = text(200, help_text="The sheet to read, if the file has several.")
    encoding = text(40, help_text="The file's text encoding, such as cp1251.")
    decimal = s.ChoiceField(DECIMAL_MARKS, required=False)
    no_header = s.BooleanField(required=False)
    grader = s.ChoiceField(GRADERS, required=False, help_text="If omitted, the dataset's kind or a guess.")
    tolerance = s.FloatField(min_value=0, required=False, help_text="For number: the largest difference.")
    decimals = whole(0, 20, required=False, help_text="For number: compare to this many decimals.")
    judge = Reference(Endpoint, required=False, help_text="The id of the endpoint that judges answers.")
    answer_form = s.ChoiceField(
        ANSWER_FORMS, required=False, help_text="How a multiple-choice answer names its option."
    )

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
    update_answers = s.BooleanField(
        default=False, help_text="Problems that the dataset already has take the file's answers."
    )


class Upload(Target, Files):
    pass


class PreviewedFiles(Files):
    name = text(MAX_NAME, default="", help_text="The dataset to add to, whose kind of answer then applies.")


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
    differing = s.IntegerField(help_text="Of those already there, how many have another answer in the file.")
    updated = s.IntegerField(help_text="How many stored answers were replaced.")
    answer_kind = AnswerKindSerializer()
    withheld = s.IntegerField(
        help_text="Training problems, here or elsewhere, that a duplicate keeps from the teacher."
    )
    notes = texts()
    unusable = s.IntegerField()
    skipped = SkippedRow(many=True, help_text=f"The first {MAX_LISTED:,} unusable rows.")
    job = s.IntegerField(help_text="The id of the job that did it.")


class PreviewedProblem(s.Serializer):
    text = s.CharField()
    answer = s.CharField()
    subject = s.CharField()
    level = s.CharField()
    split = s.CharField(allow_null=True)


class Preview(s.Serializer):
    file = s.CharField()
    column_names = texts()
    columns = s.DictField(child=s.CharField(), help_text="The columns chosen for each role.")
    unused_columns = texts(help_text="The solver sees none of these.")
    answer_kind = AnswerKindSerializer(allow_null=True)
    prompt = s.CharField(help_text="What a new tree sends to the solver for the first problem.")
    usable = s.IntegerField()
    unusable = s.IntegerField()
    is_partial = s.BooleanField(help_text="The file is large, so this covers only its start.")
    problems = PreviewedProblem(many=True, help_text=f"The first {importing.PROBLEMS_SHOWN} problems.")
    skipped = SkippedRow(many=True, help_text=f"The first {importing.SKIPPED_SHOWN} unusable rows.")
    notes = texts()
    error = s.CharField(help_text="The error that would stop an import, or an empty string.")


def _options(body: Data) -> Options:
    chosen = {name: body[name] for name in body.keys() & Options.__dataclass_fields__}
    chosen["judge"] = body["judge"].name if "judge" in body else ""
    return Options({role: body.get(f"{role}_column", "") for role in ROLES}, **chosen)


def _in_split(sources: list[InputFile], body: Data) -> list[InputFile]:
    return [source._replace(split=body.get("split", source.split)) for source in sources]


def _import(request: Request, upload: uploads.Upload, body: Data) -> Data:
    job = jobs.launch(
        upload.token,
        _in_split(upload.sources, body),
        body["name"],
        _options(body),
        update_answers=body["update_answers"],
        actor=name_of(request),
    )
    result = jobs.finished(job)
    dataset = DatasetDetail.load([find(Dataset, result.dataset or 0).pk])[0]
    return result.report | {"dataset": dataset, "answer_kind": dataset.kind, "job": job.pk}


@routes.post("datasets/import/", body=Upload, upload=True, gives=ImportedProblems, status=201)
def import_files(request: Request, body: Data) -> Data:
    """Import problems from files: JSON Lines, JSON, CSV, a workbook or Parquet."""
    return _import(request, uploads.stage_files(body["file"]), body)


@routes.post("datasets/import/preview/", body=PreviewedFiles, upload=True, gives=Preview(many=True))
def preview_files(request: Request, body: Data) -> list[Data]:
    """See how files would be read. Nothing is stored."""
    found = importing.preview(body["name"], _in_split(uploads.received(body["file"]), body), _options(body))
    return [each | {"answer_kind": found.grading and found.grading.kind} for each in found.report()]


@routes.post("datasets/import/hub/", body=FromHub, gives=ImportedProblems, status=201)
def import_from_hub(request: Request, body: Data) -> Data:
    """Import problems from the Hugging Face Hub."""
    wanted = hub.HubDataset(body["hub_name"], body["hub_config"], body["hub_split"])
    return _import(request, uploads.stage_fetched(lambda folder: hub.fetch(wanted, folder)), body)


@routes.post("datasets/import/preset/", body=FromPreset, gives=ImportedProblems, status=201)
def import_preset(request: Request, body: Data) -> Data:
    """Import one of the paper's benchmarks, or its training set, from the Hub."""
    preset = preset_named(body["preset"])
    return _import(request, uploads.stage_fetched(preset.fetch), body | {"levels": preset.levels})
