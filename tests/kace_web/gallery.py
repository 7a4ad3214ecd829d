"""The product's URLs, plus a few views that use every shared part of the shell."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path

from kace_web import urls
from kace_web.accounts.roles import user_of
from kace_web.accounts.tokens import create_token
from kace_web.rendering.downloads import download
from kace_web.urls import handler400, handler403, handler404, handler500  # noqa: F401
from solver import errors

GALLERY = """{% extends "base.html" %}
{% block breadcrumbs %}<li class="breadcrumb-item"><a href="/">Home</a></li>{% endblock %}
{% block heading %}Gallery{% endblock %}
{% block content %}<div class="card"><div class="card-body">
<div id="text">{{ text|markup }}</div>
<p>{% for tier in tiers %}{{ tier|tier_badge }} {% endfor %}
{% for state in states %}{{ state|state_badge }} {% endfor %}
{{ True|verdict_badge }} {{ False|verdict_badge }} {{ None|verdict_badge }} <ins>in</ins> <del>out</del></p>
{% for color in colors %}<p><span class="badge bg-{{ color }}-lt">tint</span>
<span class="badge bg-{{ color }} text-{{ color }}-fg">solid</span> <span class="text-{{ color }}">text</span>
<button class="btn btn-{{ color }}">Go <kbd>g</kbd></button>
<button class="btn btn-outline-{{ color }}">Go</button>
</p>{% endfor %}
<p class="text-muted">Muted, with <a href="/">a link</a>, <code>code</code> and <kbd>k</kbd></p>
<div class="alert alert-warning"><div class="alert-heading">Mind</div><a href="/">this</a></div>
<progress value="3" max="5" aria-label="Done"></progress>
<meter class="mt-2" value=".9" high=".8" optimum="0" aria-label="Used"></meter>
<table class="table"><thead><tr><th>Head</th></tr></thead><tbody><tr><td>Cell</td></tr></tbody></table>
{{ form }}{% include "parts/fold.html" with text=long %}
{% include "parts/empty.html" with title="Nothing" text="Add one." link="/" label="Add" %}
<button hx-get="/gallery/fragment/" hx-target="#text">Swap</button>
<button hx-post="/gallery/raise/Conflict/">Clash</button>
<form method="post" action="/gallery/count/">{% csrf_token %}<button>Count</button></form>
<form hx-post="/gallery/count/" hx-swap="none"><button>Tally</button></form>
</div>{% include "parts/pagination.html" %}</div>{% endblock %}"""


class EveryField(forms.Form):
    name = forms.CharField(help_text="Any name.")
    kind = forms.ChoiceField(choices=[("a", "A")], required=False)
    agree = forms.BooleanField(required=False, help_text="Or not.")
    several = forms.MultipleChoiceField(choices=[("a", "A")], widget=forms.CheckboxSelectMultiple)


def rendered(request, source, **context):
    return HttpResponse(Template(source).render(RequestContext(request, context)))


def gallery(request):
    return rendered(
        request,
        GALLERY,
        text=request.GET.get("text", ""),
        long="A line.\n" * 60,
        form=EveryField({}),
        page=Paginator(range(500), 10).get_page(request.GET.get("page")),
        tiers=["ES", "MS", "HS", "universal", "fallback"],
        states=["running", "paused", "waiting", "done", "cancelled", "failed"],
        colors=["primary", "secondary", "success", "danger", "warning", "blue", "orange", "purple"],
    )


def fail(request, name):
    raise getattr(errors, name, RuntimeError)("Card <b>7</b> is gone.")


def count(request):
    create_token(user_of(request))
    return HttpResponse(status=204)


urlpatterns = [
    path("gallery/", gallery),
    path("gallery/fragment/", lambda request: rendered(request, "{{ text|markup }}", text="Now $y^2$")),
    path("gallery/raise/<name>/", fail),
    path("gallery/count/", count),
    path("gallery/download/", lambda request: download(iter("aé"), request.GET["name"], "text/csv")),
    path("api/gallery/", lambda request: HttpResponse("reached")),
    *urls.urlpatterns,
]
