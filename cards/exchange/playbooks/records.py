"""Cards as rows and objects: CSV, XLSX, JSON, JSON Lines, and ArcMemo's lessons."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cards.exchange.playbooks import peers
from cards.exchange.playbooks.entries import Entry, Playbook, condition, from_sentence
from solver.datasets.imports.cells import text_of
from solver.datasets.imports.options import Options
from solver.datasets.readers.delimited import delimited_table
from solver.datasets.readers.tables import Row
from solver.datasets.readers.text import Text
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
# These add to the advice, and join the body. Another field might be an answer, or bookkeeping.
_ADDITIONS = re.compile(
    r"(?:(?:worked|counter)?example|explanation|rationale|why|note|caveat|warning|pitfall|exception|step|proof"
    rf"|code|formula|detail|hint|tip|{'|'.join(_NAMES['body'].split())})s?\d*"
)
_GROUP_NAMES = ("section", "category")
# The table reader finds the header by the names of two columns.
_HEADER = Options(columns={"problem": "body", "answer": "title"})
_HEADER_SEARCH_LINES = 50
_MAX_DEPTH = 4


def starts_with_header(text: str) -> bool:
    cells = re.split(r"[,;\t]", text.lstrip()[:1000].partition("\n")[0])
    return not cells[0].startswith("#") and len(_columns(cells)) > 1 and "body" in _columns(cells)


def from_delimited(text: str) -> Playbook:
    lines = text.split("\n")
    header = next((index for index, line in enumerate(lines[:_HEADER_SEARCH_LINES]) if _is_header(line)), 0)
    playbook = Playbook("CSV")
    playbook.leave_lines(1, (line.strip(",;\t") for line in lines[:header]))
    table = delimited_table(Text.of("\n" * header + "\n".join(lines[header:])), _HEADER)
    return _from_rows(playbook, table.rows, header + 1)


def _is_header(line: str) -> bool:
    return "body" in _columns(re.split(r"[,;\t|]", line[:1000]))


def from_workbook(data: bytes) -> Playbook:
    from python_calamine import CalamineWorkbook

    from solver.datasets.readers.workbooks import workbook_rows

    playbook = _from_rows(Playbook("a workbook"), workbook_rows(data, _HEADER), 1)
    if len(sheets := CalamineWorkbook.from_filelike(io.BytesIO(data)).sheet_names) > 1:
        playbook.leave("The other sheets", f"Only the sheet with the cards was read, of {', '.join(sheets)}.")
    return playbook


class _Record(NamedTuple):
    where: str
    group: str
    value: Any
    listed_with_text_only: bool = False


def from_json(text: str) -> Playbook:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    is_json_lines = len(lines) > 1 and all(line.startswith("{") and line.endswith("}") for line in lines)
    if is_json_lines:
        text = "[" + "\n,".join(lines) + "\n]"
    document = parse_json(text)
    last = document[-1] if isinstance(document, list) and document else document
    # Dynamic Cheatsheet writes its results as JSON Lines, each with the cheatsheet so far.
    if isinstance(last, dict) and (cheatsheet := peers.from_text(text_of(last.get("final_cheatsheet")))):
        cheatsheet.leave("The rest of the file", "Only the last “final_cheatsheet” was read.")
        return cheatsheet
    playbook = Playbook("JSON")
    reader, records = _FieldReader(playbook), list(_records(playbook, document, "", 0))
    has_objects = any(_is_card(record.value) for record in records)
    for where, group, value, listed_with_text_only in records:
        if _is_card(value):
            check_backslashes(" ".join(each for each in value.values() if isinstance(each, str)), where)
            reader.add(where, value, _columns(value), (group,))
            if _columns(value)["body"] == "suggestion":
                playbook.format = "ArcMemo lessons"
        elif listed_with_text_only and has_objects:
            # Beside cards that are objects, a list of strings holds their ids, or tags.
            reader.leave(group, value)
        elif isinstance(value, str):
            check_backslashes(value, where)
            playbook.add(from_sentence(where, value, (group,)))
        else:
            playbook.skip(where, "it has no “body”")
            playbook.leave(where, _text(value))
    return reader.finish()


def _is_card(value: Any) -> bool:
    return isinstance(value, dict) and "body" in _columns(value)


def _records(playbook: Playbook, value: Any, group: str, depth: int) -> Iterator[_Record]:
    """A list of cards, perhaps under "cards", or under keys such as ArcMemo's problem ids."""
    if isinstance(value, list):
        text_only = all(isinstance(each, str) for each in value)
        for number, record in enumerate(value, 1):
            yield _Record(f"Item {number}" + (f" of {group}" if group else ""), group, record, text_only)
    elif not isinstance(value, dict) or depth >= _MAX_DEPTH:
        playbook.leave(f"The field “{group}”", _text(value))
    elif isinstance(value.get("cards"), list):
        yield from _records(playbook, value["cards"], group, depth + 1)
        for key in (key for key in value if key != "cards"):
            playbook.leave(f"The field “{key[:80]}”", _text(value[key]))
    elif _is_card(value) and isinstance(value[_columns(value)["body"]], str) and not _holds_cards(value):
        yield _Record(f"Item {group or 1}", group, value)
    else:
        for key, each in value.items():
            # Training-Free GRPO keeps its experiences as {"G0": "…"}.
            if isinstance(each, str) and re.fullmatch(r"(?:G|[\w-]+-)?\d+", key):
                yield _Record(f"Item {key}", group, each)
            else:
                yield from _records(playbook, each, key[:80], depth + 1)


