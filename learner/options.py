"""A launch option is declared once. Forms, API bodies and command flags are all made from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from solver.errors import InvalidInput


@dataclass(frozen=True)
class Option:
    """A number, a switch or a choice. One whose default is None may be left out."""

    label: str
    help: str
    type: type
    default: Any
    low: int = 0
    high: int = 10**9
    choices: Mapping[str, str] = field(default_factory=dict)  # each with its label
    empty: str = ""  # what leaving it out means, in a word or two

    def check(self, value: Any) -> None:
        if value is None:
            return
        if self.choices and value not in self.choices:
            raise InvalidInput(
                f'There is no {self.label.lower()} "{value}". Choose {", ".join(self.choices)}.'
            )
        if self.type is int and not self.low <= value <= self.high:
            raise InvalidInput(f"{self.label} must be from {self.low:,} to {self.high:,}.")


Options = Mapping[str, Option]


def chosen(options: Options, values: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each option, or its default."""
    return {
        name: option.default if values.get(name) is None else values[name] for name, option in options.items()
    }
