"""Renders Markdown with mathematics as sanitised HTML, which cannot run scripts or load resources.

Formulas are first replaced by placeholders, since Markdown would alter their backslashes and asterisks.
They are restored as escaped LaTeX in <span class="math">, which static/kace/math.js typesets.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import escape
from itertools import takewhile
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token

from solver.engine.mathtext import Segment, segments
from solver.engine.text import clean

# Placeholder delimiters: Unicode noncharacters, which no Markdown entity can produce.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_PLACEHOLDER = re.compile(rf"{_OPEN}(\d+){_CLOSE}")
# Characters to escape: the asterisks in 2*3*4, and a lone backtick, which is a LaTeX quotation mark.
_LITERAL = re.compile(r"(?<=[\w)])\*(?=[\w(])|(?<!\\)`")
_BREAK_BESIDE_DISPLAY = re.compile(r'(?:<br>\n)?(<span class="math math-display">[^<]*</span>)(?:\s*<br>)?')
_INLINE_TAGS = {"code", "em", "s", "span", "strong"}
_BLOCK_TAGS = {"blockquote", "br", "h4", "hr", "li", "ol", "p", "pre", "ul"}
_TABLE_TAGS = {"table", "tbody", "td", "th", "thead", "tr"}
_CLASSES = {"span": {"math", "math-display"}}

_markdown = MarkdownIt("js-default", {"breaks": True, "maxNesting": 12})
# Indented lines and lines above "===" are usually steps of a calculation, not code or headings.
_markdown.disable(["image", "code", "lheading", "reference"])
# Only an absolute URL makes a link, since "[0,1](n)" is mathematics.
_markdown.validateLink = lambda url: url.lower().startswith(("http://", "https://", "mailto:"))  # type: ignore[method-assign]
_block_cleaner = nh3.Cleaner(
    tags={"a", *_INLINE_TAGS, *_BLOCK_TAGS, *_TABLE_TAGS},
    attributes={"*": set(), "a": {"href"}, "ol": {"start"}},
    allowed_classes=_CLASSES,
    url_schemes={"http", "https", "mailto"},
    link_rel="nofollow noopener noreferrer",
)
_inline_cleaner = nh3.Cleaner(tags=_INLINE_TAGS, attributes={}, allowed_classes=_CLASSES)


@lru_cache(maxsize=256)
def to_html(text: str) -> str:
    source, extracted = _insert_placeholders(text, inline=False)
    html = _markdown.render(source, {"extracted": extracted})
    return _block_cleaner.clean(_BREAK_BESIDE_DISPLAY.sub(r"\1", html))


@lru_cache(maxsize=1024)
def to_inline_html(text: str) -> str:
    """Renders one line without links, for use inside a link, a heading or a table cell."""
    source, extracted = _insert_placeholders(text, inline=True)
    html = _markdown.renderInline(" ".join(source.split()), {"extracted": extracted, "inline": True})
    return _inline_cleaner.clean(html)


def _insert_placeholders(text: str, *, inline: bool) -> tuple[str, list[Segment]]:
    parts: list[str] = []
    extracted: list[Segment] = []
    for segment in segments(clean(text).replace(_OPEN, "").replace(_CLOSE, "")):
        if segment.kind == "prose":
            parts.append(_LITERAL.sub(r"\\\g<0>", segment.source))
            continue
        placeholder = f"{_OPEN}{len(extracted)}{_CLOSE}"
        extracted.append(segment)
        if segment.kind == "code" and segment.display and not inline:
            # The fence keeps its indentation, so that it stays in its list item.
            indent = segment.source[: len(segment.source) - len(segment.source.lstrip(" \t"))]
            placeholder = f"\n{indent}```\n{indent}{placeholder}\n{indent}```\n"
        parts.append(placeholder)
    return "".join(parts), extracted


def _restore_placeholders(token: Token, env: dict[str, Any], show: Callable[[Segment], str]) -> str:
    return _PLACEHOLDER.sub(lambda found: show(env["extracted"][int(found[1])]), escape(token.content))


def _render_text(_: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    def show(segment: Segment) -> str:
        if segment.kind == "code":
            return f"<code>{escape(segment.text)}</code>"
        classes = "math math-display" if segment.display and not env.get("inline") else "math"
        return f'<span class="{classes}">{escape(segment.text)}</span>'

    return _restore_placeholders(tokens[index], env, show)


def _render_code(_: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    def show(segment: Segment) -> str:
        return escape(segment.text.strip("\n") if segment.kind == "code" else segment.source)

    code = f"<code>{_restore_placeholders(tokens[index], env, show).rstrip()}</code>"
    return f"<pre>{code}</pre>" if tokens[index].block else code


def _render_link(
    renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]
) -> str:
    """A link with no text (such as an image without a description) shows its URL."""
    inside = takewhile(
        lambda token: token.type != "link_close", (tokens[i] for i in range(index + 1, len(tokens)))
    )
    address = "" if any(token.content.strip() for token in inside) else str(tokens[index].attrs["href"])
    return renderer.renderToken(tokens, index, options, env) + escape(address)


_markdown.add_render_rule("link_open", _render_link)
_markdown.add_render_rule("text", _render_text)
_markdown.add_render_rule("fence", _render_code)
_markdown.add_render_rule("code_inline", _render_code)
# All headings become <h4>, so that they rank below the page's own headings.
_markdown.add_render_rule("heading_open", lambda *_: "<h4>")
_markdown.add_render_rule("heading_close", lambda *_: "</h4>")
