"""The `[teaching]` table of `trilha.toml`."""

from pydantic import Field

from tasks.settings import SettingsSection


class TeachingSettings(SettingsSection):
    target_success: float = Field(
        default=0.6, ge=0.05, le=0.95, description="The success rate that practice items aim at."
    )
    delta: float = Field(
        default=1.0,
        gt=0,
        le=10,
        description="Half the width of the difficulty window, in standard deviations of ability.",
    )
    neighbours: int = Field(
        default=500, ge=1, description="How many students of like ability give an item's success rate."
    )
    list_length: int = Field(default=10, ge=1, le=100, description="Rows in each student's list.")
    most_traits: int = Field(default=6, ge=1, le=8, description="The most traits that BIC may choose.")
    sample_size: int = Field(
        default=15_000,
        ge=500,
        le=100_000,
        description="Students sampled for the machine. A fifth of them are held out.",
    )
