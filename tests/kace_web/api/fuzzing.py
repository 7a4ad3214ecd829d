"""Keeps generated requests harmless, and points them at rows that exist."""

import zlib

from django.db.models import Model

from cards.models import Batch, Card, Domain, Proposal, Tree, Version
from learner.models import Measurement, Round, Trial
from solver.models import Dataset, Endpoint, Job, Problem, Run, Trace

TABLES: dict[str, type[Model]] = {
    **{
        f"{table.__name__.lower()}s": table for table in (Card, Domain, Proposal, Tree, Version, Round, Trial)
    },
    **{f"{table.__name__.lower()}s": table for table in (Dataset, Endpoint, Job, Problem, Run, Trace)},
    "measurements": Measurement,
    "batches": Batch,
    "comparisons": Job,
}
REFERENCES = {
    **dict.fromkeys(("solver", "teacher", "curator", "classifier", "embedder", "endpoint"), Endpoint),
    **dict.fromkeys(("dataset", "validation", "train_dataset"), Dataset),
    **dict.fromkeys(("card", "other", "in_place_of"), Card),
    **{"tree": Tree, "version": Version, "proposal": Proposal, "into": Domain, "run": Run},
}


def pin(case, model_url):
    """A generated base URL must never be connected to."""
    if case.path.startswith("/api/endpoints/"):
        if isinstance(case.body, dict) and isinstance(case.body.get("base_url"), str):
            case.body = case.body | {"base_url": model_url}
        elif isinstance(case.body, bytes):
            case.body = b"{"


def aim(case):
    """Nearly every generated id would otherwise end in a 404, before any of the product has run."""
    table = TABLES.get(case.path.split("/")[2])
    if table and "id" in (case.path_parameters or {}):
        case.path_parameters["id"] = _existing(table, case.path_parameters["id"])
    if isinstance(case.body, dict):
        known = case.body.keys() & REFERENCES
        case.body = case.body | {name: _existing(REFERENCES[name], case.body[name]) for name in known}
        if isinstance(case.body.get("domain"), str):
            case.body["domain"] = "any"
        if table is Card and type(case.path_parameters["id"]) is type(case.body.get("revision")) is int:
            case.body["revision"] = Card.objects.get(pk=case.path_parameters["id"]).latest.number


def _existing(table, generated):
    ids = list(table.objects.order_by("pk").values_list("pk", flat=True))
    return (
        ids[zlib.crc32(str(generated).encode()) % len(ids)] if type(generated) is int and ids else generated
    )
