"""`study.toml`: which columns of a study's table mean what."""

import difflib
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from warehouse.sources.files.header import squeezed

MAX_INPUTS, MAX_OUTPUTS, MAX_GRADES = 100, 50, 20


def match(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is meant: the same, else the same but for case, accents and punctuation."""
    alike = [other for other in names if squeezed(other) == squeezed(name)]
    same = [other for other in alike if other.casefold() == name.casefold()]
    return same[0] if same else alike[0] if len(alike) == 1 else None


def suggestion(name: str, names: Sequence[str]) -> str:
    near = difflib.get_close_matches(squeezed(name), [squeezed(other) for other in names], n=1)
    return next((f"Did you mean {other}? " for other in names if [squeezed(other)] == near), "")


def _name(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        return _name(value[0])
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError('write one name in quotes, as in "articles"')
    return " ".join(str(value).split())


def _names(value: Any) -> list[str]:
    """A list, one name, or names in one string with commas between them."""
    listed = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
    return [name for name in map(_name, listed) if name]


def _condition(value: Any) -> Any:
    """true for always, a column that must be filled, or columns and the values that they may have."""
    if isinstance(value, dict):
        return {column: _listed(each) for column, each in value.items()}
    return {} if value is True else {column: [] for column in _names(_listed(value))}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Condition = Annotated[dict[str, Names], BeforeValidator(_condition)]
OptionalName = Annotated[str | None, BeforeValidator(lambda value: (value and _name(value)) or None)]


class StudyDesign(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Names = ()
    name: Names = ()
    inputs: Names
    outputs: Names
    lower_is_better: Names = ()
    size: OptionalName = None
    rates: Names = ()
    applies_when: dict[str, Condition] = {}
    """For an output: columns, and the values that each may have. With none listed, any but 0 or no."""
    peer_group: OptionalName = None
    known_grade: OptionalName = None
    grade_order: tuple[Names, ...] = ()
    """Worst first. The grades of an inner list are merged."""
    normalisation: Literal["rank", "min-max"] = "rank"
    efficiency_inputs: Names = ()
    ignore: Names = ()
    """Files to leave out, since taking one from the inbox deletes nothing."""

    @property
    def indicators(self) -> list[str]:
        return list(dict.fromkeys([*self.inputs, *self.outputs, *filter(None, [self.size])]))

    @property
    def resources(self) -> list[str]:
        """The inputs that are not outputs too."""
        return [name for name in self.inputs if name not in self.outputs]

    @property
    def grade_labels(self) -> list[str]:
        return ["/".join(merged) for merged in self.grade_order]

    @field_validator("normalisation", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> Any:
        spellings = dict.fromkeys(
            ("rank", "ranks", "percentile", "percentilerank", "percentileranks"), "rank"
        )
        return (spellings | {"minmax": "min-max"}).get(squeezed(str(value)), value)

    @field_validator("grade_order", mode="before")
    @classmethod
    def _each_a_list(cls, value: Any) -> Any:
        grades = value if isinstance(value, list | tuple) else _names(value)
        return [_listed(grade) for grade in grades]

    @field_validator("applies_when", mode="before")
    @classmethod
    def _by_output(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError('write an output and its column, as in { theses = "doctorate_since" }')
        return value

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        for role, names, most in (
            ("inputs", self.inputs, MAX_INPUTS),
            ("outputs", self.outputs, MAX_OUTPUTS),
        ):
            if not 1 <= len(names) <= most:
                raise ValueError(f"{role} must list from 1 to {most} columns, and lists {len(names)}")
            _require_distinct(role, names)
        _require_distinct("grade_order", [grade for merged in self.grade_order for grade in merged])
        self.lower_is_better = _among("lower_is_better", self.lower_is_better, "outputs", self.outputs)
        self.efficiency_inputs = _among("efficiency_inputs", self.efficiency_inputs, "inputs", self.inputs)
        self.rates = _among("rates", self.rates, "outputs", self.outputs)
        self.applies_when = {
            _among("applies_when", [name], "outputs", self.outputs)[0]: condition
            for name, condition in self.applies_when.items()
        }
        self.size = self.size and (match(self.size, list({*self.inputs, *self.outputs})) or self.size)
        if self.outputs == (self.size,):
            raise ValueError(f"size names {self.size}, the only output, which would be judged against itself")
        both = [name for name in self.inputs if name in self.outputs]
        if both and not self.known_grade:
            raise ValueError(
                f"{both[0]} is both an input and an output, so the network would be shown part of the "
                "grade that it is to predict. List it once, or name a known_grade to learn instead"
            )
        if wrong := [name for name in self.efficiency_inputs if name in both]:
            raise ValueError(f"efficiency_inputs names {wrong[0]}, which is also an output")
        if self.known_grade in (*self.indicators, self.peer_group) and self.known_grade:
            raise ValueError(f"{self.known_grade} is the known_grade, so it can have no other role")
        if self.grade_order and not self.known_grade:
            raise ValueError("grade_order needs known_grade, the column that holds those grades")
        return self


def _require_distinct(role: str, names: Sequence[str]) -> None:
    counts = Counter(name.casefold() for name in names)
    if twice := [name for name in names if counts[name.casefold()] > 1]:
        raise ValueError(f"{role} lists {twice[0]} twice")


def _among(role: str, names: Sequence[str], other_role: str, others: Sequence[str]) -> tuple[str, ...]:
    for name in names:
        if match(name, others) is None:
            raise ValueError(f"{role} names {name}, which is not among the {other_role}: {', '.join(others)}")
    return tuple(other for other in others if other in {match(name, others) for name in names})
