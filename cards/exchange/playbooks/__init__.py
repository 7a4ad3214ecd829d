"""Reads cards out of a file. The format is detected from the content, since file names often mislead."""

import re

from cards.exchange.playbooks import markdown, peers, records
from cards.exchange.playbooks.entries import MAX_CARDS, Entry, Playbook, Unused, heading_parts
from solver.engine.files import check_size, file_text, parse_json
from solver.errors import InvalidInput

__all__ = ["HINT", "MAX_BYTES", "MAX_CARDS", "Entry", "Playbook", "Unused", "heading_parts", "read"]

MAX_BYTES = 20 << 20
MAX_LINES = 200_000
HINT = (
    "Use CSV, XLSX or JSON with “title” and “body”, Markdown with a heading for each card, "
    "or a playbook of ACE, Dynamic Cheatsheet, Training-Free GRPO or ArcMemo."
)
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{"])')
# A chat model puts a whole file in a code fence.
_FENCED = re.compile(r"(`{3,}+)\w*+\n((?:(?!\1).*+\n)*+)\1")


def read(data: bytes, filename: str) -> Playbook:
    check_size(data, MAX_BYTES)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return records.from_workbook(data)
    text = re.sub(r"\r\n?", "\n", file_text(data)).replace("\x00", "").replace("\xa0", " ")
    if text.count("\n") > MAX_LINES:
        raise InvalidInput(f"The file has more than {MAX_LINES:,} lines. Import it in parts.")
    if fenced := _FENCED.fullmatch(text.strip()):
        text = "\n" + fenced[2]
    if _JSON.match(text):
        return records.from_json(text)
    if filename.lower().endswith((".csv", ".tsv")) or records.starts_with_header(text):
        return records.from_delimited(text)
    # A card in our own handbook may quote another system's playbook.
    peer_playbook = None if markdown.is_handbook(text) else peers.from_text(text)
    if playbook := peer_playbook or markdown.from_text(text):
        return playbook
    if filename.lower().endswith(".json"):
        parse_json(text)  # Its error says where the file is damaged.
    raise InvalidInput(f"The file holds no cards. {HINT}")
