"""Tags for navigation, pagination and badges. Templates need no {% load %}."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.conf import settings
from django.core.paginator import Page
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst, slugify

from solver.storage import faults

register = template.Library()

# Label, URL name, and the URL name prefixes (up to the first "_") of the pages in that section.
SECTIONS = (
    ("Dashboard", "dashboard", "dashboard"),
    ("Trees", "tree_list", "tree block card domain label proposal decision review version round inbox"),
    ("Datasets", "dataset_list", "dataset problem"),
    ("Runs", "job_list", "job run trace evaluation comparison trial reproduction"),
    ("Traffic", "traffic", "traffic request key"),
    ("Playground", "playground", "playground"),
    ("Endpoints", "endpoint_list", "endpoint"),
)
TIER_MEANINGS = {
    "ES": "The easy tier: the model's first attempts, which by default read no cards",
    "MS": "The medium tier: if those disagree, it tries again with the MS cards of the problem's domain",
    "HS": "The hard tier: if those disagree too, it tries again with the HS cards",
    "universal": "Cards that are read at both MS and HS",
    "fallback": "No tier reached agreement, so the answer is the commonest among all the attempts",
}


@register.simple_tag(takes_context=True)
def navigation(context: template.Context) -> list[dict[str, Any]]:
    match = getattr(context.get("request"), "resolver_match", None)
    subject = (match.url_name or "").partition("_")[0] if match else ""
    return [
        {"label": label, "url": reverse(name), "active": subject in subjects.split()}
        for label, name, subjects in SECTIONS
    ]


@register.simple_tag
def is_demo() -> bool:
    return settings.KACE_DEMO


@register.simple_tag
def disk_shortage() -> str:
    return faults.shortage()


@register.filter
def page_numbers(page: Page) -> Iterable[int | str]:
    return page.paginator.get_elided_page_range(page.number, on_each_side=1, on_ends=1)


@register.filter
def tier_badge(tier: str) -> str:
    badge = '<span class="badge tier-{}" title="{}">{}</span>'
    return format_html(badge, slugify(tier), TIER_MEANINGS.get(tier, ""), tier) if tier else ""


@register.simple_tag
def tier_meanings() -> Iterable[tuple[str, str]]:
    return TIER_MEANINGS.items()


@register.filter
def state_badge(state: str, label: str = "") -> str:
    return format_html(
        '<span class="badge state state-{}">{}</span>', slugify(state), capfirst(label or state)
    )


@register.filter
def verdict_badge(correct: bool | None) -> str:
    verdict = {True: "right", False: "wrong"}.get(correct, "ungraded")  # type: ignore[arg-type]
    return format_html('<span class="badge verdict-{}">{}</span>', verdict, capfirst(verdict))


@register.simple_tag(takes_context=True)
def page_link(context: template.RequestContext, number: int, parameter: str) -> str:
    query = context.request.GET.copy()
    query[parameter or "page"] = str(number)
    # A view that answers a form posted to another address sets `page_path`.
    return f"{context.get('page_path', '')}?{query.urlencode()}"
