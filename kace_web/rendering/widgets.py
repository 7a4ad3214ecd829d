"""Writes the commonest form widgets as Django's templates do, several times faster.

The review queue renders a card's editor with every proposal, so that it opens at once.
"""

from collections.abc import Callable
from html import escape
from typing import Any

Widget = dict[str, Any]


def _attributes(attributes: dict[str, Any]) -> str:
    return "".join(
        f" {name}" if value is True else f' {name}="{escape(str(value))}"'
        for name, value in attributes.items()
        if value is not False
    )


def _input(widget: Widget) -> str:
    own = {"type": widget["type"], "name": widget["name"]}
    if widget["value"] is not None:
        own["value"] = str(widget["value"])
    return f"<input{_attributes(own | widget['attrs'])}>"


def _textarea(widget: Widget) -> str:
    attributes = _attributes({"name": widget["name"], **widget["attrs"]})
    return f"<textarea{attributes}>\n{escape(widget['value'] or '')}</textarea>"


def _option(option: Widget) -> str:
    attributes = _attributes({"value": str(option["value"]), **option["attrs"]})
    return f"<option{attributes}>{escape(str(option['label']))}</option>"


def _select(widget: Widget) -> str:
    lines = [f"<select{_attributes({'name': widget['name'], **widget['attrs']})}>"]
    for group, options, _ in widget["optgroups"]:
        inner = "\n".join(map(_option, options))
        lines.append(f"<optgroup{_attributes({'label': group})}>{inner}</optgroup>" if group else inner)
    return "\n".join([*lines, "</select>"])


WRITERS: dict[str, Callable[[Widget], str]] = {
    "django/forms/widgets/text.html": _input,
    "django/forms/widgets/hidden.html": _input,
    "django/forms/widgets/textarea.html": _textarea,
    "django/forms/widgets/select.html": _select,
}
