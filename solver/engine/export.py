"""The file that a version is exported as: its format, its bytes, and reading it back."""

import json
import re
from functools import cached_property
from typing import Any, Literal

from pydantic import Field, JsonValue, ValidationError

from solver.engine.answers.kinds import MATH, AnswerKind
from solver.engine.files import check_backslashes, file_text, parse_json
from solver.engine.policy import method_named
from solver.engine.text import clean, digest
from solver.engine.tree import MATH_CARD_TYPES, Card, CardType, Frozen, Hashed, Policy, Prompts, Tree
from solver.errors import InvalidInput

FORMAT = "kace-tree"
FORMAT_VERSION = 2
_FORMAT_1_METHOD = re.compile(
    r"kace|no-domain|no-difficulty|playbook|router|embedding|tiered|single|best-of-\d+|lean(-\d+)?"
)
_MAX_DEPTH = 20
_FAULTS_SHOWN = 3


class SourceProblem(Frozen):
    dataset: str
    source_id: str
    key: int = Field(description="Its number in the workspace that exported it.")
    text: str


class Export(Hashed):
    """One frozen version of a KACE tree."""

    format_1_fields = (
        *("format", "format_version", "hash", "name", "version", "note", "domains", "policy", "prompts"),
        *("cards", "card_hashes", "provenance", "problems"),
    )

    format: Literal["kace-tree"]
    format_version: Literal[1, 2] = Field(description="2 if the tree has a field or method that 1 lacks.")
    hash: str = Field(
        pattern="^[0-9a-f]{64}$",
        description="SHA-256 of the object {cards, domains, policy, prompts}, with answer_kind, card_types "
        "and task where the file has them, as JSON with sorted keys, no spaces and non-ASCII characters "
        "escaped.",
    )
    name: str
    version: int = Field(ge=1)
    note: str = ""
    domains: tuple[str, ...] = Field(min_length=1)
    task: str = Field(default="", description="What the solver is asked to do. Empty: mathematics.")
    answer_kind: AnswerKind = MATH
    card_types: tuple[CardType, ...] = Field(default=MATH_CARD_TYPES, min_length=1)
    policy: Policy
    prompts: Prompts
    cards: tuple[Card, ...]
    card_hashes: dict[str, str] = Field(
        default_factory=dict, description="By card number. They tell which cards a hand edit changed."
    )
    provenance: dict[str, JsonValue] = Field(
        default_factory=dict,
        description="Rounds, models, who approved each card, and its source problems. Not part of the hash.",
    )
    problems: tuple[SourceProblem, ...] = Field(
        default=(), description="The cards' source problems, on request."
    )

    @classmethod
    def of(cls, tree: Tree, name: str, version: int, note: str, provenance: dict[str, Any]) -> "Export":
        return cls(
            format="kace-tree",
            format_version=1
            if tree.fits_format_1() and _FORMAT_1_METHOD.fullmatch(tree.policy.method)
            else 2,
            hash=tree.hash,
            name=name,
            version=version,
            note=note,
            **{field: getattr(tree, field) for field in Tree.model_fields},
            card_hashes={str(card.number): _card_hash(card) for card in tree.cards},
            # PostgreSQL reorders the keys of stored JSON.
            provenance=json.loads(json.dumps(provenance, sort_keys=True)),
        )

    @cached_property
    def tree(self) -> Tree:
        return Tree(**{field: getattr(self, field) for field in Tree.model_fields}).with_cards(self.cards)

    @property
    def edited(self) -> bool:
        return self.tree.hash != self.hash

    @cached_property
    def edited_cards(self) -> tuple[Card, ...]:
        """The cards that were changed or added since the file was exported."""
        if not self.edited:
            return ()
        return tuple(
            card for card in self.cards if self.card_hashes.get(str(card.number)) != _card_hash(card)
        )

    @property
    def edit_notice(self) -> str:
        if not self.edited:
            return ""
        changed = [str(card.number) for card in self.edited_cards]
        present = {str(card.number) for card in self.cards}
        removed = [number for number in self.card_hashes if number not in present]
        changes = [
            f"{what}: {_some(numbers, 10, ', ')}."
            for what, numbers in (("Cards changed or added", changed), ("Cards removed", removed))
            if numbers
        ]
        said = " ".join(changes) or "Its cards are as exported."
        return f"The file was edited after it was exported, so it is not {self.name}@{self.version}. {said}"

    def to_bytes(self) -> bytes:
        """One field on each line, in a fixed order, so that a diff shows what changed."""
        return (json.dumps(self.model_dump(mode="json"), indent=2, ensure_ascii=False) + "\n").encode()


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Export.model_json_schema()}


def read_export(data: bytes) -> Export:
    """Refuses damage and newer formats. A valid file that was edited by hand comes back as `edited`."""
    return checked_export(parse_json(file_text(data)))


def checked_export(document: Any) -> Export:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InvalidInput(
            f'The file is not an exported tree: it lacks "format": "{FORMAT}". '
            "Cards from elsewhere go into a tree by importing them as cards."
        )
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InvalidInput(
            f"The file has format version {version}, from a newer KACE. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade it."
        )
    _check_storable(document)
    try:
        export = Export.model_validate(document)
        method_named(export.tree.policy.method)
    except ValidationError as error:
        faults = [_describe(fault["loc"], fault["msg"]) for fault in error.errors()]
        raise InvalidInput(f"The file is damaged: {_some(faults, _FAULTS_SHOWN, '; ')}.") from None
    for card in export.edited_cards:
        check_backslashes(card.text, f"Card {card.number}")
    return export


def _card_hash(card: Card) -> str:
    return digest(card.model_dump())[:16]


def _check_storable(value: Any, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise InvalidInput("The file is damaged: it nests too deeply.")
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_storable(item, depth + 1)
    elif (isinstance(value, str) and value != clean(value)) or (isinstance(value, float) and value - value):
        raise InvalidInput("The file is damaged: it holds NUL, half a character, NaN or infinity.")


def _describe(place: tuple[int | str, ...], message: str) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in place).lstrip(".")
    message = message.removeprefix("Value error, ")
    return f"{path}: {message}" if path else message


def _some(items: list[str], shown: int, separator: str) -> str:
    rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return separator.join(items[:shown]) + rest
