"""Every table of a release, each view after the tables that it reads."""

from warehouse.schema import conditions as condition_tables
from warehouse.schema import institutions as institution_tables
from warehouse.schema import meta
from warehouse.schema.exams import core, recommendations, recommender
from warehouse.schema.exams import diagnostics as diagnostic_tables
from warehouse.schema.exams import scores as score_tables
from warehouse.schema.tables import Table

TABLES: tuple[Table, ...] = (
    *meta.TABLES,
    *core.TABLES,
    *score_tables.TABLES,
    core.RESPONSES,
    *diagnostic_tables.TABLES,
    *recommender.TABLES,
    *recommendations.TABLES,
    *condition_tables.TABLES,
    *institution_tables.TABLES,
)
