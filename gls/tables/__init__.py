"""Read a table from a file: formats -> a source of cells -> numbers and labels."""

from gls.tables.read import read_table

__all__ = ["read_table"]
