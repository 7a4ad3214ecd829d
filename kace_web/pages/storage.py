"""The sizes of the workspace, and getting space back."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import filesizeformat
from django.urls import path

from kace_web.accounts.roles import Role, requires
from kace_web.rendering.errors import form_errors
from kace_web.storage import cleaning, deleting
from kace_web.storage.sizes import sizes
from solver.models import Job


class CleaningForm(forms.Form):
    days = forms.IntegerField(
        label="Older than, in days", initial=cleaning.DEFAULT_DAYS, min_value=0, max_value=cleaning.MAX_DAYS
    )
    replies = forms.BooleanField(
        label="Prune replies",
        required=False,
        initial=True,
        help_text="Results stay. The texts go, and asking the same again is paid for again.",
    )
    jobs = forms.BooleanField(
        label="Delete jobs", required=False, help_text="With their results, traces and attempts."
    )
    # Sent only by the button under a preview, so that nothing newer than it showed is removed.
    before = forms.DateTimeField(required=False)


@requires(Role.ADMIN)
def storage(request: HttpRequest) -> HttpResponse:
    form, found = CleaningForm(request.POST if request.method == "POST" else None), None
    if form.is_valid():
        chosen = form.cleaned_data
        before = min(filter(None, (cleaning.days_ago(chosen["days"]), chosen["before"])))
        with form_errors(form):
            found = cleaning.clean(
                before, jobs=chosen["jobs"], replies=chosen["replies"], preview=not chosen["before"]
            )
            if chosen["before"]:
                messages.success(
                    request,
                    f"Replies pruned: {found.pruning.replies:,}. Jobs deleted: {found.deletion.jobs:,}. "
                    f"That frees about {filesizeformat(found.size)}.",
                )
                return redirect("storage")
    return render(request, "storage/page.html", {"sizes": sizes(), "form": form, "found": found})


@requires(Role.ADMIN)
def job_delete(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    if request.method == "POST":
        deleting.delete_job(job)
        messages.success(request, f"Job {pk} is deleted.")
        return redirect("job_list")
    context = {"job": job, "refusal": deleting.refusal(job), "deletion": deleting.preview([pk])}
    return render(request, "storage/delete_job.html", context)


urlpatterns = [
    path("storage/", storage, name="storage"),
    path("jobs/<int:pk>/delete/", job_delete, name="job_delete"),
]
