"""Users' files, read into validated rows."""

from partialpool.data.cases import read_cases
from partialpool.data.datasets import read_datasets
from partialpool.data.grouping import find_group

__all__ = ["find_group", "read_cases", "read_datasets"]
