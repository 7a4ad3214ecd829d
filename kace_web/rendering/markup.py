"""Renders Markdown with mathematics as sanitised HTML, which cannot run scripts or load resources.

Formulas are first replaced by placeholders, since Markdown would alter their backslashes and asterisks.
They are restored as escaped LaTeX in <span class="math">, which static/kace/math.js typesets.
A character is dropped only where it is plainly markup, since people judge the text that a model reads.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from html import escape
from itertools import takewhile
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from solver.engine.mathtext import Segment, segments
from solver.engine.text import clean

# Placeholder delimiters: Unicode noncharacters, which no Markdown entity can produce.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_PLACEHOLDER = re.compile(rf"{_OPEN}(\d+){_CLOSE}")
_NOTHING = f"{_OPEN}0{_CLOSE}"
# Only a pair that stands apart from its neighbours is emphasis: not 2**3 + 4**2, or a.*b.*c.
_EMPHASIS = re.compile(
    r"""(?<![^\s(\["'“‘—–])(\*{1,3}+)(?![\s*.,;:/)+?])((?:[^*]++|\*++){1,10}?)(?<![\s*(\\])\1(?![\w*(])"""
)
_STARS = re.compile(r"\*+")
_ESCAPED_UNIT = re.compile(r"\\(?=\$ ?\.?\d)|(?<=\d)\\(?=%)")
# In these, "$" and "\(" belong to a regular expression.
_PATTERN = re.compile(r"\\[dws](?:[+*?]|\{\d)|(?:a-z|A-Z|0-9)\][+*{]|\.\*")
# Where a line starts with a sign that would be taken for a bullet, a quotation or a heading.
_BEFORE_SIGN = re.compile(r"^[ \t]*+(?:[-*] ++)?(?=\+\s|>[>=]|> ?-?\d|# of )|^[ \t]*+[-*] ++(?=- )", re.M)
_CALCULATION = re.compile(r"(?![-*] |\d+[.)] |#)(?:.*=.*[\w)]|[\d +*/()^.,-]*[\d)])")
_CONTINUATION = re.compile(r"[-*] +(?:[\d(]|[a-z]\b)")
_LANGUAGE = re.compile(r"[ \t]*+(?:[`~]++ ?(?:[A-Za-z][\w+#-]*)?\s*$|[\[\\])")
_MARKUP = frozenset(" \t\n\r*_#>|:.-`[]()<")
_PUNCTUATION = re.compile(r"[!#$%&*+\-:<=>@\[\\\]^_`{}~]")
# Past these a text is shown without Markdown, and then without formulas too, to bound the time.
_MAX_WORK, _MAX_LENGTH = 30_000, 200_000
_BREAK_BESIDE_DISPLAY = re.compile(r'(?:<br>\n)?(<span class="math math-display">[^<]*</span>)(?:\s*<br>)?')
_INLINE_TAGS = {"code", "em", "span", "strong"}
_BLOCK_TAGS = {"blockquote", "br", "h4", "hr", "li", "ol", "p", "pre", "ul"}
_TABLE_TAGS = {"table", "tbody", "td", "th", "thead", "tr"}
_CLASSES = {"span": {"math", "math-display"}}

_markdown = MarkdownIt("js-default", {"breaks": True, "maxNesting": 12})
# Indented lines and lines above "===" are usually steps of a calculation, not code or headings.
_markdown.disable(["image", "code", "lheading", "reference"])
# These drop characters of code and formulas. Code spans and emphasis are found more strictly here.
_markdown.disable(["escape", "entity", "backticks", "emphasis", "strikethrough"])
# Only an absolute URL makes a link, since "[0,1](n)" is mathematics.
_markdown.validateLink = lambda url: url.lower().startswith(("http://", "https://", "mailto:"))  # type: ignore[method-assign]
_block_cleaner = nh3.Cleaner(
    tags={"a", *_INLINE_TAGS, *_BLOCK_TAGS, *_TABLE_TAGS},
    attributes={"*": set(), "a": {"href"}, "li": {"value"}},
    allowed_classes=_CLASSES,
    url_schemes={"http", "https", "mailto"},
    link_rel="nofollow noopener noreferrer",
)
_inline_cleaner = nh3.Cleaner(tags=_INLINE_TAGS, attributes={}, allowed_classes=_CLASSES)


@lru_cache(maxsize=256)
def to_html(text: str) -> str:
    if len(text) > _MAX_LENGTH:
        return f'<p class="pre-wrap">{escape(clean(text))}</p>'
    source, extracted = _insert_placeholders(text, inline=False)
    env = {"extracted": extracted}
    tokens = _markdown.parse(_keep_signs(source), env) if _work(source) <= _MAX_WORK else []
    if not _keeps_everything(source, tokens):
        return f'<p class="pre-wrap">{to_unformatted_html(text)}</p>'
    html = _markdown.renderer.render(tokens, _markdown.options, env)
    return _block_cleaner.clean(_BREAK_BESIDE_DISPLAY.sub(r"\1", html))


@lru_cache(maxsize=1024)
def to_inline_html(text: str) -> str:
    """Renders one line without links, for use inside a link, a heading or a table cell."""
    if len(text) > _MAX_LENGTH:
        return escape(clean(text))
    source, extracted = _insert_placeholders(text, inline=True)
    if _work(source := " ".join(source.split())) > _MAX_WORK:
        return to_unformatted_html(text)
    return _inline_cleaner.clean(_markdown.renderInline(source, {"extracted": extracted, "inline": True}))


def _work(source: str) -> int:
    """Roughly the parser's steps. It fills a table's short rows up to the width of its header."""
    blocks = (block.split("\n") for block in source.split("\n\n") if "|" in block)
    cells = sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks)
    lines = source.count("\n") + source.count("\r")
    return len(_PUNCTUATION.findall(source)) + 4 * (lines + cells)


def _keeps_everything(source: str, tokens: list[Token]) -> bool:
    """The parser silently drops a row's extra cells, and whatever is nested too deeply."""
    kept = "".join(token.info if token.type == "list_item_open" else token.content for token in tokens)
    lost = Counter(source) - Counter(kept)
    return not source.strip() or (bool(tokens) and all(each in _MARKUP or each.isspace() for each in lost))


def to_unformatted_html(text: str) -> str:
    """Formulas and code, with no Markdown."""
    return "".join(_show(segment, inline=True) for segment in _segments(text))


def _segments(text: str) -> Iterator[Segment]:
    for segment in segments(clean(text).replace(_OPEN, "").replace(_CLOSE, "")):
        if segment.kind == "prose":
            yield replace(segment, text=_ESCAPED_UNIT.sub("", segment.source))
        elif segment.kind == "math" and _PATTERN.search(segment.text):
            yield Segment("prose", segment.source, segment.source)
        elif (
            segment.kind == "code" and segment.display and not _LANGUAGE.match(segment.source.split("\n")[0])
        ):
            yield replace(segment, text=segment.source)
        else:
            yield segment


def _insert_placeholders(text: str, *, inline: bool) -> tuple[str, list[Segment]]:
    parts: list[str] = []
    extracted = [Segment("prose", "", "")]  # for _NOTHING
    for segment in _segments(text):
        if segment.kind == "prose":
            parts.append(segment.text)
            continue
        placeholder = f"{_OPEN}{len(extracted)}{_CLOSE}"
        extracted.append(segment)
        if segment.kind == "code" and segment.display and not inline:
            # The fence keeps its indentation, so that it stays in its list item.
            indent = segment.source[: len(segment.source) - len(segment.source.lstrip(" \t"))]
            placeholder = f"\n{indent}```\n{indent}{placeholder}\n{indent}```\n"
        parts.append(placeholder)
    return "".join(parts), extracted


def _keep_signs(source: str) -> str:
    """Puts an empty placeholder before a sign that starts a line, so that it stays text."""
    lines, in_calculation = [], False
    for line in _BEFORE_SIGN.sub(rf"\g<0>{_NOTHING}", source).split("\n"):
        text = line.strip()
        continues = in_calculation and bool(_CONTINUATION.match(text) or text.startswith(_NOTHING))
        lines.append(_NOTHING + text if continues else line)
        in_calculation = continues or (len(text) < 200 and bool(_CALCULATION.fullmatch(text)))
    return "\n".join(lines)


def _read_stars(state: StateInline, silent: bool) -> bool:
    if not (stars := _STARS.match(state.src, state.pos, state.posMax)):
        return False
    found, end = _EMPHASIS.match(state.src, state.pos, state.posMax), state.posMax
    if not silent and found:
        tags = (["em"], ["strong"], ["em", "strong"])[len(found[1]) - 1]
        for tag in tags:
            state.push(f"{tag}_open", tag, 1)
        state.pos, state.posMax = found.span(2)
        state.md.inline.tokenize(state)
        for tag in reversed(tags):
            state.push(f"{tag}_close", tag, -1)
    elif not silent:
        state.pending += stars[0]
    state.pos, state.posMax = (found or stars).end(), end
    return True


def _restore_placeholders(token: Token, env: dict[str, Any], show: Callable[[Segment], str]) -> str:
    return _PLACEHOLDER.sub(lambda found: show(env["extracted"][int(found[1])]), escape(token.content))


def _show(segment: Segment, *, inline: bool) -> str:
    if segment.kind == "prose":
        return escape(segment.text)
    if segment.kind == "code":
        return f"<code>{escape(segment.text)}</code>"
    classes = "math math-display" if segment.display and not inline else "math"
    return f'<span class="{classes}">{escape(segment.text)}</span>'


def _render_text(_: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    return _restore_placeholders(tokens[index], env, partial(_show, inline="inline" in env))


def _render_code(_: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    def show(segment: Segment) -> str:
        return escape(segment.text.strip("\n") if segment.kind == "code" else segment.source)

    return f"<pre><code>{_restore_placeholders(tokens[index], env, show).rstrip()}</code></pre>"


def _render_item(_: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    """An item keeps its own number, where a browser would count on from the first."""
    return f'<li value="{number}">' if (number := tokens[index].info) else "<li>"


def _render_link(
    renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]
) -> str:
    """A link with no text (such as an image without a description) shows its URL."""
    inside = takewhile(
        lambda token: token.type != "link_close", (tokens[i] for i in range(index + 1, len(tokens)))
    )
    address = "" if any(token.content.strip() for token in inside) else str(tokens[index].attrs["href"])
    return renderer.renderToken(tokens, index, options, env) + escape(address)


_markdown.inline.ruler.before("link", "stars", _read_stars)
_markdown.add_render_rule("link_open", _render_link)
_markdown.add_render_rule("text", _render_text)
_markdown.add_render_rule("fence", _render_code)
_markdown.add_render_rule("list_item_open", _render_item)
# All headings become <h4>, so that they rank below the page's own headings.
_markdown.add_render_rule("heading_open", lambda *_: "<h4>")
_markdown.add_render_rule("heading_close", lambda *_: "</h4>")
