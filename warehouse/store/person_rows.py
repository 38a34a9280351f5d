"""Find a person's rows in the store's Parquet files by salted digest, and write a file without them."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from warehouse.database import connect
from warehouse.store.outputs import Output
from warehouse.store.workspace import flush

MIN_TELLING_LENGTH = 20  # Two people may well write the same shorter text.
READ = ("student_id", "student_key", "roster", "assessment_id", "line", "_line")

Row = dict[str, Any]


def digest(salt: str, value: str) -> str:
    return hashlib.sha256((salt + value.replace("\r", "")).encode()).hexdigest()


def rows_with_digests(file: Path, salt: str, ids: list[str], texts: list[str]) -> list[Row]:
    """The rows whose id or text has one of these digests, each with its `place` in the file."""
    names = pq.read_schema(file).names
    table = pq.ParquetFile(file).read([name for name in (*READ, "text") if name in names])
    table = table.append_column("place", pa.array(np.arange(len(table))))
    text = "text" if "text" in names else "NULL"
    select = f"""
        SELECT *, sha256($1 || replace(student_id, chr(13), '')) AS id_digest,
            sha256($1 || replace({text}, chr(13), '')) AS text_digest,
            coalesce(length({text}) >= {MIN_TELLING_LENGTH}, false) AS is_telling
        FROM file WHERE id_digest IN (SELECT unnest($2))
    """
    with connect() as connection:
        connection.register("file", table)
        select += " OR text_digest IN (SELECT unnest($3))" if texts else ""
        parameters = [salt, ids, texts] if texts else [salt, ids]
        return connection.sql(select, params=parameters).to_arrow_table().to_pylist()


def columns_by_file(output: Output) -> dict[Path, set[str]]:
    return {file: set(pq.read_schema(file).names) for file in output.parquet_files}


def rewrite_without(file: Path, places: list[int]) -> None:
    table = pq.ParquetFile(file).read()
    table = table.take(np.delete(np.arange(len(table)), places))
    # An Arrow dictionary would keep the values of rows that are gone.
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(place, field, table[place].cast(field.type.value_type).cast(field.type))
    draft = file.with_suffix(".draft")
    pq.write_table(table, draft)
    flush(draft)
    draft.replace(file)
