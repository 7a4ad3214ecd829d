"""The runs and traces that cards and frozen versions rest on. Nothing deletes or prunes them."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from cards.models import Proposal, TreeRun, Version
from learner.models import Measurement, MethodProposal, Round, Trial
from solver.grading import regrading
from solver.models import Dataset, Job, Run, Trace

_FOR_A_VERSION = "it measured a frozen version"
_FOR_A_CARD = "it is evidence for a card or a proposal"


def traces() -> QuerySet[Trace]:
    """Rejected proposals count too, since a rejection can be undone."""
    return Trace.objects.filter(pk__in=Proposal.traces.through.objects.values("trace"))


def runs(among: QuerySet[Job]) -> dict[int, str]:
    """The ids of those jobs' runs that are evidence as a whole, with the reason."""
    # A version's arm in a comparison means nothing without the other arms.
    named = TreeRun.objects.filter(version__isnull=False).values("run__job")
    same_content = Q(tree_run__isnull=False, snapshot__in=Version.objects.values("snapshot"))
    measuring = Run.objects.filter(Q(job__in=named) | same_content, job__in=among)
    found = dict.fromkeys(measuring.values_list("pk", flat=True), _FOR_A_VERSION)
    for rows in (Trial.objects.only("plan"), Measurement.objects.only("experiments")):
        found |= {run: _FOR_A_CARD for measured in rows.filter(job__in=among) for run in measured.run_ids}
    methods = MethodProposal.objects.filter(round__job__in=among).values_list("old_run", "run")
    return found | {run: _FOR_A_CARD for pair in methods for run in pair}


def jobs(among: QuerySet[Job]) -> dict[int, str]:
    """The ids of those that hold any evidence, with the reason."""
    proposed = Proposal.objects.filter(batch__tree=OuterRef("tree"), batch__round_number=OuterRef("number"))
    reasons, all_runs = runs(among), Run.objects.filter(job__in=among)
    found = {job: reasons[run] for run, job in all_runs.values_list("pk", "job") if run in reasons}
    for rows in (Round.objects.filter(Exists(proposed)), Trial.objects.all(), Measurement.objects.all()):
        found |= dict.fromkeys(rows.filter(job__in=among).values_list("job", flat=True), _FOR_A_CARD)
    for job in among.filter(kind=regrading.KIND).exclude(state=Job.State.DONE):
        if job == regrading.incomplete(Dataset(pk=job.arguments["dataset"])):
            found[job.pk] = "it shows that a dataset is only partly regraded"
    cited = traces().filter(run__job__in=among).values_list("run__job", flat=True).distinct()
    return found | dict.fromkeys(cited, _FOR_A_CARD)
