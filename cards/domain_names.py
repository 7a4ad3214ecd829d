"""Finds a domain by a name that it has or once had. Pages, runs and versions all hold domains by name."""

from datetime import datetime
from functools import cached_property

from django.db.models import QuerySet

from cards.models import Domain, Tree
from solver.prepared import prepared


@prepared
def all_domains(tree_id: int) -> QuerySet[Domain]:
    """In their order, and with the retired ones."""
    return Domain.objects.filter(tree=tree_id)


class DomainNames:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @cached_property
    def _rows(self) -> list[Domain]:
        rows = {domain.pk: domain for domain in all_domains(self._tree.pk)}
        for domain in rows.values():
            domain.successor = rows.get(domain.successor_id or 0)
        return list(rows.values())

    @property
    def current(self) -> list[str]:
        return [domain.name for domain in self._rows if not domain.retired]

    def find(self, name: str, at: datetime | None = None) -> Domain | None:
        """The domain that had this name `at` that time, or else the last to have it. It may be merged."""
        named = [domain for domain in self._rows if domain.name == name]
        since = {each.retired_at: each for each in named if at and each.retired_at and each.retired_at > at}
        last = max(named, key=lambda domain: (not domain.retired, domain.pk), default=None)
        found = since[min(since)] if since else last
        return found.successor if found and found.renamed else found

    def today(self, name: str, at: datetime | None = None) -> str:
        """What that domain is called now. A name that no domain has had is returned as it is."""
        return domain.today.name if (domain := self.find(name, at)) else name
