"""Settings that every pipeline shares."""

import json
import re
from typing import Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator


class SettingsSection(BaseModel):
    """A table of `trilha.toml`. Each field's description becomes its comment in `trilha init`."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class ScheduleSettings(SettingsSection):
    cron: str = Field("0 2 * * *", description="When `trilha serve` starts the nightly run.")
    timezone: str = Field("America/Sao_Paulo", description="The time zone of that.")
    prefect_port: int = Field(4200, ge=1, le=65535, description="Prefect's port, on 127.0.0.1.")
    mlflow_port: int = Field(5000, ge=1, le=65535, description="The MLflow UI's port, on 127.0.0.1.")
    prefect_api_url: str | None = Field(
        None, pattern="^https?://", description="A Prefect API to use in place of the workspace's own."
    )
    work_pool: str = Field(
        "trilha",
        pattern=r"^[\w-]+$",
        description="Prefect's work pool. Workspaces that share a Prefect API need one each.",
    )

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        from prefect._vendor.croniter import croniter
        from prefect.client.schemas.schedules import CronSchedule

        try:
            croniter(CronSchedule(cron=cron).cron).get_next()
            # Prefect reads a sixth field as seconds, where other schedulers put them first.
            if len(cron.split()) <= 5:
                return cron
        except ValueError:
            pass
        raise ValueError('it must be five cron fields that name a time which comes, such as "30 1 * * *"')

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, timezone: str) -> str:
        try:
            ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError('it must be an IANA time zone, such as "America/Manaus"') from None
        return timezone


class AlertSettings(SettingsSection):
    # Secrets, so that they stay out of meta.runs: whoever knows such an address can post to it.
    webhook_url: SecretStr | None = Field(
        None,
        description="Is told of a failed night or new flags: a webhook of Google Chat, Teams, Discord or "
        "Slack as that service gives it, or your own, which gets JSON.",
    )
    notify: tuple[SecretStr, ...] = Field(
        (),
        description="More places to tell, such as e-mail, as Apprise addresses: mailtos://USER:PASSWORD@...",
    )

    @field_validator("webhook_url")
    @classmethod
    def _is_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("it must start with https:// or http://; other addresses go in alerts.notify")
        return url


class ReleaseSettings(SettingsSection):
    keep: int = Field(3, ge=2, description="Releases kept, the current one included.")
    analysts_group: str | None = Field(
        None, description="The group that may read warehouse.duckdb and reports."
    )
    counsellors_group: str | None = Field(None, description="The group that may read restricted.duckdb.")


class ReviewSettings(SettingsSection):
    port: int = Field(4300, ge=1, le=65535, description="The review page's port, on 127.0.0.1.")
    language: Literal["pt", "en"] = Field(
        "pt", description="The page's, until a counsellor chooses: pt or en."
    )
    guidance: str | None = Field(
        None,
        description="What your counsellors must do in an emergency, and whom to call. Every page shows it.",
    )
    alert_after_hours: float = Field(
        6, ge=0, le=8760, description="An alert goes out when a flag of imminent danger has waited this long."
    )
    follow_up_days: int = Field(
        180,
        ge=0,
        le=36500,
        description="For this long after a confirmed flag, all the student's new texts are shown.",
    )
    keep_days: int | None = Field(
        None,
        ge=0,
        le=36500,
        description="Students' texts and closed reviews are erased, for good, at this age.",
    )


class RegistrySettings(SettingsSection):
    tracking_uri: str | None = Field(None, description="An MLflow server to use in place of mlflow.db.")


class ClusterSettings(SettingsSection):
    scheduler: str | None = Field(
        None, description="A Dask scheduler whose workers see the workspace at the same path."
    )


class SharedSettings(SettingsSection):
    """`flows.settings` adds each pipeline's sections."""

    schedule: ScheduleSettings = ScheduleSettings()
    alerts: AlertSettings = AlertSettings()
    releases: ReleaseSettings = ReleaseSettings()
    review: ReviewSettings = ReviewSettings()
    registry: RegistrySettings = RegistrySettings()
    cluster: ClusterSettings = ClusterSettings()

    def recorded(self) -> dict[str, Any]:
        """As analysts may read them in meta.runs."""
        return json.loads(without_passwords(self.model_dump_json()))

    def shaping(self) -> dict[str, Any]:
        """The settings that can change a table."""
        return self.model_dump(mode="json", exclude=set(SharedSettings.model_fields))


def without_passwords(text: str) -> str:
    """Less the `USER:PASSWORD@` and any `?password=` of each address in it."""
    return re.sub(r'(?<=://)[^"\s]*@|(?<=[?&]password=)[^"&\s]*', "", text)


def host_of(address: str) -> str:
    parts = urlsplit(without_passwords(address))
    return parts.netloc or parts.path
