"""What an answer sheet can hold."""

LANGUAGES = ("English", "Spanish")
GROUPS = ("sex", "race", "school_type", "exam_state", "income", "school", "class")

# ENEM's answer sheets.
AREAS = ("CN", "CH", "LC", "MT")
PLACES = 45
BLANK = "."
SHEET_OPTIONS = (BLANK, "A", "B", "C", "D", "E", "*")
NOT_SHOWN = len(SHEET_OPTIONS)


def sheet_columns(area: str) -> list[str]:
    """Where a loaded shard keeps one area's official score and three planes."""
    return [f"{name}_{area.lower()}" for name in ("official", "low", "middle", "high")]
