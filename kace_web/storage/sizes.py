"""What takes the space."""

from collections import Counter
from dataclasses import dataclass

from django.conf import settings
from django.db import connection, models

from kace_web.storage.backup import all_models
from solver.models import Reply
from solver.storage import faults, files

# By table, or else by app.
_PARTS = {
    "Replies": "solver.reply solver.webhookverdict",
    "Jobs, traces and attempts": "solver.job solver.run solver.trace solver.attempt solver.doubt",
    "Datasets": "solver.dataset solver.problem solver.fingerprint solver.addition solver.problemchange",
    "Trees, cards and versions": "cards solver.snapshot",
    "Rounds and measurements": "learner",
    "Traffic": "kace_web.servedrequest kace_web.kepttext kace_web.trafficsum",
    "Files waiting to be imported": "solver.uploadpart",
}
_PART_OF = {label: part for part, labels in _PARTS.items() for label in labels.split()}
_REST = "Indexes and the rest"
# The length of bytes is known without reading them, and that of text is not.
_SAMPLED_REPLIES, _SAMPLED_ROWS = 1_000, 20


@dataclass(frozen=True)
class Sizes:
    """In bytes. PostgreSQL tells none of those that may be None."""

    database: int
    parts: dict[str, int]
    reusable: int | None = None
    log: int | None = None
    disk_free: int | None = None
    upgrade_copies: int = 0


def sizes() -> Sizes:
    found: Counter[str] = Counter()
    for model in all_models():
        if part := _PART_OF.get(model._meta.label_lower) or _PART_OF.get(model._meta.app_label):
            found[part] += table_size(model)[1]
    parts = {part: found[part] for part in _PARTS if part in found}
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_database_size(current_database())")
            (total,) = cursor.fetchone()
        return Sizes(total, parts | {_REST: max(total - sum(parts.values()), 0)})
    total, reusable = (
        files.pragma(name) * files.pragma("page_size") for name in ("page_count", "freelist_count")
    )
    # An estimate from a few large rows can come out above the whole.
    scale = min(1, (total - reusable) / (sum(parts.values()) or 1))
    parts = {part: int(size * scale) for part, size in parts.items()}
    parts[_REST] = total - reusable - sum(parts.values())
    copies = sum(path.stat().st_size for path in settings.KACE_HOME.glob("backup-*.sqlite3"))
    disk_free, _ = faults.free_and_reserved() or (None, None)
    return Sizes(total, parts, reusable, files.log_size(), disk_free, copies)


def table_size(model: type[models.Model]) -> tuple[int, int]:
    """The bytes of a row, and of all rows. SQLite would need a full scan, so there they are sampled."""
    table = f'"{model._meta.db_table}"'
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "SELECT reltuples, pg_table_size(oid) FROM pg_class WHERE oid = %s::regclass", [table]
            )
            rows, size = cursor.fetchone()
            return int(size / (rows if rows > 0 else model._base_manager.count() or 1)), size
        count = _SAMPLED_REPLIES if model is Reply else _SAMPLED_ROWS
        length = " + ".join(map(_length, model._meta.concrete_fields))
        cursor.execute(
            f"""WITH RECURSIVE steps(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM steps WHERE n + 1 < {count}),
            ends(low, high) AS (SELECT (SELECT min(rowid) FROM {table}), (SELECT max(rowid) FROM {table}))
            SELECT (SELECT count(*) FROM {table}), coalesce(avg({length}), 0) FROM {table} WHERE rowid IN (
                SELECT (SELECT min(rowid) FROM {table} WHERE rowid >= low + (high - low + 1) * n / {count})
                FROM steps, ends
            )"""
        )
        rows, each = cursor.fetchone()
        return int(each), int(rows * each)


def _length(field: models.Field) -> str:
    column = f'"{field.column}"'
    measured = column if field.get_internal_type() == "BinaryField" else f"CAST({column} AS BLOB)"
    return f"coalesce(length({measured}), 0)"
