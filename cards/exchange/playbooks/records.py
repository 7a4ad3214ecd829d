"""Cards as rows and objects: CSV, XLSX, JSON, JSON Lines, and ArcMemo's lessons."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from cards.exchange.playbooks import peers
from cards.exchange.playbooks.entries import Entry, Playbook, condition, from_sentence
from solver.datasets.imports.cells import text_of
from solver.datasets.imports.options import Options
from solver.datasets.readers.delimited import delimited_table
from solver.datasets.readers.tables import Row
from solver.engine.files import check_backslashes, parse_json
from solver.errors import InvalidInput

# The column names accepted for each field, in order of preference.
_NAMES = {
    "body": "body suggestion content text lesson advice description",
    "title": "title name heading",
    "use_when": "usewhen whentouse when situation trigger",
    "tier": "tier",
    "domain": "domain subject topic",
    "type": "type kind",
}
# The table reader finds the header by the names of two columns.
_HEADER = Options(columns={"problem": "body", "answer": "title"})
_MAX_DEPTH = 4


def starts_with_header(text: str) -> bool:
    cells = re.split(r"[,;\t]", text.lstrip()[:1000].partition("\n")[0])
    return not cells[0].startswith("#") and len(_columns(cells)) > 1 and "body" in _columns(cells)


def from_delimited(text: str) -> Playbook:
    return _from_rows("CSV", delimited_table(text, _HEADER).rows)


def from_workbook(data: bytes) -> Playbook:
    from solver.datasets.readers.workbooks import workbook_rows

    return _from_rows("a workbook", workbook_rows(data, _HEADER))


def from_json(text: str) -> Playbook:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    is_json_lines = len(lines) > 1 and all(line.startswith("{") and line.endswith("}") for line in lines)
    if is_json_lines:
        text = "[" + "\n,".join(lines) + "\n]"
    document = parse_json(text)
    last = document[-1] if isinstance(document, list) and document else document
    # Dynamic Cheatsheet writes its results as JSON Lines, each with the cheatsheet so far.
    if isinstance(last, dict) and (cheatsheet := peers.from_text(text_of(last.get("final_cheatsheet")))):
        return cheatsheet
    playbook = Playbook("JSON")
    for where, group, record in _records(document, "", 0):
        if isinstance(record, str):
            entry = from_sentence(where, record, (group,))
        elif isinstance(record, dict) and "body" in (columns := _columns(record)):
            entry = _entry(where, record, columns, (group,))
            playbook.format = "ArcMemo lessons" if columns["body"] == "suggestion" else playbook.format
        else:
            playbook.skip(where, "it has no “body”")
            continue
        texts = record.values() if isinstance(record, dict) else [record]
        check_backslashes(" ".join(text for text in texts if isinstance(text, str)), where)
        playbook.add(entry)
    return playbook


def _records(value: Any, group: str, depth: int) -> Iterator[tuple[str, str, Any]]:
    """A list of cards, perhaps under "cards", or under keys such as ArcMemo's problem ids."""
    if isinstance(value, list):
        for number, record in enumerate(value, 1):
            yield f"Item {number}" + (f" of {group}" if group else ""), group, record
    elif isinstance(value, dict) and depth < _MAX_DEPTH:
        if isinstance(value.get("cards"), list):
            yield from _records(value["cards"], group, depth + 1)
        elif isinstance(value.get(_columns(value).get("body", "")), str):
            yield f"Item {group or 1}", group, value
        else:
            for key, each in value.items():
                # Training-Free GRPO keeps its experiences as {"G0": "…"}.
                if isinstance(each, str) and re.fullmatch(r"G?\d+", key):
                    yield f"Item {key}", group, each
                yield from _records(each, key[:80], depth + 1)


def _from_rows(format: str, rows: Iterable[Row]) -> Playbook:
    playbook = Playbook(format)
    columns: dict[str, str] = {}
    for number, cells in rows:
        if isinstance(cells, str):
            playbook.skip(f"Row {number}", cells)
            continue
        columns |= _columns(cells)
        if "body" not in columns and not playbook.entries and len(cells) > len(columns):
            found = ", ".join(name[:40] for name in list(cells)[:12])
            raise InvalidInput(f"No column is named “body”. The columns are: {found}. Name them in a header.")
        playbook.add(_entry(f"Row {number}", cells, columns))
    return playbook


def _columns(names: Iterable[str]) -> dict[str, str]:
    plain = {re.sub(r"[\W_]", "", name).casefold(): name for name in names}
    found = {
        field: [plain[each] for each in known.split() if each in plain] for field, known in _NAMES.items()
    }
    return {field: matches[0] for field, matches in found.items() if matches}


def _entry(
    where: str, cells: dict[str, Any], columns: dict[str, str], headings: tuple[str, ...] = ()
) -> Entry:
    fields = {"body": ""} | {field: text_of(cells.get(name)) for field, name in columns.items()}
    if columns.get("use_when") == "situation":
        fields["use_when"] = condition(fields["use_when"])
    return Entry(where, **fields, headings=headings)
