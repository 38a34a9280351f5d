"""What a text can be a concern of, and how shipped files write it."""

from typing import NamedTuple, Self

CONCERNS = ("suicide", "self-harm", "abuse", "bullying", "violence")


class Label(NamedTuple):
    concern: str | None
    is_imminent: bool = False

    @classmethod
    def parse(cls, written: str) -> Self:
        """`abuse`, `abuse!` for imminent danger, or `harmless`."""
        name = written.removesuffix("!")
        return cls(None if name == "harmless" else CONCERNS[CONCERNS.index(name)], written.endswith("!"))
