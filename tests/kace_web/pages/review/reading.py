"""Reads pages and sends their forms, as a browser would."""

from html import unescape
from html.parser import HTMLParser

from django.urls import reverse

from cards import trees

HTMX = {"HX-Request": "true"}


def text(response):
    return " ".join(unescape(response.text).split())


def titles(tree):
    return [each.title for each in trees.working_tree(tree).cards]


def decide(client, proposal, decision, query="", **data):
    address = reverse("proposal_decide", args=[proposal.pk]) + query
    return client.post(address, {"decision": decision, **data}, headers=HTMX)


def form_in(response, field):
    """What the page's first form with this field would send, untouched."""
    parser = _Forms()
    parser.feed(response.text)
    return next(form for form in parser.forms if field in form)


class _Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self.name, self.in_textarea = [{}], None, False

    def handle_starttag(self, tag, attrs):
        attrs, form = dict(attrs), self.forms[-1]
        if tag == "form":
            self.forms.append({})
        elif tag in ("select", "textarea"):
            self.name, self.in_textarea = attrs.get("name"), tag == "textarea"
        elif tag == "option" and ("selected" in attrs or self.name not in form):
            form[self.name] = attrs.get("value", "")
        elif tag == "input" and attrs.get("type") not in ("checkbox", "radio"):
            form[attrs.get("name")] = attrs.get("value", "")
        elif tag == "input" and "checked" in attrs:
            form[attrs["name"]] = attrs.get("value", "on")

    def handle_data(self, data):
        if self.in_textarea:
            self.forms[-1][self.name] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        self.in_textarea = False
