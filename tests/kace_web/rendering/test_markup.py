from datetime import timedelta
from html import escape, unescape

import pytest
from django.template import Context, Template
from django.utils import timezone
from django.utils.html import strip_tags

from kace_web.rendering.markup import to_html, to_inline_html
from kace_web.templatetags.reviewing import as_answer


@pytest.mark.parametrize(
    ("text", "html"),
    [
        (r"**\(a*b*c<d\)**", '<strong><span class="math">a*b*c&lt;d</span></strong>'),
        ("So\n\\[\na\n=\nb\n\\]\nholds", 'So<span class="math math-display">\na\n=\nb\n</span>'),
        ("2*3*4 is *even*", "2*3*4 is <em>even</em>"),
        ("See [asy]\ndraw(a*b*c);\n[/asy]", "<pre><code>draw(a*b*c);</code></pre>"),
        ("| a |\n|--:|\n| $|x|$ |", '<td><span class="math">|x|</span></td>'),
        ("# Title", "<h4>Title</h4>"),
        ("<script>a</script>", "&lt;script&gt;a&lt;/script&gt;"),
        ("[a](javascript:b)", "[a](javascript:b)"),
        (
            '[a](https://b.example "$c$")',
            '<a href="https://b.example" rel="nofollow noopener noreferrer">a</a>',
        ),
        ("a\ufdd09\ufdd1\x00\ud800", "a9\ufffd"),
        ("$x$ &#xFDD0;9&#xFDD1;", "&amp;#xFDD0;9&amp;#xFDD1;"),
        ("![](http://b.example/c.png)", ">http://b.example/c.png</a>"),
        ("So [0,1](n) holds", "So [0,1](n) holds"),
        (r"The set \{1, 2\}, \$3", r"The set \{1, 2\}, $3"),
        (
            "**Step 1:** a *b* (***c***)",
            "<strong>Step 1:</strong> a <em>b</em> (<em><strong>c</strong></em>)",
        ),
        ("**So 2**3 is *even* here**", "<strong>So 2**3 is <em>even</em> here</strong>"),
        ("3. a\n7. b", '<li value="7">b</li>'),
        ("Given:\n- 2 cats\n- 3 dogs", "<li>2 cats</li>"),
        ("- - 5 is negative", "<li>- 5 is negative</li>"),
        ("```python\na\n```", "<pre><code>a</code></pre>"),
    ],
)
def test_markdown(text, html):
    assert html in to_html(text)


@pytest.mark.parametrize(
    "text",
    [
        "2**3 + 4**2",
        "x**2 * (y)**2 and a*(b)*c",
        r"^\(\d+\)\.\w*\\.*foo.*\*$ or ^[a-z]+$",
        "f(*args, **kwargs) in __init__ or _x_, for *.py and *.md",
        "&lt; ~~a~~ ``so''",
        "x = 10\n- 3\n+ 4\n* 2",
        ">= 5\n> 3\n# of ways",
        "~~~ Result ~~~\n4",
        "| a |\n|---|\n| |x| + 1 |",
        "> " * 20 + "deep",
    ],
)
def test_nothing_is_dropped_that_is_not_plainly_markup(text):
    assert unescape(strip_tags(to_html(text))).split() == text.split()
    assert unescape(strip_tags(to_inline_html(text))).split() == text.split()


@pytest.mark.parametrize("piece", ["[", "| a | b |\n|---|---|\n", "- <a>\n"])
@pytest.mark.parametrize("length", [100_000, 1_000_000])
def test_text_that_would_be_slow_to_format_is_shown_as_it_is(piece, length):
    text = piece * (length // len(piece))
    assert to_html(text) == f'<p class="pre-wrap">{escape(text)}</p>'


def test_inline_markup_has_no_blocks_and_no_links():
    html = to_inline_html("1. [a](https://b.example)\n\n$$x$$")
    assert html == '1. a <span class="math">x</span>'


@pytest.mark.parametrize(
    ("expression", "value", "shown"),
    [
        ("problem_excerpt:30", "Find it. [asy]draw((0,0)--(1,", "Find it. <em>(figure)</em>"),
        ("percent", 0.8765, "87.6%"),
        ("percent:0", 0, "0%"),
        ("percent", None, "–"),
        ("compact", 999, "999"),
        ("compact", 12_345, "12.3k"),
        ("compact", 999_999, "1M"),
        ("money", 1234.5, "$1,234.50"),
        ("money", 0.0042, "$0.0042"),
        ("money", 0.00001, "$0.00001"),
        ("money", 0.01234, "$0.0123"),
        ("money", 0.5, "$0.50"),
        ("money", None, "–"),
        ("ago|striptags", timezone.now() - timedelta(days=3), "3\xa0days ago"),
    ],
)
def test_filters(expression, value, shown):
    assert Template(f"{{{{ value|{expression} }}}}").render(Context({"value": value})) == shown


def test_an_answer_with_underscores_between_words_stays_text():
    for text in ("card_arrival", "SELECT user_id FROM t", "is_open"):
        assert as_answer(text) == text
    for formula in ("a_n", "x_1^2", r"\log_2 3"):
        assert as_answer(formula) == f'<span class="math">{formula}</span>'
