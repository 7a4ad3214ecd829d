"""Every address that can be read, found from the URL patterns so that none is forgotten."""

import json
import re
from urllib.parse import urlsplit

from django.core.files.base import ContentFile
from django.test import Client
from django.urls import get_resolver

from benchmarks.workspace.building import ADA, NAME
from benchmarks.workspace.prose import COMMON_WORD, RARE_WORD, Prose
from benchmarks.workspace.timing import begin
from cards.models import Tree
from kace_web.accounts import links, tokens, users
from kace_web.traffic import inbox
from learner.models import Consultation, Measurement, Trial
from solver.datasets.imports import uploads
from solver.models import Dataset, Endpoint, Job

_FLAGS = [f"flag={flag}" for flag in ("none", "any", "budget", "duplicate", "leak")]
_BLOCK = "tier=HS&domain=algebra"
# The query strings to time. "" is the plain address, and the default for a route that is not listed.
QUERIES = {
    "trees/<int:pk>/review/": ["", *_FLAGS, "round={last_round}&tier=HS&domain=algebra"],
    "trees/<int:pk>/proposals/": ["", *_FLAGS[:2], "state=rejected", "state=accepted&author=teacher"],
    "trees/<int:pk>/cards/": ["", "q={common}", "q={rare}", _BLOCK],
    "trees/<int:pk>/activity/": ["", "who=bob"],
    "trees/<int:pk>/cards/new/": ["", "trace={traces}"],
    "trees/<int:pk>/versions/diff/": ["", "old=1", "old=1&new={last_version}"],
    "cards/<int:pk>/": ["", "version={last_version}"],
    "cards/<int:pk>/merge/": ["with={other_card}"],
    "proposals/<int:pk>/replaceable/": ["", "q={common}"],
    "versions/<int:pk>/export/": ["", "problems=1", "format=md", "format=csv", "format=html"],
    "datasets/<int:pk>/": ["", "q={common}", "q={rare}", "split=train&subject=algebra&level=4-5"],
    "datasets/<int:pk>/duplicates/": ["", "withheld=1"],
    "datasets/<int:pk>/export/": ["", "format=csv&split=test"],
    "runs/<int:pk>/": ["", "outcome=wrong&tier=HS&domain=algebra", "outcome=cut-off", "search={rare}"],
    "runs/<int:pk>/export/": ["", "format=csv&outcome=wrong"],
    "trials/new/": ["card={cards}", "proposal={proposals}"],
    "traffic/": ["", "days=1", "days=90&served={trees}@prod&key={keys}"],
    "requests/": ["", "outcome=wrong", "outcome=failed&served={trees}@prod"],
    "trees/<int:pk>/labels/<str:name>/move/": ["", "method=lean"],
    "api/trees/<int:pk>/block/": [_BLOCK],
    "api/trees/<int:pk>/cards/": ["", "search={rare}"],
    "api/trees/<int:pk>/proposals/": ["", "state=pending&page_size=200", *_FLAGS[:2]],
    "api/trees/<int:pk>/activity/": ["", "actor=bob&kind=reject"],
    "api/trees/<int:pk>/diff/": ["", "old=1&new={last_version}"],
    "api/datasets/<int:pk>/problems/": ["", "search={common}", "split=train&subject=algebra&level=4-5"],
    "api/datasets/<int:pk>/duplicates/": ["", "withheld=true"],
    "api/runs/<int:pk>/traces/": ["", "outcome=wrong&tier=HS&domain=algebra"],
}
# Routes whose content depends on the kind of job.
JOB_KINDS = {
    "jobs/<int:pk>/": ["learning", "evaluation", "comparison", "trial", "effects"],
    "api/jobs/<int:pk>/": ["learning", "evaluation", "comparison", "trial", "effects"],
    "jobs/<int:pk>/table/": ["comparison"],
}
_ONLY_BEFORE_SETUP = "welcome/setup/<slug:secret>/"
_ARGUMENT = re.compile(r"([\w-]+)/<[^>]+>")


def admin_client():
    user = users.find_user(ADA.name)
    headers = {"Host": "localhost", "Authorization": f"Bearer {tokens.create_token(user)}"}
    client = Client(raise_request_exception=False, headers=headers)
    client.force_login(user)
    return client


