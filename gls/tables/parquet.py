"""Parquet files."""

from typing import Any

from gls.exceptions import import_extra
from gls.tables.arrow import arrow_bytes
from gls.tables.source import Source, typed_source


def open_parquet(data: bytes) -> Source:
    """Open a Parquet file, of which only the columns asked for are decoded."""
    arrow, parquet = import_extra("pyarrow", "cli"), import_extra("pyarrow.parquet", "cli")
    file = parquet.ParquetFile(arrow.BufferReader(arrow_bytes(data)))
    schema = file.schema_arrow

    def column(position: int) -> Any:
        field = schema.field(position)
        return None if arrow.types.is_nested(field.type) else file.read([field.name])[field.name]

    return typed_source(schema.names, column)
