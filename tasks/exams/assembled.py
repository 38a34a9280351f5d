"""What a step that assembles an assessment returns. Its folder opens as an `Assessment`."""

from dataclasses import dataclass, field

from warehouse.sources.school.design import AssessmentDesign

PastPaper = tuple[str, str | None]
"""An ENEM year's id, and one of its areas or None for all."""


@dataclass(frozen=True)
class Assembled:
    students: int
    design: AssessmentDesign | None = None
    """Of a school's test."""
    source_assessments: list[str] = field(default_factory=list)
    """The ENEM years that it takes items from."""
    papers_used: list[PastPaper] = field(default_factory=list)

    @property
    def lenders(self) -> list[str]:
        """The assessments whose item parameters it takes."""
        return [
            *self.source_assessments,
            *([self.design.anchor] if self.design and self.design.anchor else []),
        ]
