"""Base serializers and field helpers for API requests and responses."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from django.db.models import Model, QuerySet
from django.http import QueryDict
from rest_framework import serializers as s

from solver.errors import NotFound

MAX_ID = 2**63 - 1
PAGE_SIZE, MAX_PAGE_SIZE = 50, 200

Data = dict[str, Any]
Found = TypeVar("Found", bound=Model)


def find(model: type[Found], pk: int, *deferred: str) -> Found:
    if found := model._default_manager.defer(*deferred).filter(pk=pk).first():
        return found
    raise NotFound(f"There is no {model._meta.verbose_name} {pk}.")


def whole(low: int = 1, high: int = MAX_ID, **options: Any) -> s.IntegerField:
    """An integer from `low` to `high`."""
    return s.IntegerField(min_value=low, max_value=high, **options)


def text(limit: int, **options: Any) -> s.CharField:
    """An optional string, which may be empty."""
    return s.CharField(max_length=limit, required=False, allow_blank=True, **options)


def numbers(**options: Any) -> s.ListField:
    return s.ListField(child=s.IntegerField(), **options)


def texts(**options: Any) -> s.ListField:
    return s.ListField(child=s.CharField(), **options)


def bounds(**options: Any) -> s.ListField:
    """An interval, as [low, high]."""
    return s.ListField(child=s.FloatField(), min_length=2, max_length=2, **options)


class Reference(s.PrimaryKeyRelatedField):
    """Takes an id, and validates to the model instance."""

    def __init__(self, model: type[Model], **options: Any) -> None:
        options.setdefault("help_text", f"The {model._meta.verbose_name}'s id.")
        missing: Data = {"does_not_exist": f"There is no {model._meta.verbose_name} {{pk_value}}."}
        rows = model._default_manager.all()
        super().__init__(queryset=rows, pk_field=whole(), error_messages=missing, **options)


class Input(s.Serializer):
    """A request serializer that rejects unknown fields, so a misspelt cap or filter is not ignored."""

    _JSON_TYPES: ClassVar = (
        (s.BooleanField, (bool,), "true or false"),
        (s.IntegerField | s.FloatField | Reference, (int, float), "a number"),
        (s.CharField | s.ChoiceField, (str,), "a string"),
    )

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            return super().to_internal_value(data)
        check = self._form_error if isinstance(data, QueryDict) else self._json_error
        unknown = f"Unknown field. Accepted fields: {', '.join(self.fields) or 'none'}."
        errors = {name: check(data, name) if name in self.fields else unknown for name in data}
        if any(errors.values()):
            raise s.ValidationError({name: error for name, error in errors.items() if error})
        if isinstance(data, QueryDict):
            # Convert to a dict, since DRF reads a boolean missing from a QueryDict as false.
            data = {name: data.getlist(name) if self._is_list(name) else data[name] for name in data}
        return super().to_internal_value(data)

    def _is_list(self, name: str) -> bool:
        return isinstance(self.fields[name], s.ListField)

    def _form_error(self, data: Any, name: str) -> str:
        if isinstance(self.fields[name], s.BooleanField) and str(data[name]).lower() not in ("true", "false"):
            return "This takes true or false."
        return "Give this only once." if len(data.getlist(name)) > 1 and not self._is_list(name) else ""

    def _json_error(self, data: Any, name: str) -> str:
        field, values = self.fields[name], [data[name]]
        if isinstance(field, s.ListField) and isinstance(data[name], list):
            field, values = field.child, data[name]
        for kind, types, wanted in self._JSON_TYPES:
            if isinstance(field, kind) and any(type(value) not in (*types, type(None)) for value in values):
                return f"This takes {wanted}."
        return ""


class Paging(Input):
    page = whole(required=False, help_text="The first page is 1.")
    page_size = whole(1, MAX_PAGE_SIZE, required=False, help_text=f"Default: {PAGE_SIZE}.")


class Row(s.ModelSerializer):
    """A response serializer for a model. `load` fetches a page of rows in a fixed number of queries."""

    def get_fields(self) -> dict[str, s.Field]:
        fields = super().get_fields()
        for field in fields.values():
            field.required = not field.read_only  # The schema then lists every field as present.
        return fields

    @classmethod
    def rows(cls) -> QuerySet[Any]:
        model: Any = cls.Meta.model
        return model._default_manager.all()

    @classmethod
    def load(cls, ids: Sequence[int]) -> list[Any]:
        found = cls.rows().in_bulk(ids)
        return [found[pk] for pk in ids if pk in found]
