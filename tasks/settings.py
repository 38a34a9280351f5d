"""Settings of the steps that every pipeline shares."""

from pydantic import BaseModel, ConfigDict, Field


class SettingsSection(BaseModel):
    """A table of `trilha.toml`. Each field's description becomes its comment in `trilha init`."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class RegistrySettings(SettingsSection):
    tracking_uri: str | None = Field(None, description="An MLflow server to use in place of mlflow.db.")


class ReleaseSettings(SettingsSection):
    keep: int = Field(3, ge=2, description="Releases kept, the current one included.")
    analysts_group: str | None = Field(
        None, description="The group that may read warehouse.duckdb and reports."
    )
    counsellors_group: str | None = Field(None, description="The group that may read restricted.duckdb.")


class ClusterSettings(SettingsSection):
    scheduler: str | None = Field(
        None, description="A Dask scheduler whose workers see the workspace at the same path."
    )
