"""The kinds of answer. A dataset has one, and so does a tree, since an export must vote with no dataset."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from solver.errors import InvalidInput

KindName = Literal["math", "choice", "label", "text", "number"]
KIND_NAMES: tuple[KindName, ...] = get_args(KindName)
KIND_LABELS = {
    "math": "Mathematics",
    "choice": "Multiple choice",
    "label": "A label from a list",
    "text": "Short text",
    "number": "A number, within a tolerance",
}
MAX_LABELS = 500


class AnswerKind(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: KindName = "math"
    labels: tuple[str, ...] = Field(default=(), description="For label: every answer that is allowed.")
    tolerance: float | None = Field(
        default=None, ge=0, allow_inf_nan=False, description="For number: the largest difference accepted."
    )
    decimals: int | None = Field(
        default=None, ge=0, le=20, description="For number: both sides are rounded to this many decimals."
    )

    @model_validator(mode="after")
    def _has_its_own_settings(self) -> Self:
        if self.name == "label" and not 2 <= len(self.labels) <= MAX_LABELS:
            raise ValueError(f"The label kind needs a list of 2 to {MAX_LABELS} labels")
        if self.name != "label" and self.labels:
            raise ValueError("Only the label kind takes a list of labels")
        stated = (self.tolerance is not None) + (self.decimals is not None)
        if self.name == "number" and stated != 1:
            raise ValueError("The number kind needs either a tolerance or a number of decimals")
        if self.name != "number" and stated:
            raise ValueError("Only the number kind takes a tolerance or a number of decimals")
        return self

    @classmethod
    def checked(cls, name: str, **settings: Any) -> Self:
        """From what a user typed. Raises InvalidInput."""
        if name not in KIND_NAMES:
            raise InvalidInput(f'There is no kind of answer "{name}". Choose from {", ".join(KIND_NAMES)}.')
        try:
            return cls.model_validate({"name": name, **settings})
        except ValidationError as error:
            fault = error.errors()[0]
            field = f"{str(fault['loc'][0]).capitalize()}: " if fault["loc"] else ""
            raise InvalidInput(f"{field}{fault['msg'].removeprefix('Value error, ')}.") from None

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def __str__(self) -> str:
        if self.name == "label":
            return f"label ({len(self.labels)} labels)"
        if self.name == "number":
            within = self.tolerance is not None
            return f"number (within {self.tolerance:g})" if within else f"number ({self.decimals} decimals)"
        return self.name


MATH = AnswerKind()
