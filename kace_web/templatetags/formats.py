"""Filters for text, numbers and times. Templates need no {% load %}."""

from datetime import datetime
from decimal import Decimal

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.text import Truncator
from django.utils.timesince import timesince

from kace_web.rendering.markup import to_html, to_inline_html, to_unformatted_html
from solver.engine.mathtext import FIGURE
from solver.prices import dollars

register = template.Library()
UNKNOWN = "–"
Number = int | float | Decimal


@register.filter
def markup(text: object) -> str:
    return mark_safe(f'<div class="markup">{to_html(str(text))}</div>') if text not in (None, "") else ""


@register.filter
def formulas(text: str) -> str:
    return mark_safe(to_unformatted_html(text))


@register.filter
def markup_inline(text: object) -> str:
    return mark_safe(to_inline_html(str(text))) if text is not None else ""


@register.filter
def problem_excerpt(text: str, length: int = 600) -> str:
    """The start of a problem on one line, without the code that draws its figures."""
    return markup_inline(Truncator(FIGURE.sub(" *(figure)* ", text)).chars(length))


@register.filter
def percent(share: object, places: int = 1) -> str:
    return f"{share:.{places}%}" if isinstance(share, Number) else UNKNOWN


@register.filter
def compact(number: object) -> str:
    if not isinstance(number, Number):
        return UNKNOWN
    rounded = float(f"{number:.3g}")
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"


@register.filter
def money(amount: object) -> str:
    return dollars(float(amount)) if isinstance(amount, Number) else UNKNOWN


@register.filter
def ago(moment: object) -> str:
    if not isinstance(moment, datetime):
        return UNKNOWN
    recent = (timezone.now() - moment).total_seconds() < 60
    words = "just now" if recent else f"{timesince(moment, depth=1)} ago"
    exact = f"{moment:%Y-%m-%d %H:%M %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)