def _holds_cards(value: dict[str, Any]) -> bool:
    """Tells a playbook that has a description from a card."""
    groups = (
        each.values() if isinstance(each, dict) else each
        for each in value.values()
        if isinstance(each, dict | list)
    )
    return _columns(value)["body"] == "description" and any(
        _is_card(each) for group in groups for each in group
    )


def _from_rows(playbook: Playbook, rows: Iterable[Row], first_row: int) -> Playbook:
    reader = _FieldReader(playbook)
    columns: dict[str, str] = {}
    for position, (number, cells) in enumerate(rows):
        if not position and number > first_row + 1:
            playbook.leave(f"Rows {first_row}–{number - 1}", "Only the header was read from these.")
        if isinstance(cells, str):
            playbook.skip(f"Row {number}", cells)
            playbook.leave(f"Row {number}", f"The whole row, because {cells}.")
            continue
        columns |= _columns(cells)
        if "body" not in columns and not playbook.entries and len(cells) > len(columns):
            found = ", ".join(name[:40] for name in list(cells)[:12])
            raise InvalidInput(f"No column is named “body”. The columns are: {found}. Name them in a header.")
        reader.add(f"Row {number}", cells, columns)
    return reader.finish()


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _columns(names: Iterable[str]) -> dict[str, str]:
    plain = {_plain(name): name for name in names}
    found = {
        field: [plain[each] for each in known.split() if each in plain] for field, known in _NAMES.items()
    }
    return {field: matches[0] for field, matches in found.items() if matches}


def _text(value: Any) -> str:
    """Unlike `text_of`, this keeps what is in objects."""
    if isinstance(value, list) and not any(isinstance(each, list | dict) for each in value):
        return "\n".join(map(text_of, value))
    return (
        json.dumps(value, ensure_ascii=False) if value and isinstance(value, list | dict) else text_of(value)
    )


class _FieldReader:
    """Makes a card of each row or object, and lists the values of each other field together."""

    def __init__(self, playbook: Playbook) -> None:
        self._playbook = playbook
        self._unused: defaultdict[str, list[str]] = defaultdict(list)

    def add(
        self, where: str, cells: dict[str, Any], columns: dict[str, str], headings: tuple[str, ...] = ()
    ) -> None:
        fields = {"body": ""} | {field: _text(cells.get(name)) for field, name in columns.items()}
        if columns.get("use_when") == "situation":
            fields["use_when"] = condition(fields["use_when"])
        for name, value in cells.items():
            if name in columns.values() or not (text := _text(value)):
                continue
            if fields["body"] and _ADDITIONS.fullmatch(_plain(name)):
                gap = "\n" if "\n" in text else " "
                fields["body"] += f"\n\n{name.replace('_', ' ').capitalize()}:{gap}{text}"
                continue
            if _plain(name) in _GROUP_NAMES:
                headings = (text, *headings)
            self.leave(name, text)
        self._playbook.add(Entry(where, **fields, headings=headings))

    def leave(self, name: str, text: str) -> None:
        self._unused[name].append(text)

    def finish(self) -> Playbook:
        for name, texts in self._unused.items():
            self._playbook.leave(f"The field “{name[:80]}”", "\n".join(dict.fromkeys(texts)))
        return self._playbook
