"""Prints estimates and results, as text or as JSON."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kace_web.management.following import say
from learner import comparisons, reports, tables
from solver.estimates import Estimate
from solver.models import Job


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    # A pipe has no width to fit.
    (console if console.is_terminal else Console(width=250)).print(table)


def show_estimate(estimate: Estimate, *, only: bool, as_json: bool) -> None:
    figures = estimate.as_json()
    if only and as_json:
        return print_json(figures)
    parts = ["{:,} to {:,} {}".format(*figures[name], name) for name in ("calls", "tokens")]
    parts += ["cost {:,.2f} to {:,.2f}".format(*figures["cost"])] if figures["cost"] else []
    text = f"Estimate: {', '.join(parts)}."
    if figures["calls_stored"]:
        text += f" About {figures['calls_stored']:,} more calls are stored, and free."
    if not estimate.from_history:
        text += " This endpoint has no history, so the range is wide; --pilot narrows it."
    return print(text) if only else say(text)


def job_facts(job: Job) -> dict[str, Any]:
    return {"job": job.pk, "state": job.state, "notice": job.notice}


def show_report(report: dict[str, Any]) -> None:
    print(report["title"] + ("" if report["complete"] else " (unfinished)"))
    if report["accuracy"] is None:
        return print("No problem was solved.")
    interval = " (95% interval {:.1%} to {:.1%})".format(*report["interval"]) if report["interval"] else ""
    repeats = f", {report['repeats']} times each" if report["repeats"] > 1 else ""
    print(f"Accuracy {report['accuracy']:.1%}{interval} on {report['problems']:,} problems{repeats}")
    each = report["for_each_problem"]
    cost = "" if each["cost"] is None else f", cost {each['cost']:.4f}"
    print(f"For each problem: {each['calls']:.2f} calls, {each['output_tokens']:,.0f} output tokens{cost}")
    print(
        f"Calls used {report['calls_used']:,}, newly paid {report['calls_paid']:,}; "
        f"replies cut off {report['cut_off']:,}"
    )
    if report.get("concordance") is not None:
        print(f"Concordance {report['concordance']:.1%}. {report['concordance_rule']}")
    if report["set_uses"]:
        print(f"Evaluations on this set so far: {report['set_uses']:,}")
    if blocks := [block for block in report["by_block"] if block["tier"]]:
        print()
        rows = ([b["tier"], b["domain"], b["traces"], b["wrong"], f"{b['accuracy']:.1%}"] for b in blocks)
        print_table(["Exit", "Domain", "Traces", "Wrong", "Accuracy"], rows)
    for warning in report["warnings"]:
        print(f"Warning: {warning}")


def show_comparison(job: Job, rows: list[dict[str, Any]], *, as_json: bool, note: str = "") -> None:
    if as_json:
        return print_json({**job_facts(job), "calls_paid": job.calls_paid, "arms": rows})
    if rows:
        print_table(*comparisons.table(rows))
        print(f"\n{tables.legend(rows)}")
        print(f"Calls used {sum(row['calls_used'] for row in rows):,}, newly paid {job.calls_paid:,}. {note}")
    for row in rows:
        for warning in row["warnings"]:
            print(f"Warning ({row['arm']}): {warning}")


def show_evaluation(job: Job, *, as_json: bool) -> None:
    run = job.runs.first()
    report = reports.report(run) if run else {}
    if as_json:
        print_json({**job_facts(job), **report})
    elif run:
        show_report(report)
