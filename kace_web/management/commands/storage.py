from typing import Annotated

from django.template.defaultfilters import filesizeformat
from django_typer.management import command
from typer import Option

from kace_web.management import printing
from kace_web.management.base import KaceCommand
from kace_web.storage import cleaning
from kace_web.storage.sizes import sizes
from solver.prices import dollars
from solver.storage import files


class Command(KaceCommand):
    help = "See what takes the space, and get some back."

    @command("sizes")
    def show_sizes(self) -> None:
        """The size of the database, and of its parts."""
        found = sizes()
        rows = {
            "Database": found.database,
            **{f"  {part}": size for part, size in found.parts.items()},
            "  Free inside the file": found.reusable,
            "Write-ahead log": found.log,
            "Copies from upgrades": found.upgrade_copies or None,
            "Free on the disk": found.disk_free,
        }
        known = ((name, filesizeformat(size)) for name, size in rows.items() if size is not None)
        printing.print_table(["What", "Size"], known)

    @command()
    def clean(
        self,
        replies: Annotated[bool, Option("--replies", help="Prune replies. Results stay.")] = False,
        jobs: Annotated[bool, Option("--jobs", help="Delete jobs, with their results.")] = False,
        days: Annotated[
            int, Option(min=0, max=cleaning.MAX_DAYS, help="Only what is older than this.")
        ] = cleaning.DEFAULT_DAYS,
        yes: Annotated[bool, Option("--yes", help="Do it. Without this, it is only a preview.")] = False,
    ) -> None:
        """Prune old replies and delete old jobs. Evidence for cards and frozen versions stays."""
        found = cleaning.clean(cleaning.days_ago(days), jobs=jobs, replies=replies, preview=not yes)
        pruned, deleted = found.pruning, found.deletion
        if replies:
            cost = f", about {dollars(pruned.cost)}" if pruned.cost else ""
            print(
                f"Replies: {pruned.replies:,} go, and {pruned.kept:,} old ones stay, as evidence or in use."
            )
            print(f"Reuse lost: {pruned.tokens:,} tokens{cost}.")
        if jobs:
            print(
                f"Jobs: {deleted.jobs:,} go, with {deleted.traces:,} traces, "
                f"and {found.jobs_kept:,} stay as evidence."
            )
        print(f"Space gained: about {filesizeformat(found.size)}.")
        print("Done." if yes else "Nothing was changed. Add --yes to do it.")

    @command()
    def compact(self) -> None:
        """Write the database anew, without its free space. Stop KACE first: all writes wait for it."""
        before = sizes().database
        files.compact()
        print(f"The database went from {filesizeformat(before)} to {filesizeformat(sizes().database)}.")
