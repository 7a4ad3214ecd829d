"""`kace solve`: solves one problem with an exported tree, without a database."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from solver.engine.export import read_export
from solver.engine.files import file_text, read_file
from solver.engine.llm.calls import DEFAULT_TEMPERATURE, DEFAULT_TIMEOUT, EndpointError
from solver.engine.result import Result
from solver.errors import InvalidInput
from solver.standalone import ExportedTree

_MAX_INPUT_BYTES = 1 << 20

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


# A problem may begin with a minus char.
@app.command(context_settings={"ignore_unknown_options": True})
def solve(
    problem: Annotated[str, typer.Argument(help="The problem, or - to read it from standard input.")],
    tree: Annotated[Path, typer.Option(help="An exported tree (JSON).")],
    model: Annotated[str, typer.Option(help="The model's name at the endpoint.")],
    base_url: Annotated[str | None, typer.Option(help="Default: OPENAI_BASE_URL, or else OpenAI.")] = None,
    api_key_env: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The environment variable that holds the key. Without it, OPENAI_API_KEY is sent only "
            "to OPENAI_BASE_URL, or else only to OpenAI.",
        ),
    ] = None,
    method: Annotated[str | None, typer.Option(help="Default: the tree's own.")] = None,
    subject: Annotated[
        str, typer.Option(help="The problem's subject, if the tree uses it as the domain.")
    ] = "",
    temperature: Annotated[float, typer.Option(min=0, max=2)] = DEFAULT_TEMPERATURE,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The token limit of each reply.")] = None,
    reasoning_effort: str = "",
    timeout: Annotated[int, typer.Option(min=1, help="Seconds to wait for a reply.")] = DEFAULT_TIMEOUT,
    concurrency: Annotated[int, typer.Option(min=1, help="Maximum concurrent calls.")] = 8,
    as_json: Annotated[bool, typer.Option("--json", help="Print the full result as JSON.")] = False,
) -> None:
    """Solve one problem with an exported tree. Exits 1 if no attempt gave an answer."""
    export = read_export(read_file(tree))
    if export.edited:
        typer.echo(f"Warning: {export.edit_notice}", err=True)
    if api_key_env is not None and not os.environ.get(api_key_env):
        raise InvalidInput(
            "--api-key-env takes the name of an environment variable, and that one is not set."
        )
    if problem == "-":
        problem = file_text(sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1), _MAX_INPUT_BYTES)
    connected = ExportedTree(export).connect(
        model=model,
        base_url=base_url,
        api_key=os.environ[api_key_env] if api_key_env else None,
        concurrency=concurrency,
        method=method,
        temperature=temperature,
        max_tokens=max_tokens,
        reasoning_effort=reasoning_effort,
        timeout=timeout,
    )
    try:
        result = connected.solve(problem, subject=subject)
    except EndpointError as error:
        raise InvalidInput(str(error)) from None
    typer.echo(json.dumps(result.as_dict(), indent=2) if as_json else _report(result))
    if result.answer is None:
        cut_off = sum(attempt.finish == "length" for attempt in result.attempts)
        advice = f" {cut_off} were cut off: raise --max-tokens." if cut_off else ""
        raise InvalidInput(f"None of the {len(result.attempts)} attempts gave an answer.{advice}")


def _report(result: Result) -> str:
    attempts = (f"{one.tier} {one.answer or '(no answer)'}".strip() for one in result.attempts)
    rows = {
        "Answer": result.answer or "none",
        "Exit": f"{result.tier or 'no tiers'}, {result.votes} of {len(result.attempts)} attempts agree",
        "Domain": result.domain or "not needed",
        "Cards": "; ".join(f"#{card.number} {card.title}" for card in result.cards) or "none read",
        "Attempts": "; ".join(attempts),
        "Cost": f"{result.calls} calls, {result.input_tokens:,} tokens in, {result.output_tokens:,} out",
    }
    # A model's or a file's control characters must not reach the terminal.
    lines = (f"{name + ':':<10}{value}" for name, value in rows.items())
    return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)
