"""The `kace dataset` commands: import, sources, undo, export, list, split, duplicates, archive and more."""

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
from kace_web.management.following import follow_regrading, progress_bar
from kace_web.management.options import Unarchive
from solver.datasets import archiving, browsing, splitting, undoing
from solver.datasets.exporting import export_lines
from solver.datasets.imports import hub
from solver.datasets.imports.importing import Imported, Preview, checked, import_files, preview
from solver.datasets.imports.options import ANSWER_FORMS, GRADERS, Options
from solver.datasets.imports.parsing import InputFile, ParsedFile
from solver.datasets.imports.presets import PRESETS, preset_named
from solver.datasets.progress import Watcher
from solver.datasets.store import checked_split, find
from solver.engine.text import clean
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
        name: Annotated[
            str, Option(help="The dataset's name. If it exists, the problems are added to it.")
        ] = "",
        split: Annotated[str, Option(help="train (the default), validation or test.")] = "",
        level: Levels = "",
        grader: Annotated[str, Option(help=f"{', '.join(GRADERS)}. Default: guessed.")] = "",
        tolerance: Annotated[
            float | None, Option(help="For number: the largest difference accepted.")
        ] = None,
        decimals: Annotated[int | None, Option(help="For number: compare to this many decimals.")] = None,
        judge: Annotated[str, Option(metavar="ENDPOINT", help="The endpoint that judges answers.")] = "",
        answer_form: Annotated[
            str, Option(help=f"How an answer names its option: {', '.join(ANSWER_FORMS)}.")
        ] = "",
        update_answers: Annotated[
            bool, Option("--update-answers", help="Problems that are already there take the file's answers.")
        ] = False,
        problem_column: Column = "",
        context_column: Column = "",
        table_column: Column = "",
        options_column: Column = "",
        picture_column: Column = "",
        answer_column: Column = "",
        aliases_column: Column = "",
        unit_column: Column = "",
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
            bool, Option("--preview", help="Show how the files are read, and import nothing.")
        ] = False,
        as_json: AsJson = False,
    ) -> None:
        """Import problems from files, the Hugging Face Hub or a preset."""
        columns = {
            "problem": problem_column,
            "context": context_column,
            "table": table_column,
            "options": options_column,
            "picture": picture_column,
            "answer": answer_column,
            "aliases": aliases_column,
            "unit": unit_column,
            "solution": solution_column,
            "subject": subject_column,
            "level": level_column,
            "id": id_column,
            "split": split_column,
        }
        options = Options(
            columns,
            level,
            sheet,
            encoding,
            decimal,
            no_header,
            grader,
            tolerance,
            decimals,
            judge,
            answer_form,
        )
        if not (name or dry_run):
            raise InvalidInput("Give the dataset a name with --name.")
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
                return _print_preview(preview(name, sources, options), as_json)
            with progress_bar() as report:
                imported = import_files(
                    name,
                    sources,
                    options,
                    update_answers=update_answers,
                    watcher=Watcher(report),
                    actor=ACTOR,
                )
        _print_import(imported, as_json)
        follow_regrading(imported.added.dataset.pk)

    @command()
    def sources(self, name: str, as_json: AsJson = False) -> None:
        """List a dataset's imports, newest first."""
        rows = list(find(name).additions.order_by("-number").values("number", "source", "size", "created_by"))
        if as_json:
            return print(json.dumps(rows))
        for row in rows:
            print("{number}: {source}, {size:,} added by {created_by}".format_map(row))

    @command()
    def undo(
        self,
        name: str,
        source: Annotated[
            int | None, Option(min=1, max=2**31 - 1, help="Its number in `sources`. Default: the last.")
        ] = None,
    ) -> None:
        """Undo an import: remove its problems, and put back the answers that it updated."""
        dataset = find(name)
        dataset_id = dataset.pk  # undoing its only import may delete it
        print(undoing.undo_import(dataset, source, actor=ACTOR))
        follow_regrading(dataset_id)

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

    @command()
    def archive(self, name: str, undo: Unarchive = False) -> None:
        """Take a dataset out of the pages' lists and menus."""
        archiving.set_archived(dataset := find(name), not undo)
        print(f"{dataset.name} is {'in use' if undo else 'archived'}.")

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
            bool, Option("--all", help="Also redistribute what the named splits hold already.")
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
        undoing.delete_dataset(find(name))
        print(f"Deleted {name}.")


def _print_preview(found: Preview, as_json: bool) -> None:
    grading = checked(found)
    if as_json:
        return print(json.dumps(found.report()))
    for parsed in found.files:
        _print_columns(parsed)
        for problem in parsed.problems[:5]:
            print(f"  {' '.join(clean(problem.text).split())[:80]}  →  {clean(problem.answer)}")
        if parsed.is_partial:
            print(f"The file is large, so this covers its first {parsed.rows:,} rows.")
        print(f"Usable rows: {len(parsed.problems):,}. Rows that cannot be used: {parsed.unusable:,}.")
        for row in parsed.skipped[:10]:
            print(f"  Row {row.row}: {row.reason}")
        print(f"The prompt for the first problem, with a new tree:\n\n{found.prompt(parsed)}\n")
    print(f"Kind of answer: {grading}.", *found.notes, sep="\n")


def _print_import(imported: Imported, as_json: bool) -> None:
    dataset = imported.added.dataset
    report = imported.report() | {"duplicates": browsing.duplicated(dataset).count()}
    if as_json:
        return print(json.dumps(report))
    for parsed in imported.parsed_files:
        _print_columns(parsed)
    for row in imported.skipped:
        print(f"Skipped {row}")
    print(*imported.notes, imported.summary, sep="\n")
    if report["differing"] > imported.updated:
        print("To take the file's answers, import it again with --update-answers.")
    print(f"Kind of answer: {Grading.of(dataset)}.")
    print(f"It now has: {_format_pairs(browsing.split_sizes(dataset))}.")
    if report["duplicates"]:
        withheld = report["withheld"]
        print(
            f"Problems with a duplicate here or in another dataset: {report['duplicates']:,}. "
            f"Training problems kept from the teacher because a duplicate is held out: {withheld:,}."
        )


def _print_columns(parsed: ParsedFile) -> None:
    print(clean(f"{parsed.source.name}: {_format_pairs(parsed.columns, '{} from “{}”')}"))
    if parsed.unused_columns:
        print(clean(f"Unused columns, which the solver does not see: {', '.join(parsed.unused_columns)}"))


def _format_pairs(pairs: Mapping[str, object], form: str = "{} {:,}") -> str:
    return ", ".join(form.format(*pair) for pair in pairs.items())
