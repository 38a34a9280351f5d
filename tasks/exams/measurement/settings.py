"""The [measurement] table of `trilha.toml`."""

from pydantic import Field

from tasks.settings import SettingsSection


class MeasurementSettings(SettingsSection):
    sample: int = Field(
        40_000, ge=1000, description="Students an area for calibration and item statistics. All are scored."
    )
    most_steps: int = Field(300, ge=1, description="A calibration that needs more steps fails its gate.")
    smallest_group: int = Field(10, ge=2, description="Skill mastery is suppressed for smaller groups.")
