"""Tags for cards, their changes and their evidence."""

import re

from django import template
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from cards.models import Proposal, Tree
from kace_web.rendering import diffs, evidence
from kace_web.rendering.markup import to_inline_html
from learner.teaching import method_proposals

register = template.Library()
register.filter("evidence", evidence.evidence_of)
register.filter("marked_step", evidence.marked_step)
register.filter("method_evidence", method_proposals.evidence)
register.filter("why_outdated", method_proposals.why_outdated)
register.filter("pending_methods", method_proposals.pending)


@register.simple_tag
def word_diff(old: str, new: str, formulas: bool = True) -> str:
    return mark_safe(diffs.word_diff(old, new, formulas=formulas))


@register.filter
def as_answer(answer: str) -> str:
    """Renders an answer as LaTeX, unless it has its own math delimiters or is plain words or numbers."""
    if re.search(r"(?<!\\)\$|\\\(", answer):
        return mark_safe(to_inline_html(answer))
    # An underscore between words, as in a label or a column's name, is no subscript.
    is_name = "\\" not in answer and re.search(r"[^\W\d_]{3}_|_[^\W\d_]{3}", answer)
    is_latex = re.search(r"[\\^_{]", answer) and not is_name
    return format_html('<span class="math">{}</span>', answer) if is_latex else answer


@register.filter
def pending_count(tree: Tree) -> int:
    return (
        tree.proposals.filter(state=Proposal.State.PENDING).count() + method_proposals.pending(tree).count()
    )
