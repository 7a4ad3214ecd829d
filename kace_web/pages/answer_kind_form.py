"""The form fields for a kind of answer, which trees and datasets share."""

from typing import Any

from django import forms

from solver.engine.answers.kinds import KIND_LABELS, AnswerKind
from solver.errors import InvalidInput


def initial_kind(kind: AnswerKind) -> dict[str, Any]:
    return {
        "kind": kind.name,
        "labels": "\n".join(kind.labels),
        "tolerance": kind.tolerance,
        "decimals": kind.decimals,
    }


class AnswerKindForm(forms.Form):
    """Its cleaned data has `answer_kind` in place of these fields. parts/answer_kind.html shows them."""

    kind = forms.ChoiceField(
        label="Kind of answer",
        required=False,
        choices=KIND_LABELS,
        help_text="Decides how an answer is found in a reply, and which answers agree.",
    )
    labels = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 5}),
        help_text="One on each line. The solver sees them.",
    )
    tolerance = forms.FloatField(required=False, min_value=0, help_text="The largest difference accepted.")
    decimals = forms.IntegerField(
        label="Or decimals", required=False, min_value=0, help_text="Both numbers are rounded to this many."
    )

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        name, labels = values.pop("kind", ""), values.pop("labels", "")
        precision = {field: values.pop(field, None) for field in ("tolerance", "decimals")}
        # Fields of the other kinds are hidden, and may hold what was typed earlier.
        own: dict[str, Any] = precision if name == "number" else {}
        if name == "label":
            own = {"labels": list(dict.fromkeys(filter(None, map(str.strip, labels.splitlines()))))}
        try:
            values["answer_kind"] = AnswerKind.checked(name, **own) if name else None
        except InvalidInput as error:
            self.add_error("kind", str(error))
        return values
