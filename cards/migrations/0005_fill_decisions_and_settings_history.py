import re

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Count, Max, OuterRef, Q, Subquery

SETTINGS = "name description budget method trust_labels prompts task answer_kind card_types"


def fill_decisions(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Proposals that were decided together shared a UUID, `step`."""
    Decision, Proposal, Revision = (
        apps.get_model("cards", name) for name in ("Decision", "Proposal", "Revision")
    )
    steps = Proposal.objects.filter(step__isnull=False).values("step", "tree", "decided_by", "decider_kind")
    steps = steps.annotate(
        at=Max("decided"),
        queued=Count("pk", filter=Q(direct=False)),
        accepted=Count("pk", filter=Q(state="accepted")),
    )
    members: dict[object, list[int]] = {}
    for step, pk in Proposal.objects.filter(step__isnull=False).values_list("step", "pk"):
        members.setdefault(step, []).append(pk)
    for step in list(steps.order_by("at")):
        kind = "direct" if not step["queued"] else "accepted" if step["accepted"] else "rejected"
        decision = Decision.objects.create(
            tree_id=step["tree"], kind=kind, actor=step["decided_by"], actor_kind=step["decider_kind"]
        )
        Proposal.objects.filter(pk__in=members[step["step"]]).update(decision=decision)
    written = Revision.objects.filter(proposal=OuterRef("pk")).order_by("-number").values("pk")[:1]
    Proposal.objects.filter(state="accepted").update(result=Subquery(written))
    reopened = Proposal.objects.filter(action="add", base__active=False).exclude(state="accepted")
    Revision.objects.filter(pk__in=reopened.values("base")).update(withdrawn=True)


def fill_trees(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for tree in apps.get_model("cards", "Tree").objects.all():
        tree.versions.update(tree_name=tree.name)
        values = {name: getattr(tree, name) for name in SETTINGS.split()}
        tree.settings_revisions.create(number=1, values=values)
        for event in tree.events.filter(kind="undo", text__startswith="undid round ").order_by("pk"):
            number = int(re.findall(r"\d+", event.text)[0])
            tree.batches.filter(round_number=number).update(undone=event.created, undone_by=event.actor)
        for domain in tree.domains.filter(retired=True, successor__isnull=False):
            today = domain
            while today.retired and today.successor:
                today = today.successor
            tree.proposals.filter(domain=domain, direct=False).update(domain=today)
    # PostgreSQL alters no table while checks of its foreign keys are waiting.
    schema_editor.connection.check_constraints(["cards_proposal"])


class Migration(migrations.Migration):
    dependencies = [("cards", "0004_decisions_and_settings_history")]

    operations = [
        migrations.RunPython(fill_decisions),
        migrations.RunPython(fill_trees),
        migrations.RemoveField(model_name="proposal", name="step"),
    ]
