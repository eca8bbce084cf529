"""Parquet files."""

from typing import Any

from gls.exceptions import import_extra
from gls.tables.source import Source, typed_source


def open_parquet(data: bytes) -> Source:
    """Open a Parquet file, of which only the columns asked for are decoded."""
    arrow, parquet = import_extra("pyarrow", "cli"), import_extra("pyarrow.parquet", "cli")
    file = parquet.ParquetFile(arrow.BufferReader(data), pre_buffer=False)
    schema = file.schema_arrow

    def column(position: int) -> Any:
        field = schema.field(position)
        if arrow.types.is_nested(field.type):
            return None
        return file.read([field.name], use_threads=False)[field.name]

    return typed_source(schema.names, column)
