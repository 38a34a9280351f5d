"""What may be published about students' labels."""

from collections.abc import Mapping

SMALLEST_CELL = 10
REFRESH_STUDENTS = 20  # who must have joined, left or changed label before the counts move


def suppress(counts: Mapping[str, int]) -> dict[str, int | None]:
    """Hide small counts, zero among them, and enough others that the total gives away none of them."""
    rising = sorted(counts, key=lambda label: (counts[label], label))
    hidden = sum(count < SMALLEST_CELL for count in counts.values())

    def is_guessable() -> bool:
        return hidden == 1 or sum(counts[label] for label in rising[:hidden]) < SMALLEST_CELL

    while 0 < hidden < len(rising) and is_guessable():
        hidden += 1
    return {label: None if label in rising[:hidden] else count for label, count in counts.items()}
