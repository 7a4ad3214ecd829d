"""A version as a file: JSON for programs, a Markdown handbook for people, CSV for spreadsheets."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

from cards import learned_on, provenance, versions
from cards.actors import Actor
from cards.exchange.playbooks.markdown import card_section
from cards.history import log
from cards.models import Event, Version
from solver.engine import tree as engine
from solver.engine.export import Export, SourceProblem
from solver.engine.reading import Block
from solver.errors import InvalidInput
from solver.spreadsheets import csv_lines

CONTENT_TYPES = {"json": "application/json", "md": "text/markdown", "csv": "text/csv"}
EXPORTED = "export"
_COLUMNS = ("number", "title", "use_when", "body", "type", "tier", "domain")
_LAZY_FIELDS = {"provenance", "problems"}
_PIECES_AT_A_TIME = 5_000


class File(NamedTuple):
    name: str
    content_type: str
    chunks: Iterable[bytes]


def export_file(version: Version, format: str = "json", *, with_problems: bool = False) -> File:
    if format not in CONTENT_TYPES:
        raise InvalidInput(f"That is not an export format. Choose from {', '.join(CONTENT_TYPES)}.")
    if with_problems and format != "json":
        raise InvalidInput("Only a JSON export can hold the source problems. Choose JSON, or leave them out.")
    writers: dict[str, Callable[[Version], Iterator[str]]] = {
        "json": partial(_json, with_problems=with_problems),
        "md": _handbook,
        "csv": _spreadsheet,
    }
    chunks = map(str.encode, writers[format](version))
    return File(f"{version.tree.name}-v{version.number}.{format}", CONTENT_TYPES[format], chunks)


def record_export(version: Version, actor: Actor) -> None:
    """Logs a version's first export."""
    if not version.events.filter(kind=EXPORTED).exists():
        log(version.tree, actor, EXPORTED, f"exported version {version.number}", version=version)


def any_exported() -> bool:
    return Event.objects.filter(version__in=Version.objects.all(), kind=EXPORTED).exists()


def export_of(version: Version, *, with_problems: bool = False) -> Export:
    content, record = versions.content_of(version), _rename_primary_keys(version.provenance)
    export = Export.of(content, version.tree_name, version.number, version.note, record)
    return export.model_copy(update={"problems": _source_problems(version)}) if with_problems else export


def blocks(content: engine.Tree) -> list[tuple[Block, list[engine.Card]]]:
    """The cards grouped by their own tier and domain: the domain "any" first, then each other."""
    placed = defaultdict(list)
    for card in content.cards:
        placed[Block(card.tier, card.domain)].append(card)
    tiers, domains = (engine.UNIVERSAL, "MS", "HS"), (engine.ANY_DOMAIN, *content.domains)
    order = (Block(tier, domain) for domain in domains for tier in tiers)
    return [(block, placed[block]) for block in order if block in placed]


def _rename_primary_keys(value: Any) -> Any:
    """Renames "pk" to "key", so that another workspace does not mistake our primary keys for its own."""
    if isinstance(value, dict):
        named = {name: _rename_primary_keys(each) for name, each in value.items() if name != "pk"}
        return named | ({"key": value["pk"]} if value.get("pk") else {})
    return [_rename_primary_keys(each) for each in value] if isinstance(value, list) else value


def _source_problems(version: Version) -> tuple[SourceProblem, ...]:
    origins = provenance.origins(version.tree, list(version.revisions.values_list("pk", flat=True))).values()
    rows = learned_on.values(provenance.problems_behind(origins), "dataset__name", "source_id", "pk", "text")
    return tuple(SourceProblem(dataset=name, source_id=id, key=pk, text=text) for name, id, pk, text in rows)


def _json(version: Version, *, with_problems: bool) -> Iterator[str]:
    """Streams the same text as `Export.to_bytes`. The slow fields are computed after the cards are sent."""
    whole = cache(
        lambda: export_of(version, with_problems=with_problems).model_dump(mode="json", include=_LAZY_FIELDS)
    )
    early = Export.of(versions.content_of(version), version.tree_name, version.number, version.note, {})
    document = early.model_dump(mode="json") | {
        name: lambda name=name: whole()[name] for name in _LAZY_FIELDS
    }
    pieces = json.JSONEncoder(indent=2, ensure_ascii=False, default=lambda lazy: lazy()).iterencode(document)
    while text := "".join(islice(pieces, _PIECES_AT_A_TIME)):
        yield text
    yield "\n"


def _handbook(version: Version) -> Iterator[str]:
    content = versions.content_of(version)
    yield f"# {version.tree_name}@{version.number}\n\n"
    if version.note:
        yield f"> {' '.join(version.note.split())}\n\n"
    yield f"Cards: {len(content.cards):,}. Domains: {', '.join(content.domains)}. Hash: `{content.hash}`.\n"
    for block, cards in blocks(content):
        yield f"\n## {block}\n" + "".join(map(card_section, cards))


def _spreadsheet(version: Version) -> Iterator[str]:
    records = {each.number: each for each in provenance.Provenance.model_validate(version.provenance).cards}
    credits = {number: (each.author, each.approved_by) for number, each in records.items()}
    rows = (
        [*(getattr(card, name) for name in _COLUMNS), *credits.get(card.number, ("", ""))]
        for card in versions.content_of(version).cards
    )
    yield "\ufeff"  # Without it, Excel does not read UTF-8.
    yield from csv_lines((*_COLUMNS, "author", "approved_by"), rows)