def samples():
    """Maps the word before each URL argument to the id of the row that is slowest to show."""
    tree, dataset, user = (
        Tree.objects.get(name=NAME),
        Dataset.objects.get(name=NAME),
        users.find_user(ADA.name),
    )
    jobs = dict(Job.objects.order_by("-pk").values_list("kind", "pk"))
    run, round_ = Job.objects.get(pk=jobs["evaluation"]).runs.get(), tree.rounds.latest("number")
    proposal = tree.proposals.filter(state="pending").earliest("pk")
    trace, version = proposal.traces.order_by("-attempt_count", "pk").first(), tree.versions.latest("number")
    rows = "".join(
        json.dumps({"problem": each.text, "answer": "1"}) + "\n" for each in Prose(1).problems(500)
    )
    things = {
        "trees": tree,
        "datasets": dataset,
        "users": user,
        "runs": run,
        "rounds": round_,
        "proposals": proposal,
        "traces": trace,
        "versions": version,
        "problems": trace.problem,
        "attempts": trace.attempts.last(),
        "cards": tree.cards.earliest("number"),
        "other_card": tree.cards.latest("number"),
        "domains": tree.domains.first(),
        "decisions": tree.decisions.last(),
        "batches": proposal.batch,
        "skipped": dataset.additions.get(),
        "sources": dataset.additions.get(),
        "tokens": user.tokens.first(),
        "endpoints": Endpoint.objects.first(),
        "consultations": Consultation.objects.last(),
        "measurements": Measurement.objects.first(),
        "trials": Trial.objects.first(),
        "keys": tree.keys.first(),
        "requests": inbox.waiting(tree).first(),
    }
    return {
        **{name: thing.pk for name, thing in things.items()},
        **jobs,
        "jobs": jobs["learning"],
        "comparisons": jobs["comparison"],
        "labels": "prod",
        "models": f"{NAME}@prod",
        "import": uploads.stage_files([ContentFile(rows.encode(), "problems.jsonl")]).token,
        "password": links.password_path(user).split("/")[-2],
        "login": links.login_path(user).split("/")[-2],
        "last_round": round_.number,
        "last_version": version.number,
        "common": COMMON_WORD,
        "rare": RARE_WORD,
    }


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(pattern.pattern)
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, route)
        # An empty expression catches unknown addresses.
        elif pattern.pattern.regex.pattern and route != _ONLY_BEFORE_SETUP:
            yield route


def addresses(known):
    """Pairs of a name, which is the same in every workspace, and an address."""
    found = list(dict.fromkeys(routes()))
    if gone := (QUERIES.keys() | JOB_KINDS.keys()) - set(found):
        raise LookupError(f"These routes are listed but do not exist: {sorted(gone)}")
    for route in found:
        if missing := set(_ARGUMENT.findall(route)) - known.keys():
            raise LookupError(f"{route} has no sample argument. Add {sorted(missing)} to samples().")
        for kind in JOB_KINDS.get(route, [""]):
            values = known | {"jobs": known[kind or "jobs"]}
            path = _ARGUMENT.sub(lambda word, values=values: f"{word[1]}/{values[word[1]]}", route)
            for query in QUERIES.get(route, [""]):
                suffix = f"?{query}" if query else ""
                name = "/" + re.sub("<[^>]+>", kind or "N", route) + suffix
                yield name, "/" + path + suffix.format(**known)


def last_page(address, response):
    """The address of the last page, if the response is the first of several pages."""
    if response.streaming:
        return None
    joined = address + ("&" if urlsplit(address).query else "?")
    if response.get("Content-Type") != "application/json":
        return f"{joined}page=999999" if b"page=2" in response.content else None
    body = response.json()
    if isinstance(body, dict) and body.get("next") and "results" in body:
        return f"{joined}page={-(-body['count'] // len(body['results']))}"
    return None


def readable(client, known, wanted=lambda name: True):
    """Those of `addresses` that take GET, each followed by its last page. Each is requested once first."""
    for name, address in addresses(known):
        if wanted(name) and (response := client.get(address)).status_code != 405:
            begin(response)
            yield name, address
            if last := last_page(address, response):
                yield f"{name} (last page)", last
