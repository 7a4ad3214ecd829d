"""A card's text and place before it is stored."""

import re
from dataclasses import dataclass, fields, replace
from typing import Self, TypeVar

from django.db.models import Q

from cards.checks.similarity import SimilarityGroups
from cards.domain_names import DomainNames
from cards.models import CardFields, Domain, Tree
from solver.engine import tree as engine
from solver.engine.text import clean
from solver.errors import InvalidInput

MAX_CARD = 50_000
Row = TypeVar("Row", bound=CardFields)


@dataclass(frozen=True)
class Draft:
    title: str
    use_when: str
    body: str
    type: str
    tier: str
    domain: str

    @classmethod
    def of(cls, card: CardFields | engine.Card) -> Self:
        domain = card.domain_name if isinstance(card, CardFields) else card.domain
        return cls(card.title, card.use_when, card.body, card.type, card.tier, domain)

    @classmethod
    def today(cls, card: CardFields) -> Self:
        """As `of`, but a domain that has since been merged is replaced by the one that took its cards."""
        return replace(cls.of(card), domain=card.domain.today.name if card.domain else engine.ANY_DOMAIN)

    @property
    def text(self) -> str:
        return engine.card_text(self.title, self.use_when, self.body)

    def cleaned(self) -> Self:
        """Validates and trims the text. Control characters other than NUL stay, for the LaTeX check."""
        if len(self.text) > MAX_CARD:
            raise InvalidInput(
                f"The card has {len(self.text):,} characters; the limit is {MAX_CARD:,}. Shorten it."
            )
        title, use_when, body = (
            clean(text).replace("\r\n", "\n").strip() for text in (self.title, self.use_when, self.body)
        )
        if not title or not body:
            raise InvalidInput(f"A card needs a {'body' if title else 'title'}.")
        return replace(self, title=_one_line(title), use_when=_one_line(use_when), body=body)

    def onto(self, base: "Draft", current: "Draft") -> "Draft":
        """A three-way merge: applies to `current` the fields in which this draft differs from `base`."""
        names = [field.name for field in fields(self)]
        changed = {name: getattr(self, name) for name in names if getattr(self, name) != getattr(base, name)}
        return replace(current, **changed)


def _one_line(text: str) -> str:
    return " ".join(line.strip(" ") for line in re.split(r"\n+", text))


class RowWriter:
    """Copies drafts into one tree's proposals and revisions. Create it under the tree's lock."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._domains = DomainNames(tree)
        self._groups = SimilarityGroups(tree)

    def domain(self, name: str) -> Domain | None:
        """Finds a domain by name. The name of a merged or renamed domain gives its successor."""
        if name == engine.ANY_DOMAIN:
            return None
        if not (domain := self._domains.find(name)):
            known = ", ".join(self._domains.current)
            raise InvalidInput(f'"{name}" is not a domain of {self.tree}. Its domains: {known}, or any.')
        return domain.today

    def place(self, row: CardFields, *, tier: str, domain: str, type: str) -> None:
        types = self.tree.card_types
        # An older revision or proposal may have a type that was removed since.
        if (
            type not in types
            and self.tree.proposals.filter(Q(type=clean(type)) | Q(revisions__type=clean(type))).exists()
        ):
            types = [type]
        for what, value, known in (("tier", tier, engine.CARD_TIERS), ("type", type, types)):
            if value not in known:
                raise InvalidInput(f'"{value}" is not a {what} of card. Choose from {", ".join(known)}.')
        row.tier, row.domain, row.type = tier, self.domain(domain), type

    def fill(self, row: Row, draft: Draft, *like: CardFields | None) -> Row:
        """Copies the draft into `row`. `like` are the rows that it derives from, to save a search."""
        self.place(row, tier=draft.tier, domain=draft.domain, type=draft.type)
        row.title, row.use_when, row.body, row.size = draft.title, draft.use_when, draft.body, len(draft.text)
        if same := next((other for other in like if other and other.text == draft.text), None):
            row.word_bits, row.similarity_group = same.word_bits, same.similarity_group
        else:
            self._groups.assign(row, filter(None, like))
        return row
