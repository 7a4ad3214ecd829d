import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from django.db import transaction
from django.db.models import Max, Prefetch
from django.template.defaultfilters import pluralize
from django_typer.management import command

from cards import deployments, trees, versions
from cards.actors import Actor
from cards.exchange import exports, imports, playbooks
from cards.models import Label, Proposal, Tree, Version
from kace_web.management import labelling, options
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from kace_web.traffic import retention
from learner.teaching import task_suggestion
from solver import endpoints
from solver.datasets import store
from solver.engine.files import read_file
from solver.engine.policy import AUTO, TREE_METHODS
from solver.engine.tree import DEFAULT_BUDGET, DOMAIN_PRESETS
from solver.errors import InvalidInput

Name = Annotated[str, typer.Argument(help="The tree's name.")]
Reference = Annotated[str, typer.Argument(metavar="NAME@VERSION", help="A number, a label, or latest.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
COMMAND_ACTOR = Actor(ACTOR)


class Command(KaceCommand):
    help = "Create, freeze, label, export and import trees."

    @command()
    def create(
        self,
        name: Name,
        dataset: Annotated[
            str | None,
            typer.Option(
                "--for", help="Take the kind of answer, instructions and domains from this dataset."
            ),
        ] = None,
        task: Annotated[
            str | None, typer.Option(help="What the solver is asked to do, in one sentence.")
        ] = None,
        domains: Annotated[
            str | None, typer.Option(help='Comma-separated names, or a preset: "default" or "math".')
        ] = None,
        suggest_with: Annotated[
            str, typer.Option(help="An endpoint that suggests the task and domains from the train split.")
        ] = "",
        card_types: Annotated[str, typer.Option(help="Comma-separated names.")] = "",
        budget: Annotated[int, typer.Option(help="Characters that one block may show.")] = DEFAULT_BUDGET,
        trust_labels: Annotated[
            bool, typer.Option("--trust-labels", help="Use a problem's subject as its domain.")
        ] = False,
        description: str = "",
        instructions: Annotated[
            str | None, typer.Option(help="Instructions for the solver, put before each problem.")
        ] = None,
        reminder: Annotated[str, typer.Option(help="Ends every prompt that shows cards.")] = "",
        method: Annotated[
            str,
            typer.Option(
                help=f"How the solver reads the tree, and how it learns: {', '.join(TREE_METHODS)}."
            ),
        ] = AUTO,
    ) -> None:
        """Create an empty tree."""
        names = None
        if domains is not None:
            names = DOMAIN_PRESETS.get(domains) or [each for each in domains.split(",") if each.strip()]
        if suggest_with:
            suggested = _suggested(dataset, suggest_with)
            task, names = task or suggested.task, names or suggested.domains
        tree = trees.create(
            name,
            COMMAND_ACTOR,
            dataset=store.find(dataset) if dataset else None,
            task=task,
            card_types=card_types.split(",") if card_types else None,
            domains=names,
            budget=None if method == "playbook" else budget,
            trust_labels=trust_labels,
            description=description,
            instructions=instructions,
            reminder=reminder,
            method=method,
        )
        print(f"Created {tree} with the domains {', '.join(each.name for each in tree.domains.all())}.")
        if tree.task:
            print(f"Its kind of answer is {tree.kind}, and its task is: {tree.task}")

    @command()
    def freeze(self, name: Name, note: str = "", as_json: AsJson = False) -> None:
        """Freeze the working tree as its next version."""
        tree = trees.find(name)
        _report("Froze", versions.freeze(tree, COMMAND_ACTOR, note), as_json)
        if pending := tree.proposals.filter(state=Proposal.State.PENDING).count():
            print(f"Pending proposals left out of this version: {pending:,}.", file=sys.stderr)

    @command()
    def archive(self, name: Name, undo: options.Unarchive = False) -> None:
        """Take a tree out of the pages' lists and menus. Its labels are still served."""
        trees.set_archived(tree := trees.find(name), not undo, COMMAND_ACTOR)
        print(f"{tree.name} is {'in use' if undo else 'archived'}.")

    @command(name="list")
    def list_trees(self, as_json: AsJson = False) -> None:
        """List the trees with their versions and labels."""
        listed: list[dict[str, Any]] = [
            {
                "name": tree.name,
                "versions": tree.last or 0,
                "labels": {each.name: each.version.number for each in tree.labels.all()},
            }
            for tree in Tree.objects.annotate(last=Max("versions__number"))
            .prefetch_related(
                Prefetch("labels", Label.objects.select_related("version").defer("version__provenance"))
            )
            .order_by("name")
        ]
        if as_json:
            print(json.dumps(listed))
            return
        if not listed:
            print("There are no trees. Create one with `kace tree create NAME`.")
        for row in listed:
            labels = "".join(f", {label} is {number}" for label, number in row["labels"].items())
            print(f"{row['name']}: {row['versions']} version{pluralize(row['versions'])}{labels}")

    @command()
    def label(
        self,
        reference: Reference,
        label: Annotated[str, typer.Argument(help="Such as prod.")],
        solver: Annotated[
            str, typer.Option(help="Default: the label's, or for a new one the tree's last solver.")
        ] = "",
        classifier: Annotated[
            str, typer.Option(help="Default: the label's, or for a new one the tree's last classifier.")
        ] = "",
        method: Annotated[
            str, typer.Option(help="Such as lean. Default: one chosen earlier, or the version's own.")
        ] = "",
        keep_text: Annotated[
            int | None, typer.Option(metavar="DAYS", help="Keep requests' text this long. 0 erases it.")
        ] = None,
        context: Annotated[
            bool | None,
            typer.Option("--context/--no-context", help="Pass system and earlier messages on to the model."),
        ] = None,
        share: Annotated[
            int | None,
            typer.Option(metavar="PERCENT", help="Only make it the candidate for this share. 0 ends that."),
        ] = None,
    ) -> None:
        """Put a label on a version, and fix the solver, classifier and method that it is served with."""
        version = versions.resolve(reference)
        chosen = [endpoints.find(name) if name else None for name in (solver, classifier)]
        choice = deployments.Choice(chosen[0], chosen[1], method or None)
        before = versions.label_in(f"{version.tree}@{label}")
        with transaction.atomic():
            if share is None:
                moved = versions.set_label(version, label, COMMAND_ACTOR, choice)
            elif share:
                found = deployments.find_label(version.tree, label)
                moved = deployments.set_candidate(found, version, share, COMMAND_ACTOR, choice)
            else:
                moved = deployments.end_candidate(deployments.find_label(version.tree, label), COMMAND_ACTOR)
            moved = retention.configure_label(
                moved, COMMAND_ACTOR, keep_text_days=keep_text, pass_context=context
            )
        labelling.show_label(moved)
        new = moved.candidate if share else moved.deployment
        if before and new and new != before.deployment:
            labelling.show_difference(before.deployment, new)

    @command()
    def rollback(self, reference: Annotated[str, typer.Argument(metavar="NAME@LABEL")]) -> None:
        """Serve again what a label served before its last move."""
        name, at, label = reference.partition("@")
        if not at:
            raise InvalidInput(f'Name the label too, as in "{name}@prod".')
        labelling.show_label(
            deployments.roll_back(deployments.find_label(trees.find(name), label), COMMAND_ACTOR)
        )

    @command()
    def fork(self, reference: Reference, name: Name, as_json: AsJson = False) -> None:
        """Start a new tree from a version."""
        _report("Forked", versions.fork(versions.resolve(reference), name, COMMAND_ACTOR), as_json)

    @command()
    def export(
        self,
        reference: Reference,
        output: Annotated[
            Path | None, typer.Option("--output", "-o", help="Default: standard output.")
        ] = None,
        format: Annotated[
            str, typer.Option(help="json, md or csv. Default: by the file's name, else json.")
        ] = "",
        with_problems: Annotated[
            bool, typer.Option("--with-problems", help="Include the texts of the cards' source problems.")
        ] = False,
    ) -> None:
        """Write a version to a file."""
        version, suffix = versions.resolve(reference), output.suffix[1:].lower() if output else ""
        if (format or suffix) in ("html", "pdf"):
            raise InvalidInput(
                "The printable handbook is on the version's page. Here, choose json, md or csv."
            )
        if not format and suffix not in ("", *exports.CONTENT_TYPES):
            raise InvalidInput(f"An export is a .json, .md or .csv file. For .{suffix}, also give --format.")
        format = format or suffix or "json"
        content = b"".join(exports.export_file(version, format, with_problems=with_problems).chunks)
        exports.record_export(version, COMMAND_ACTOR)
        if output is None or str(output) == "-":
            sys.stdout.buffer.write(content)
            return
        try:
            output.write_bytes(content)
        except OSError as error:
            raise InvalidInput(f"Cannot write {output}: {error.strerror}.") from None
        _report(f"Wrote {output} from", version, as_json=False)

    @command(name="import")
    def import_tree(
        self,
        file: Annotated[Path, typer.Argument(help="An exported tree (JSON).")],
        name: Annotated[str, typer.Option(help="Default: the name in the file.")] = "",
        as_json: AsJson = False,
    ) -> None:
        """Import an exported file as version 1 of a new tree."""
        version, notice = imports.import_tree(read_file(file), COMMAND_ACTOR, name=name)
        _report("Imported", version, as_json, edited=bool(notice))
        if notice:
            print(
                f"{notice} It is imported as a new, changed tree.", file=sys.stderr if as_json else sys.stdout
            )

    @command(name="import-cards")
    def import_cards(
        self,
        name: Name,
        file: Annotated[Path, typer.Argument(help=playbooks.HINT)],
        tier: Annotated[
            str, typer.Option(help="Used for cards for which the file gives none.")
        ] = imports.Place.tier,
        domain: Annotated[
            str, typer.Option(help="Used for cards for which the file gives none.")
        ] = imports.Place.domain,
        type: Annotated[
            str, typer.Option(help="Used for cards for which the file gives none.")
        ] = imports.Place.type,
        learned_on: Annotated[
            str, typer.Option(metavar="DATASET", help="The dataset that the cards were learned on.")
        ] = "",
        split: Annotated[str, typer.Option(help="Only this split of that dataset.")] = "",
        create_domains: Annotated[
            bool, typer.Option("--create-domains", help="Create the file's domains that the tree lacks.")
        ] = False,
        dry_run: Annotated[
            bool, typer.Option("--dry-run", help="Show the cards, and store nothing.")
        ] = False,
        as_json: AsJson = False,
    ) -> None:
        """Import cards as proposals that wait for review."""
        result = imports.import_cards(
            trees.find(name),
            read_file(file, playbooks.MAX_BYTES),
            file.name,
            COMMAND_ACTOR,
            default=imports.Place(tier, domain, type),
            learned_on=imports.problems_of(store.find(learned_on) if learned_on else None, split),
            create_domains=create_domains,
            dry_run=dry_run,
        )
        if as_json:
            fields = {
                "cards": [vars(draft) for draft in result.drafts],
                "already_there": result.already_there,
                "warnings": result.warnings,
                "unused": [{"where": each.where, "text": each.text} for each in result.unused],
                "missing_domains": result.missing_domains,
                "new_domains": result.new_domains,
            }
            print(json.dumps(fields, indent=2))
            return
        if dry_run:
            for draft in result.drafts:
                print(f"{draft.tier} · {draft.domain} · {draft.type}: {draft.title}")
        for warning in result.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        if result.missing_domains:
            print(f"--create-domains adds {', '.join(result.missing_domains)}.", file=sys.stderr)
        for each in result.unused:
            print(f"Not used: {each}", file=sys.stderr)
        print(f"{result.summary} Next, review the proposals." if result.batch else result.summary)


def _report(done: str, version: Version, as_json: bool, **more: object) -> None:
    if as_json:
        fields = {"name": version.tree.name, "version": version.number, "hash": version.snapshot_id}
        print(json.dumps({**fields, "cards": version.card_count, **more}))
    else:
        cards = f"{version.card_count:,} card{pluralize(version.card_count)}"
        print(f"{done} {version}: {cards}, hash {version.snapshot_id}")


def _suggested(dataset: str | None, endpoint: str) -> task_suggestion.SuggestedTask:
    if not dataset:
        raise InvalidInput("--suggest-with needs the dataset to read: add --for DATASET.")
    job = task_suggestion.launch(store.find(dataset), endpoints.find(endpoint), ACTOR)
    if status := follow(job):
        sys.exit(status)
    return task_suggestion.result(job)
