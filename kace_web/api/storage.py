"""The sizes of the workspace, archiving, and getting space back."""

from rest_framework import serializers as s
from rest_framework.request import Request

from cards import trees
from cards.models import Tree
from kace_web.api.framework.access import actor_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, find, whole
from kace_web.models import Role
from kace_web.storage import cleaning, deleting
from kace_web.storage.sizes import Sizes, sizes
from solver.datasets import archiving
from solver.models import Dataset, Job

routes = Routes("Storage")


class StorageSizes(s.Serializer):
    """In bytes. Those that may be null are null on PostgreSQL."""

    database = s.IntegerField()
    parts = s.DictField(child=s.IntegerField(), help_text="On SQLite, estimated from a sample of rows.")
    reusable = s.IntegerField(allow_null=True, help_text="Free inside the database's file.")
    log = s.IntegerField(allow_null=True, help_text="The write-ahead log.")
    disk_free = s.IntegerField(allow_null=True)
    upgrade_copies = s.IntegerField(help_text="The copies that upgrades left in the data folder.")


class CleaningChoice(Input):
    days = whole(0, cleaning.MAX_DAYS, help_text="Only what is older than this.")
    replies = s.BooleanField(default=False, help_text="Prune replies.")
    jobs = s.BooleanField(default=False, help_text="Delete jobs.")


class Cleaned(s.Serializer):
    size = s.IntegerField(help_text="About how many bytes it frees.")
    jobs = s.IntegerField(source="deletion.jobs")
    traces = s.IntegerField(source="deletion.traces")
    jobs_kept = s.IntegerField(help_text="As old, but evidence.")
    replies = s.IntegerField(source="pruning.replies")
    replies_kept = s.IntegerField(source="pruning.kept", help_text="As old, but evidence or in use.")
    tokens = s.IntegerField(source="pruning.tokens", help_text="Those that can no longer be reused.")
    cost = s.FloatField(
        source="pruning.cost", allow_null=True, help_text="Theirs, at the average price paid."
    )


@routes.get("storage/", gives=StorageSizes, role=Role.ADMIN)
def get_sizes(request: Request) -> Sizes:
    """See what takes the space."""
    return sizes()


@routes.post("storage/clean/preview/", body=CleaningChoice, gives=Cleaned, role=Role.ADMIN)
def preview_cleaning(request: Request, body: Data) -> cleaning.Cleaning:
    """See the space that cleaning would gain, and the reuse that it would lose."""
    return cleaning.clean(cleaning.days_ago(body.pop("days")), **body, preview=True)


@routes.post("storage/clean/", body=CleaningChoice, gives=Cleaned, role=Role.ADMIN)
def clean_storage(request: Request, body: Data) -> cleaning.Cleaning:
    """Prune old replies and delete old jobs. Evidence for cards and frozen versions stays."""
    return cleaning.clean(cleaning.days_ago(body.pop("days")), **body, preview=False)


@routes.delete("jobs/<int:pk>/", role=Role.ADMIN)
def delete_job(request: Request, pk: int) -> None:
    """Delete a job that has ended, unless it is evidence. Its replies stay."""
    deleting.delete_job(find(Job, pk))


@routes.post("trees/<int:pk>/archive/")
def archive_tree(request: Request, pk: int) -> None:
    """Take a tree out of the pages' lists and menus. Its labels are still served."""
    trees.set_archived(find(Tree, pk), True, actor_of(request))


@routes.delete("trees/<int:pk>/archive/")
def unarchive_tree(request: Request, pk: int) -> None:
    """Bring an archived tree back."""
    trees.set_archived(find(Tree, pk), False, actor_of(request))


@routes.post("datasets/<int:pk>/archive/")
def archive_dataset(request: Request, pk: int) -> None:
    """Take a dataset out of the pages' lists and menus."""
    archiving.set_archived(find(Dataset, pk), True)


@routes.delete("datasets/<int:pk>/archive/")
def unarchive_dataset(request: Request, pk: int) -> None:
    """Bring an archived dataset back."""
    archiving.set_archived(find(Dataset, pk), False)
