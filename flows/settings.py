"""Every setting of `trilha.toml`."""

import json
import re

from flows.schedule_settings import AlertSettings, ScheduleSettings
from tasks.conditions.settings import ConditionSettings
from tasks.exams.measurement.settings import MeasurementSettings
from tasks.exams.teaching.settings import TeachingSettings
from tasks.settings import ClusterSettings, RegistrySettings, ReleaseSettings, SettingsSection
from warehouse.sources.files.toml import read_toml
from warehouse.store.workspace import Workspace


class Settings(SettingsSection):
    measurement: MeasurementSettings = MeasurementSettings()
    teaching: TeachingSettings = TeachingSettings()
    conditions: ConditionSettings = ConditionSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    alerts: AlertSettings = AlertSettings()
    releases: ReleaseSettings = ReleaseSettings()
    registry: RegistrySettings = RegistrySettings()
    cluster: ClusterSettings = ClusterSettings()

    def recorded(self) -> dict[str, object]:
        """As analysts may read them in meta.runs: without any password that an address holds."""
        return json.loads(re.sub(r'(?<=://)[^/"]*@', "", self.model_dump_json()))

    def shaping(self) -> dict[str, object]:
        """The settings that can change a table."""
        return self.model_dump(mode="json", exclude={"releases", "registry", "cluster", "schedule", "alerts"})


def read_settings(workspace: Workspace) -> Settings:
    file = workspace.settings_file
    return read_toml(file, file.name, Settings) if file.exists() else Settings()
