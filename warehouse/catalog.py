"""Every table of a release, each view after the tables that it reads."""

from warehouse import meta_tables
from warehouse.tables import Table

TABLES: tuple[Table, ...] = (*meta_tables.TABLES,)
BY_NAME = {table.name: table for table in TABLES}
