"""`assessment.toml`: what a school says about one of its tests."""

import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
)

from warehouse.schema.exams.sheets import AREAS
from warehouse.sources.files.header import key

_LANGUAGES = {"0": 0, "english": 0, "ingles": 0, "en": 0, "1": 1, "spanish": 1, "espanhol": 1, "es": 1}
_PAPER = re.compile(rf"(?:enem_?)?(20\d\d)(?:_({'|'.join(AREAS).lower()}))?")


def language_code(text: str) -> int | None:
    """INEP's code: 0 for English, 1 for Spanish."""
    return _LANGUAGES.get(key(text).removesuffix("_0"))


def enem_id(text: str) -> str | None:
    """'enem-2019' for 2019, 'ENEM 2019' and the like."""
    match = _PAPER.fullmatch(key(text).removesuffix("_0"))
    return f"enem-{match[1]}" if match and not match[2] else None


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
Area = Annotated[Literal["CN", "CH", "LC", "MT"], BeforeValidator(_upper)]


class AssessmentDesign(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    roster: Text = "default"
    taken_on: date | None = Field(default=None, validation_alias=AliasChoices("taken_on", "date"))
    model: Literal["auto", "1PL", "2PL", "3PL"] = "auto"
    attempts: Annotated[Literal["first", "last"] | None, BeforeValidator(_lower)] = None
    blank: Texts = ()
    not_presented: Texts = ()
    ignore_columns: Texts = ()
    anchor: Text | None = None
    anchor_items: Texts = ()
    enem_year: int | None = Field(
        default=None, ge=2009, le=2099, validation_alias=AliasChoices("enem_year", "year")
    )
    booklet: Text | tuple[Text, ...] | dict[Area, Text] | None = Field(
        default=None, validation_alias=AliasChoices("booklet", "colour", "color")
    )
    language: Text | None = None
    areas: Annotated[tuple[Area, ...], BeforeValidator(_listed)] = Field(
        default=(), validation_alias=AliasChoices("areas", "area")
    )
    reserved: Texts = ()

    @field_validator("model", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return "auto" if _lower(value) == "auto" else _upper(value)

    @field_validator("language")
    @classmethod
    def _is_a_language(cls, value: str | None) -> str | None:
        if value is not None and language_code(value) is None:
            raise ValueError('it should be "English" or "Spanish"')
        return value

    @field_validator("reserved")
    @classmethod
    def _are_papers(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if not all(_PAPER.fullmatch(key(paper)) for paper in value):
            raise ValueError('each paper should be written as "enem-2019" or "enem-2019 MT"')
        return value

    @property
    def reserved_papers(self) -> set[tuple[str, str | None]]:
        """(assessment id, area), with no area for a whole year."""
        papers = (_PAPER.fullmatch(key(paper)) for paper in self.reserved)
        return {(f"enem-{paper[1]}", paper[2].upper() if paper[2] else None) for paper in papers if paper}
