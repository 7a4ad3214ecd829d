import sys
from collections import Counter
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from cards import trees
from cards.models import Proposal
from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import follow
from learner import curves, estimates, evaluations, reports
from learner.models import Round
from learner.plans import TEACHINGS, LearningPlan, own_validation
from learner.prompting import PROMPT_LIMIT
from learner.rounds import launch
from solver.datasets import store
from solver.jobs import Caps
from solver.models import Job
from solver.progress import calls_used


class Command(KaceCommand):
    help = "Run learning rounds on a tree. Exits with 3 when a round waits for review."

    def handle(
        self,
        tree: Annotated[str, Argument()],
        dataset: Annotated[str, Option(help="The dataset whose train split is learned from.")],
        solver: options.Solver,
        teacher: options.Teacher = None,
        curator: options.Curator = None,
        classifier: options.Classifier = None,
        rounds: options.Rounds = 1,
        autopilot: Annotated[bool, Option("--autopilot", help="Accept what passes the checks.")] = False,
        limit: options.Limit = None,
        new_batches: Annotated[bool, Option("--new-batches", help="Take a new sample each round.")] = False,
        learn_from_es: Annotated[
            bool, Option("--learn-from-es", help="Teach MS from confidently wrong ES exits too.")
        ] = False,
        opinions: Annotated[bool, Option(help="Ask a model to check each proposal.")] = True,
        trial_calls: Annotated[int, Option(help="Try each phase's proposals, in this many calls.")] = 0,
        validation: Annotated[
            str | None,
            Option(help="The dataset to validate each round on. Default: --dataset, if it has that split."),
        ] = None,
        no_validation: Annotated[
            bool, Option("--no-validation", help="End rounds with no evaluation.")
        ] = False,
        teaching: Annotated[str, Option(help=", ".join(TEACHINGS))] = "distilled",
        prompt_limit: Annotated[
            int, Option(help="Characters in a teacher's or curator's prompt.")
        ] = PROMPT_LIMIT,
        max_calls: options.MaxCalls = None,
        max_tokens: options.MaxTokens = None,
        max_cost: options.MaxCost = None,
        fresh: options.Fresh = False,
        pilot: options.Pilot = False,
        estimate: options.EstimateOnly = False,
        as_json: options.Json = False,
    ) -> None:
        problems = store.find(dataset)
        validated_on = store.find(validation).pk if validation else own_validation(problems)
        plan = LearningPlan(
            trees.find(tree).pk,
            problems.pk,
            rounds=rounds,
            autopilot=autopilot,
            limit=limit,
            new_batches=new_batches,
            learn_from_es=learn_from_es,
            opinions=opinions,
            trial_calls=trial_calls,
            validation=None if no_validation else validated_on,
            teaching=teaching,
            prompt_limit=prompt_limit,
        )
        models = options.models(solver, teacher=teacher, curator=curator, classifier=classifier)
        caps = Caps(max_calls, max_tokens, max_cost)
        if pilot and not estimate:
            status = follow(job := evaluations.launch_learning_pilot(plan, models, ACTOR, caps))
            printing.show_evaluation(job, as_json=as_json)
        printing.show_estimate(estimates.of_learning(plan, models, fresh), only=estimate, as_json=as_json)
        if estimate:
            return
        if not pilot:
            status = follow(job := launch(plan, models, ACTOR, caps, fresh))
            _show(job, as_json)
        sys.exit(status)


def _summary(round_: Round) -> dict[str, Any]:
    proposals = Proposal.objects.filter(tree=round_.tree_id, batch__round_number=round_.number)
    counts = Counter(proposals.values_list("batch__kind", "state"))
    runs = {name: getattr(round_, name) for name in ("first_pass", "second_pass", "validation")}
    flips = curves.flips(round_)
    return {
        "number": round_.number,
        "phase": round_.phase,
        **{name: run and reports.report(run) for name, run in runs.items()},
        **{
            kind: {state: counts[kind, state] for state in Proposal.State.values}
            for kind in ("add", "refine")
        },
        "set_aside": round_.notes.get("add", {}).get("set_aside", {}),
        "unusable_replies": round_.consultations.exclude(fault="").filter(proposed=0).count(),
        "changed_on_a_new_draw": flips and asdict(flips),
    }


def _show(job: Job, as_json: bool) -> None:
    summaries = [_summary(round_) for round_ in job.rounds.order_by("pk")]
    if as_json:
        return printing.print_json(
            {
                **printing.job_facts(job),
                "calls_used": calls_used(job),
                "calls_paid": job.calls_paid,
                "rounds": summaries,
            }
        )
    for summary in summaries:
        print(f"Round {summary['number']}")
        for name in ("first_pass", "add", "second_pass", "refine", "validation"):
            label, found = name.replace("_", " ").capitalize(), summary[name]
            if found and found.get("accuracy") is not None:
                print(f"  {label}: {found['accuracy']:.1%} right, of {found['traces']:,}")
            elif found and name in ("add", "refine"):
                print(
                    f"  {label.upper()}: " + ", ".join(f"{count} {state}" for state, count in found.items())
                )
        if flips := summary["changed_on_a_new_draw"]:
            changes = (
                "{now_right} of {wrong_before} wrong became right, "
                "{now_wrong} of {right_before} right became wrong"
            )
            print(f"  Changed on a new draw: {changes.format(**flips)}")
        for reason, count in summary["set_aside"].items():
            print(f"  Not shown to the teacher: {count} ({reason})")
        if summary["unusable_replies"]:
            print(f"  Teacher and curator replies that could not be used: {summary['unusable_replies']}")
        for warning in summary["first_pass"]["warnings"] if summary["first_pass"] else ():
            print(f"  Warning: {warning}")
    return print(f"Calls used {calls_used(job):,}, newly paid {job.calls_paid:,}")
