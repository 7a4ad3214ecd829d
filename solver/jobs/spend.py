"""What a job saved, and the prices that it lacked at its launch."""

from django.db.models import F

from solver import endpoints
from solver.jobs.tallies import Sums, Tally
from solver.models import Endpoint, Job


def is_known(job: Job) -> bool:
    """Whether its cost is: from prices, or from what its server said that it charged."""
    return bool(job.cost_paid) or any(map(endpoints.is_priced, job.endpoints.values()))


def savings(job: Job) -> dict[str, float] | None:
    """In dollars, and None without prices. Reuse counts only in runs, and at what the replies once cost."""
    if not is_known(job):
        return None
    known = job.runs.filter(new_replies_cost__isnull=False).only("job", "tally", "new_replies_cost")
    reuse = sum(max(Tally.of(run).total.cost - (run.new_replies_cost or 0), 0) for run in known)
    return {"reuse": round(reuse, 9), "caching": job.saved_by_caching, "flex": job.saved_by_flex}


def take_up_new_prices(job: Job) -> None:
    """Gives the job's unpriced endpoints the prices that they have now. Call it in a transaction."""
    if all(map(endpoints.is_priced, job.endpoints.values())):
        return
    job.refresh_from_db(from_queryset=Job.objects.select_for_update(no_key=True))
    current = Endpoint.objects.in_bulk([used["id"] for used in job.endpoints.values()])
    for role, used in job.endpoints.items():
        if not endpoints.is_priced(used) and (endpoint := current.get(used["id"])):
            used |= {name: getattr(endpoint, name) for name in endpoints.PRICES}
            if role.startswith("solver") and endpoints.is_priced(used):
                _price_earlier_calls(job, role, endpoints.cost(used, 1, 0), endpoints.cost(used, 0, 1))
    job.save(update_fields=["endpoints", "cost_paid"])


def _price_earlier_calls(job: Job, role: str, input_price: float, output_price: float) -> None:
    """Only the sum of the paid tokens is known, so it is split as the finished traces' tokens are."""
    used, several_solvers = Sums(), sum(name.startswith("solver") for name in job.endpoints) > 1
    for run in job.runs.select_for_update(no_key=True).order_by("pk"):
        if run.role("solver") != role:
            continue
        cost = F("input_tokens") * input_price + F("output_tokens") * output_price
        run.traces.filter(cost=0).update(cost=cost)
        tally = Tally.counted(run)
        run.tally, run.new_replies_cost, used = tally.as_json(), None, used + tally.total
        run.save(update_fields=["tally", "new_replies_cost"])
    if several_solvers:
        job.cost_paid += used.input_tokens * input_price + used.output_tokens * output_price
        return
    read = used.input_tokens / (used.input_tokens + used.output_tokens or 1)
    job.cost_paid = job.cost_paid or job.tokens_paid * (read * input_price + (1 - read) * output_price)
