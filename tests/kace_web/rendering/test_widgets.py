import pytest
from django import forms
from django.forms.renderers import DjangoTemplates
from django.test.html import parse_html

from kace_web.rendering.forms import Renderer

CHOICES = [("", "None"), ("<a>", 'A & "b"'), ("<Group>", [(1, "One"), (2, "Two")])]
WIDGETS = [forms.TextInput(), forms.HiddenInput(), forms.Textarea(), forms.Select(choices=CHOICES)]


@pytest.mark.parametrize("widget", [*WIDGETS, forms.SelectMultiple(choices=CHOICES)])
@pytest.mark.parametrize("value", [None, "", 0, 2, "<a>", "\n\"'></textarea>&amp;"])
def test_a_widget_is_written_as_django_writes_it(widget, value):
    attributes = {"required": True, "disabled": False, "maxlength": 10_000, "title": '"<b>'}
    ours, theirs = (widget.render("x", value, attributes, each) for each in (Renderer(), DjangoTemplates()))
    assert parse_html(ours) == parse_html(theirs)
