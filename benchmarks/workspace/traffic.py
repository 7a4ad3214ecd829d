"""Gives a workspace's tree a month of served requests, a candidate, keys and a full inbox."""

from datetime import timedelta

from django.utils import timezone

from cards import deployments
from kace_web.accounts import keys
from kace_web.models import KeptText, ServedRequest
from kace_web.traffic import inbox, recording, retention
from solver.bulk import chunks
from solver.engine.policy import EXITS

DAYS = 30


def serve(label, count, prose, actor):
    """One request in ten has its text kept."""
    tree, now = label.tree, timezone.now()
    label = deployments.set_candidate(
        label, tree.versions.earliest("number"), 10, actor, deployments.Choice(method="lean")
    )
    retention.configure_label(label, actor, keep_text_days=2 * DAYS)
    callers = [keys.create(f"program {number}", actor.name, [tree])[0] for number in range(3)]

    def record(place):
        deployment = label.candidate if prose.random() < 0.1 else label.deployment
        request = ServedRequest(
            completion_id=f"chatcmpl-{place}",
            created=now - timedelta(days=DAYS * (1 - place / count)),
            key_id=prose.choice(callers).pk,
            tree_id=tree.pk,
            label=label.name,
            deployment_id=deployment.pk,
            version_id=deployment.version_id,
            tier=prose.choice(EXITS),
            votes=2,
            attempts=prose.choice((2, 5)),
            cards=[1, 2, 3],
            calls=5,
            cost=0.01,
            seconds=prose.lognormvariate(1, 1),
        )
        if place % 10:
            return recording.Record(request)
        text = KeptText(problem=f"Request {place}. {prose.card().body}", reply=prose.reply(), answer="7")
        return recording.Record(request, text)

    for places in chunks(range(count), 5000):
        recording.store([record(place) for place in places])
    inbox.accept(inbox.waiting(tree)[0], actor.name)
