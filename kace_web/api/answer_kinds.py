"""A kind of answer in requests and responses, for trees and datasets."""

from rest_framework import serializers as s

from kace_web.api.framework.serializers import Data, Input, texts, whole
from solver.engine.answers.kinds import KIND_NAMES, MAX_LABELS, AnswerKind


class AnswerKindSerializer(s.Serializer):
    name = s.ChoiceField(KIND_NAMES)
    labels = texts(help_text="For label: every answer that is allowed.")
    tolerance = s.FloatField(allow_null=True, help_text="For number: the largest difference accepted.")
    decimals = s.IntegerField(allow_null=True, help_text="For number: both sides are rounded to this many.")


class AnswerKindInput(Input):
    """The label kind needs `labels`, and the number kind needs `tolerance` or `decimals`."""

    name = s.ChoiceField(KIND_NAMES)
    labels = s.ListField(child=s.CharField(max_length=200), max_length=MAX_LABELS, required=False)
    tolerance = s.FloatField(min_value=0, required=False, allow_null=True)
    decimals = whole(0, 20, required=False, allow_null=True)

    def validate(self, body: Data) -> AnswerKind:
        return AnswerKind.checked(**body)
