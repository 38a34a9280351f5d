"""Every table of a release, each view after the tables that it reads."""

from warehouse import meta_tables
from warehouse.conditions import tables as condition_tables
from warehouse.exams import (
    core_tables,
    diagnostic_tables,
    measurement_tables,
    teaching_tables,
    teaching_views,
)
from warehouse.institutions import tables as institution_tables
from warehouse.tables import Table

TABLES: tuple[Table, ...] = (
    *meta_tables.TABLES,
    *core_tables.TABLES,
    *measurement_tables.TABLES,
    core_tables.RESPONSES,
    *diagnostic_tables.TABLES,
    *teaching_tables.TABLES,
    *teaching_views.TABLES,
    *condition_tables.TABLES,
    *institution_tables.TABLES,
)
