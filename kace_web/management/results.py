"""Prints what a job found, as text or as JSON."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from cards.models import Proposal
from kace_web.management.printing import print_json, print_table
from learner.job_kinds import ComparedArms, EvaluatedRun, LearnedRounds, MeasuredCards, result_of
from learner.measuring import comparisons, curves, effects, reports, tables
from learner.models import CardEffect, MethodProposal, Round
from learner.teaching import findings
from solver.datasets.imports.jobs import ImportResult
from solver.grading import judge
from solver.grading.regrading import Regraded
from solver.jobs.progress import calls_used
from solver.models import Job, Run
from solver.prices import dollars


def show_result(job: Job, as_json: bool = False) -> None:
    match result_of(job):
        case EvaluatedRun(run):
            _show_evaluation(job, run, as_json)
        case LearnedRounds(rounds):
            _show_learning(job, [_summary(round_) for round_ in rounds.order_by("pk")], as_json)
        case ComparedArms(rows, caveat):
            _show_comparison(job, rows, caveat, as_json)
        case MeasuredCards(measurement):
            facts = {**_job_facts(job), "left_out": measurement.left_out if measurement else 0}
            show_effects(effects.of_measurement(measurement) if measurement else [], facts, as_json)
        case Regraded() as regraded:
            print(regraded)
        case ImportResult(report) if report:
            print(report["summary"])
        case _:
            print(f"{job.title}: {job.state}.")


def _job_facts(job: Job) -> dict[str, Any]:
    return {"job": job.pk, "state": job.state, "notice": job.notice}


def show_effects(found: list[CardEffect], facts: dict[str, Any], as_json: bool) -> None:
    rows = [
        {
            "card_number": each.card and each.card.number,
            "proposal": each.proposal_id,
            **{name: getattr(each, name) for name in effects.PUBLISHED},
        }
        for each in found
    ]
    if as_json:
        return print_json({**facts, "effects": rows})
    if not found:
        return print("No effect is known.")
    print_table(
        ["What", "Title", "Finding", "Points", "Interval", "Pairs"],
        (
            [
                each.card or f"Proposal {each.proposal_id} ({each.action})",
                each.title,
                each.finding + (" (some blocks)" if each.partial else ""),
                f"{100 * each.value:+.1f}" if each.pairs else "",
                f"{100 * each.low:+.1f} to {100 * each.high:+.1f}" if each.pairs else "",
                each.pairs,
            ]
            for each in found
        ),
    )
    left_out = (
        f" Left out, for lack of calls or of problems: {facts['left_out']:,}."
        if facts.get("left_out")
        else ""
    )
    return print(f"\nThe intervals of one measurement hold together at 95%.{left_out}")


def _accuracy(report: dict[str, Any]) -> str:
    return reports.accuracy_text(report["accuracy"], report["accuracy_range"])


def _show_report(report: dict[str, Any]) -> None:
    print(report["title"])
    if not report["complete"]:
        return print(
            f"Unfinished: {report['traces']:,} of {report['problems'] * report['repeats']:,} solved."
        )
    if not report["traces"]:
        return print("No problem was solved.")
    interval = " (95% interval {:.1%} to {:.1%})".format(*report["interval"]) if report["interval"] else ""
    repeats = f", {report['repeats']} times each" if report["repeats"] > 1 else ""
    if report["accuracy_range"]:
        interval = f" (depending on {report['failed']:,} failed traces)"
    print(f"Accuracy {_accuracy(report)}{interval} on {report['problems']:,} problems{repeats}")
    each = report["for_each_problem"]
    cost = "" if each["cost"] is None else f", {dollars(each['cost'])}"
    print(f"For each problem: {each['calls']:.2f} calls, {each['output_tokens']:,.0f} output tokens{cost}")
    print(
        f"Calls used {report['calls_used']:,}, newly paid {report['calls_paid']:,}; "
        f"replies cut off {report['cut_off']:,}"
    )
    if judge := report["judge"]:
        cost = "" if judge["cost"] is None else f", {dollars(judge['cost'])}"
        print(f"The judge, besides: {judge['calls']:,} calls{cost}")
    if report.get("concordance") is not None:
        print(f"Concordance {report['concordance']:.1%}. {report['concordance_rule']}")
    if report["set_uses"]:
        print(f"Evaluations on this set so far: {report['set_uses']:,}")
    if blocks := [block for block in report["by_block"] if block["tier"]]:
        print()
        rows = ([b["tier"], b["domain"], b["traces"], b["wrong"], _accuracy(b)] for b in blocks)
        print_table(["Exit", "Domain", "Traces", "Wrong", "Accuracy"], rows)
    if report["by_subject"]:
        print()
        subjects = report["by_subject"].items()
        print_table(
            ["Subject", "Traces", "Accuracy"],
            ([name, s["traces"], _accuracy(s)] for name, s in subjects),
        )
    for warning in report["warnings"]:
        print(f"Warning: {warning}")


def _show_comparison(job: Job, rows: list[dict[str, Any]], note: str, as_json: bool) -> None:
    if as_json:
        return print_json({**_job_facts(job), "calls_paid": job.calls_paid, "arms": rows})
    if rows:
        print_table(*comparisons.table(rows))
        print(f"\n{tables.legend(rows)}")
        print(f"Calls used {sum(row['calls_used'] for row in rows):,}, newly paid {job.calls_paid:,}. {note}")
    for row in rows:
        for warning in row["warnings"]:
            print(f"Warning ({row['arm']}): {warning}")


def _show_evaluation(job: Job, run: Run | None, as_json: bool) -> None:
    report = reports.report(run) if run else {}
    if as_json:
        print_json({**_job_facts(job), **report})
    elif run:
        _show_report(report)
        if judge.ROLE in job.endpoints:
            print(f"The judge's calls, newly paid: {job.calls_paid - run.calls_paid:,}")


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
        "methods": findings.methods_tried(round_),
        "method_proposal": MethodProposal.objects.filter(round=round_).values("method", "state").first(),
        "routing": findings.routing_summary(round_),
        "check": findings.check_summary(round_),
    }


def _show_learning(job: Job, summaries: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        return print_json(
            {
                **_job_facts(job),
                "calls_used": calls_used(job),
                "calls_paid": job.calls_paid,
                "rounds": summaries,
            }
        )
    for summary in summaries:
        print(f"Round {summary['number']}")
        for name in ("first_pass", "add", "second_pass", "refine", "validation"):
            label, found = name.replace("_", " ").capitalize(), summary[name]
            if found and found.get("complete") and found["traces"]:
                print(f"  {label}: {_accuracy(found)} right, of {found['traces'] + found['failed']:,}")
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
        for tried in summary["methods"]:
            measured = tried["interval"] or tried["accuracy_range"]
            accuracy = f"{_accuracy(tried)} right" if measured else "no result"
            print(f"  Read as {tried['method']}: {accuracy}, {tried['calls']:.1f} calls for each problem")
        if change := summary["method_proposal"]:
            print(f"  Proposed method: {change['method']} ({change['state']})")
        for finding in filter(None, (summary["routing"], summary["check"])):
            print(f"  {finding}")
        for reason, count in summary["set_aside"].items():
            print(f"  Made no card: {count} ({reason})")
        if summary["unusable_replies"]:
            print(f"  Teacher and curator replies that could not be used: {summary['unusable_replies']}")
        for warning in summary["first_pass"]["warnings"] if summary["first_pass"] else ():
            print(f"  Warning: {warning}")
    return print(f"Calls used {calls_used(job):,}, newly paid {job.calls_paid:,}")
