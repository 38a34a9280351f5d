"""Settings of the schedule and its alerts."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, SecretStr, field_validator

from tasks.settings import SettingsSection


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
        with suppress(CronSimError):
            CronSim(cron, datetime.now())
            if len(cron.split()) == 5:
                return cron
        raise ValueError('it must be five cron fields, such as "30 1 * * *"')

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, timezone: str) -> str:
        try:
            ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError('it must be an IANA time zone, such as "America/Manaus"') from None
        return timezone


class AlertSettings(SettingsSection):
    # A secret, so that it stays out of meta.runs: whoever knows a webhook's address can post to it.
    webhook_url: SecretStr | None = Field(
        None, description="Gets a POST of counts after a failed night, or when there are new flags."
    )

    @field_validator("webhook_url")
    @classmethod
    def _is_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("it must start with https:// or http://")
        return url
