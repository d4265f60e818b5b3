"""Users' files, read into validated rows."""

from partialpool.tables.cases import read_cases
from partialpool.tables.datasets import read_datasets
from partialpool.tables.grouping import find_group

__all__ = ["find_group", "read_cases", "read_datasets"]
