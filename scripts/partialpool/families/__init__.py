"""The hierarchies. Each is one module with a `build` function, behind `protocol.Family`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from partialpool.dataset import Dataset
    from partialpool.families.protocol import Family
    from partialpool.hierarchy import ModelSpec


def build(data: "Dataset", spec: "ModelSpec") -> "Family":
    """Bind the hierarchy that `spec` names to these rows."""
    family: Family = import_module(f"{__name__}.{spec.family}").build(data, spec)
    return family
