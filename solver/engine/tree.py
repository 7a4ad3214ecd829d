"""A tree as the solver reads it: everything that decides a prompt, and nothing else."""

from collections.abc import Iterable
from functools import cached_property
from importlib.resources import files
from string import Template
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from solver.engine.answers.kinds import MATH, AnswerKind
from solver.engine.text import digest

CardTier = Literal["MS", "HS", "universal"]
CARD_TIERS: tuple[CardTier, ...] = get_args(CardTier)
MATH_CARD_TYPES = ("lemma", "invariant", "decomposition", "reduction", "verification")
GENERAL_CARD_TYPES = ("rule", "distinction", "procedure", "verification")
CARD_TYPE_PATTERN = r"^\w[\w -]{0,19}$"
CardType = Annotated[str, Field(pattern=CARD_TYPE_PATTERN)]
# With no task, the prompts speak of mathematics.
DEFAULT_TASKS = {
    "math": "",
    "choice": "Answer a multiple-choice question.",
    "label": "Choose the label that fits a text.",
    "text": "Answer a question.",
    "number": "Work out the number that a question asks for.",
}
UNIVERSAL: CardTier = "universal"
ANY_DOMAIN = "any"
DEFAULT_BUDGET = 12_000

DOMAIN_PRESETS = {
    "default": ("algebra", "number theory", "combinatorics", "geometry", "other"),
    "math": (
        "prealgebra",
        "intermediate algebra",
        "number theory",
        "counting & probability",
        "geometry",
        "precalculus",
        "algebra",
    ),
}


def default_prompt(name: str) -> str:
    return (files("solver.engine") / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()


def card_text(title: str, use_when: str, body: str) -> str:
    """A card as a prompt shows it. Its length is what the card costs of a block's budget."""
    return f"### {title}\nUse when: {use_when}\n{body}" if use_when else f"### {title}\n{body}"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Hashed(Frozen):
    """Part of a tree's hash. A field added since format 1 is left out of the JSON while it has its default.

    So adding a field changes neither the hash nor the bytes of any tree that does not use it.
    The default of such a field must never change.
    """

    format_1_fields: ClassVar[tuple[str, ...]]

    @model_serializer(mode="wrap")
    def _without_unused_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values = serialize(self)
        for name in values.keys() - self.format_1_fields:
            if getattr(self, name) == type(self).model_fields[name].get_default(call_default_factory=True):
                del values[name]
            elif isinstance(kind := getattr(self, name), AnswerKind):
                values[name] = kind.as_json()
        return values

    def fits_format_1(self) -> bool:
        values = self.model_dump(exclude={"cards"}).keys()
        parts = (part for _, part in self if isinstance(part, Hashed))
        return values <= set(self.format_1_fields) and all(part.fits_format_1() for part in parts)


class Card(Hashed):
    format_1_fields = ("number", "title", "use_when", "body", "type", "tier", "domain")

    number: int = Field(ge=1, lt=2**31, description="Unique in its tree, and kept by edits and forks.")
    title: str
    use_when: str
    body: str
    type: CardType
    tier: CardTier
    domain: str = Field(description=f'One of the tree\'s domains, or "{ANY_DOMAIN}".')

    @property
    def text(self) -> str:
        return card_text(self.title, self.use_when, self.body)


class Prompts(Hashed):
    format_1_fields = ("instructions", "cards", "classifier", "router")

    instructions: str = default_prompt("instructions")
    cards: str = default_prompt("cards")
    classifier: str = default_prompt("classifier")
    router: str = default_prompt("router")
    picked: str = default_prompt("picked")
    reminder: str = Field(default="", description="Ends every prompt that shows cards.")

    @classmethod
    def default_for(cls, kind: AnswerKind, task: str) -> Self:
        if not task:
            return cls()
        precision = "" if kind.decimals is None else f", rounded to {kind.decimals} decimals"
        instructions = Template(default_prompt(f"instructions-{kind.name}")).substitute(precision=precision)
        return cls(
            instructions=instructions,
            classifier=default_prompt("classifier-task"),
            router=default_prompt("router-task"),
            picked=default_prompt("picked-label" if kind.labels else "picked"),
        )


class Policy(Hashed):
    format_1_fields = ("method", "budget", "trust_labels")

    method: str = Field(
        default="kace", description="How the tree is read unless another method is asked for."
    )
    budget: int | None = Field(
        default=DEFAULT_BUDGET, ge=1, lt=2**31, description="Characters for each block."
    )
    trust_labels: bool = Field(
        default=False, description="Take a problem's subject as its domain where it fits."
    )


class Tree(Hashed):
    format_1_fields = ("domains", "cards", "prompts", "policy")

    domains: tuple[str, ...] = Field(default=DOMAIN_PRESETS["default"], min_length=1)
    cards: tuple[Card, ...] = ()
    prompts: Prompts = Prompts()
    policy: Policy = Policy()
    task: str = Field(default="", description="What the solver is asked to do, in one sentence.")
    answer_kind: AnswerKind = MATH
    card_types: tuple[CardType, ...] = Field(default=MATH_CARD_TYPES, min_length=1)

    @classmethod
    def for_kind(cls, kind: AnswerKind, task: str = "") -> "Tree":
        """A tree with no cards, and the default settings for a kind of answer."""
        task = task or DEFAULT_TASKS[kind.name]
        tree = cls(task=task, answer_kind=kind, prompts=Prompts.default_for(kind, task))
        if kind.name == "math":
            return tree
        return tree.changed(domains=("general",), card_types=GENERAL_CARD_TYPES)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        places = {*self.domains, ANY_DOMAIN}
        if len(places) != len(self.domains) + 1:
            raise ValueError(f'domains must differ from each other and from "{ANY_DOMAIN}"')
        if len({card.number for card in self.cards}) != len(self.cards):
            raise ValueError("two cards have the same number")
        for card in self.cards:
            if card.domain not in places:
                raise ValueError(f'card {card.number} is in "{card.domain}", which is not a domain')
            if card.type not in self.card_types:
                raise ValueError(f'card {card.number} has the type "{card.type}", which is not a card type')
        return self

    @cached_property
    def hash(self) -> str:
        return digest(self.model_dump(mode="json"))

    def with_cards(self, cards: Iterable[Card]) -> "Tree":
        ordered = tuple(sorted(cards, key=lambda card: card.number))
        types = tuple(dict.fromkeys([*self.card_types, *(card.type for card in ordered)]))
        return self.changed(cards=ordered, card_types=types)

    def changed(self, **fields: Any) -> "Tree":
        """Unlike `model_copy`, this checks the result and does not copy the cached hash."""
        return Tree(**{name: getattr(self, name) for name in Tree.model_fields} | fields)
