from datetime import timedelta

import pytest
from django.template import Context, Template
from django.utils import timezone

from kace_web.rendering.markup import to_html, to_inline_html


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
        ("$x$ &#xFDD0;9&#xFDD1;", "\ufffd9\ufffd"),
        ("![](http://b.example/c.png)", ">http://b.example/c.png</a>"),
        ("So [0,1](n) holds", "So [0,1](n) holds"),
        (r"The set \{1, 2\}, \$3", "The set {1, 2}, $3"),
    ],
)
def test_markdown(text, html):
    assert html in to_html(text)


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
        ("money", 0.00001, "&lt;$0.0001"),
        ("money", None, "–"),
        ("ago|striptags", timezone.now() - timedelta(days=3), "3\xa0days ago"),
    ],
)
def test_filters(expression, value, shown):
    assert Template(f"{{{{ value|{expression} }}}}").render(Context({"value": value})) == shown
