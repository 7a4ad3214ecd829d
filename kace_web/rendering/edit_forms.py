"""A form that changes only the fields that its user changed, however old the page is."""

from typing import Any

from django import forms
from django.http import QueryDict


class EditForm(forms.Form):
    """`initial` holds today's values. The page sends back those that it showed, in hidden fields.

    A field that the user left as it was shown takes today's value, so a colleague's change to it is kept.
    """

    def __init__(self, data: QueryDict | None = None, **options: Any) -> None:
        super().__init__(data, **options)
        edited = [self[name] for name in self.fields if name in self.initial]
        for each in edited:
            each.field.show_hidden_initial = True
        if data is None:
            return
        changed, merged = self.changed_data, data.copy()
        for each in edited:
            today = each.field.prepare_value(each.initial)
            if each.html_initial_name in data and each.name not in changed:
                merged[each.name] = today
            merged[each.html_initial_name] = today
        self.data = merged
