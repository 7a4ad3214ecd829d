"""The `kace dataset` commands: import, export, list, split, duplicates, presets and delete."""

import json
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from kace_web.management.base import ACTOR, KaceCommand
from solver.datasets import browsing, splitting
from solver.datasets.exporting import export_lines
from solver.datasets.imports import hub
from solver.datasets.imports.importing import InputFile, import_files, preview
from solver.datasets.imports.options import GRADERS, Options
from solver.datasets.imports.presets import PRESETS, preset_named
from solver.datasets.store import checked_split, find
from solver.errors import InvalidInput
from solver.grading.settings import Grading
from solver.models import Dataset, Problem

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Column = Annotated[str, Option(metavar="COLUMN", rich_help_panel="Columns (guessed by default; - for none)")]
Levels = Annotated[str, Option(help="Only these levels, such as 4-5.")]
_PRESET = "preset:"


class Command(KaceCommand):
    help = "Import, split and export problems."

    @command(name="import")
    def import_(
        self,
        files: Annotated[list[str], Argument(help="Files, hf:OWNER/NAME or preset:NAME.")],
        name: Annotated[str, Option(help="The dataset's name. If it exists, the problems are added to it.")],
        split: Annotated[str, Option(help="train (the default), validation or test.")] = "",
        level: Levels = "",
        grader: Annotated[str, Option(help=f"{', '.join(GRADERS)}. Default: guessed.")] = "",
        tolerance: Annotated[
            float | None, Option(help="For number: the largest difference accepted.")
        ] = None,
        decimals: Annotated[int | None, Option(help="For number: compare to this many decimals.")] = None,
        judge: Annotated[str, Option(metavar="ENDPOINT", help="The endpoint that judges answers.")] = "",
        problem_column: Column = "",
        context_column: Column = "",
        answer_column: Column = "",
        solution_column: Column = "",
        subject_column: Column = "",
        level_column: Column = "",
        id_column: Column = "",
        split_column: Column = "",
        sheet: Annotated[str, Option(help="The workbook sheet, or JSON key, that holds the rows.")] = "",
        encoding: Annotated[str, Option(help="The file's text encoding, such as cp1251.")] = "",
        decimal: Annotated[str, Option(help="The decimal mark: point or comma.")] = "",
        no_header: Annotated[
            bool, Option("--no-header", help="The file has no header. Columns are named 1, 2, 3…")
        ] = False,
        hub_config: Annotated[str, Option(help="A configuration on the Hub, or * for all.")] = "",
        hub_split: Annotated[str, Option(help="Import only this split from the Hub.")] = "",
        dry_run: Annotated[
            bool, Option("--preview", help="Show the first rows, and import nothing.")
        ] = False,
        as_json: AsJson = False,
    ) -> None:
        """Import problems from files, the Hugging Face Hub or a preset."""
        columns = {
            "problem": problem_column,
            "context": context_column,
            "answer": answer_column,
            "solution": solution_column,
            "subject": subject_column,
            "level": level_column,
            "id": id_column,
            "split": split_column,
        }
        options = Options(
            columns, level, sheet, encoding, decimal, no_header, grader, tolerance, decimals, judge
        )
        chosen = checked_split(split) if split else None
        with TemporaryDirectory(prefix="kace-") as downloads:
            sources = []
            for number, file in enumerate(files):
                folder = Path(downloads, str(number))
                if file.startswith(_PRESET):
                    preset = preset_named(file.removeprefix(_PRESET))
                    options = preset.applied_to(options)
                    sources += [each._replace(split=chosen or each.split) for each in preset.fetch(folder)]
                elif hub.is_hub_address(file):
                    sources += hub.fetch(hub.HubDataset(file, hub_config, hub_split), folder, chosen)
                else:
                    sources.append(InputFile(Path(file), Path(file).name, chosen))
            if dry_run:
                return _print_previews(sources, options)
            imported = import_files(name, sources, options, actor=ACTOR)
        dataset = imported.added.dataset
        duplicates, withheld = browsing.duplicated(dataset).count(), browsing.withheld(dataset).count()
        if as_json:
            report = {
                "dataset": dataset.name,
                "added": len(imported.added.problem_ids),
                "already_there": imported.added.already_there,
                "columns": {parsed.source.name: parsed.columns for parsed in imported.parsed_files},
                "skipped": [row._asdict() for row in imported.skipped],
                "duplicates": duplicates,
                "withheld": withheld,
            }
            return print(json.dumps(report))
        for parsed in imported.parsed_files:
            print(f"{parsed.source.name}: {_format_pairs(parsed.columns, '{} from “{}”')}")
        for row in imported.skipped:
            print(f"Skipped {row}")
        print(imported.summary)
        print(f"Kind of answer: {Grading.of(dataset)}.")
        print(f"It now has: {_format_pairs(browsing.split_sizes(dataset))}.")
        if duplicates:
            print(
                f"Problems with a duplicate here or in another dataset: {duplicates:,}. Training problems "
                f"kept from the teacher because a duplicate is held out: {withheld:,}."
            )

    @command()
    def export(
        self,
        name: str,
        split: Annotated[str, Option(help="Only this split.")] = "",
        level: Levels = "",
        subject: Annotated[str, Option(help="Only this subject.")] = "",
        format: Annotated[str, Option(help="jsonl or csv. Default: from the output file's extension.")] = "",
        output: Annotated[
            Path | None, Option("-o", "--output", help="Write to this file instead of standard output.")
        ] = None,
    ) -> None:
        """Write the problems that are not excluded, in the order imported."""
        dataset = find(name)
        problems = browsing.problems_of(dataset, split=split, level=level, subject=subject, excluded=False)
        format = format or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")
        lines = export_lines(dataset, problems, format)
        try:
            target = output.open("wb") if output else nullcontext(sys.stdout.buffer)
        except OSError as error:
            raise InvalidInput(f"{output} cannot be written: {error.strerror}.") from error
        with target as file:
            file.writelines(line.encode() for line in lines)

    @command(name="list")
    def list_(self, as_json: AsJson = False) -> None:
        """List the datasets with the size of each split."""
        contents = browsing.contents()
        sizes = {
            dataset.name: {**dict(contents[dataset.pk].sizes), "excluded": contents[dataset.pk].excluded}
            for dataset in Dataset.objects.filter(pk__in=contents).order_by("name")
        }
        if as_json:
            return print(json.dumps([{"name": name, **each} for name, each in sizes.items()]))
        for name, each in sizes.items():
            print(f"{name}: {_format_pairs(each)}")
        if not sizes:
            print("There are no datasets yet. Add one with `kace dataset import FILE --name NAME`.")

    @command()
    def split(
        self,
        name: str,
        test: Annotated[str, Option(help="A count or share (200, 20%), or values (2023-2024).")] = "",
        validation: Annotated[str, Option(help="Like --test, for the validation split.")] = "",
        by: Annotated[str, Option(metavar="COLUMN", help="Split by this column, not at random.")] = "",
        seed: int = 0,
        everything: Annotated[
            bool, Option("--all", help="Also redistribute problems that are held out already.")
        ] = False,
        as_json: AsJson = False,
    ) -> None:
        """Move training problems to the test and validation splits."""
        dataset = find(name)
        if by:
            sizes = splitting.split_by_column(
                dataset, by, test=test, validation=validation, everything=everything
            )
        else:
            sizes = splitting.split_at_random(
                dataset, test=test, validation=validation, seed=seed, everything=everything
            )
        print(json.dumps(sizes) if as_json else f"{dataset.name} now has: {_format_pairs(sizes)}.")

    @command()
    def duplicates(self, name: str, as_json: AsJson = False) -> None:
        """List the problems that occur more than once, in this or other datasets."""
        shared = Problem.objects.filter(family__in=browsing.duplicated(find(name)).values("family"))
        families: dict[int, list[dict[str, object]]] = {}
        for family, *row in shared.order_by("pk").values_list("family", "pk", "dataset__name", "split"):
            families.setdefault(family, []).append(dict(zip(("id", "dataset", "split"), row, strict=True)))
        if as_json:
            return print(json.dumps(list(families.values())))
        for members in families.values():
            print(" = ".join("problem {id} ({dataset}, {split})".format_map(each) for each in members))
        print(f"Groups of duplicates: {len(families):,}.")

    @command()
    def presets(self) -> None:
        """List the paper's benchmarks and training sets for them."""
        for preset in PRESETS:
            print(f"{_PRESET}{preset.name:16} {preset.split:5}  {preset.description} ({preset.hub.name})")

    @command()
    def delete(self, name: str) -> None:
        """Delete a dataset that no run has used."""
        from solver.datasets.editing import delete_dataset

        delete_dataset(find(name))
        print(f"Deleted {name}.")


def _print_previews(sources: list[InputFile], options: Options) -> None:
    for source in sources:
        parsed = preview(source, options)
        if parsed.error:
            raise InvalidInput(f"{source.name}: {parsed.error}")
        print(f"{source.name}: {_format_pairs(parsed.columns, '{} from “{}”')}")
        for problem in parsed.problems[:5]:
            print(f"  {' '.join(problem.text.split())[:80]}  →  {problem.answer}")


def _format_pairs(pairs: Mapping[str, object], form: str = "{} {:,}") -> str:
    return ", ".join(form.format(*pair) for pair in pairs.items())
