"""What one step hands to the next, in a format that cannot hold code.

A file is the bytes of its arrays, then a JSON description, then that description's length. Arrays
are mapped, not read, so a step holds in memory only those that it uses. The description can name no
function, and no class but the library's own, whose instances are filled in without being called.
"""

import json
import mmap
from datetime import date, datetime
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

_ALIGNMENT = 64
_LENGTH_BYTES = 8
_LITERALS = (type(None), bool, int, float, str)
_COLLECTIONS: dict[str, type] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
# These start programs or move files, and hold no results.
_NEVER_STORED = ("workflow", "launcher", "fitted", "api", "sampler.toolchain", "sampler.stan_run")


def store(content: Any, path: Path) -> None:
    with path.open("wb") as file:
        description = json.dumps(_Writer(file).describe(content)).encode()
        file.write(description + len(description).to_bytes(_LENGTH_BYTES))


def load(path: Path) -> Any:
    """Changes to the arrays stay in this process."""
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    length = int.from_bytes(mapped[-_LENGTH_BYTES:])
    description = json.loads(mapped[-_LENGTH_BYTES - length : -_LENGTH_BYTES])
    return _Reader(mapped).build(description)


def _own_class(module: str, name: str) -> type[Any]:
    package, _, within = module.partition(".")
    if package == "partialpool" and not within.startswith(_NEVER_STORED):
        found: Any = import_module(module)
        for part in name.split("."):
            found = vars(found).get(part) if found else None
        if isinstance(found, type) and found.__module__ == module:
            return found
    raise TypeError(f"{module}.{name} is not a class whose instances can be stored.")


class _Writer:
    """Describes a value as a literal or as [kind, ...], and writes its arrays to the file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._numbers: dict[int, int] = {}  # by id, so that what is shared is stored once
        self._alive: list[Any] = []  # or Python could give an id to a second object

    def describe(self, value: Any) -> Any:
        kind = type(value)
        if kind in _LITERALS:
            return value
        if kind in _COLLECTIONS.values():
            return [kind.__name__, self._each(value)]
        if kind is dict:
            return ["dict", self._each(value), self._each(value.values())]
        if id(value) in self._numbers:
            return ["same", self._numbers[id(value)]]
        self._numbers[id(value)] = number = len(self._alive)
        self._alive.append(value)
        return ["new", number, *self._parts(value)]

    def _each(self, values: Any) -> list[Any]:
        return [self.describe(value) for value in values]

    def _parts(self, value: Any) -> list[Any]:
        match value:
            case np.generic():
                return ["scalar", self.describe(np.asarray(value))]
            case np.ndarray() if value.dtype.hasobject:
                return ["objects", value.shape, self._each(value.flat)]
            case np.ndarray():
                return ["array", value.dtype.str, value.shape, *self._write(value)]
            case pd.DataFrame():
                columns = [self._column(column) for _, column in value.items()]
                return ["frame", *self._each([value.index, value.columns]), columns]
            case pd.Series():
                return ["series", self._column(value), *self._each([value.index, value.name])]
            case pd.RangeIndex():
                return ["range index", value.start, value.stop, value.step, value.name]
            case pd.MultiIndex():
                return ["multi-index", *self._each([value.to_frame(index=False), [*value.names]])]
            case pd.Index():
                return ["index", self._column(value), self.describe(value.name)]
            case pd.api.extensions.ExtensionArray():
                return ["column", self._column(pd.Series(value))]
            case pd.Timestamp():
                return ["timestamp", value.isoformat()]
            case datetime() | date():
                return [type(value).__name__, value.isoformat()]
            case bytes():
                return ["bytes", value.hex()]
            case slice() | range():
                return [type(value).__name__, *self._each([value.start, value.stop, value.step])]
            case _ if value is pd.NA:
                return ["missing"]
        names = type(value).__module__, type(value).__qualname__
        _own_class(*names)
        if isinstance(value, Enum):
            return ["member", *names, value.name]
        if isinstance(value, tuple):
            return ["named tuple", *names, self._each(value)]
        return ["instance", *names, self.describe(value.__getstate__())]

    def _write(self, array: Any) -> tuple[int, str]:
        """Its place in the file, and its order, on which the last digits of a sum can depend."""
        order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        offset = self._file.tell()
        self._file.write(array.ravel(order).view(np.uint8).data)
        return offset, order

    def _column(self, column: Any) -> list[Any]:
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return ["category", *self._each([column.array.codes, dtype.categories]), dtype.ordered]
        if isinstance(dtype, np.dtype):
            return ["numpy", self.describe(column.to_numpy())]
        # Text, or one of pandas' types with a mark for missing values.
        return [str(dtype), self._each(column.to_numpy(object, na_value=None).tolist())]


class _Reader:
    def __init__(self, mapped: mmap.mmap) -> None:
        self._mapped = mapped
        self._made: dict[int, Any] = {}

    def build(self, description: Any) -> Any:
        match description:
            case ["dict", keys, values]:
                return dict(zip(self._each(keys), self._each(values), strict=True))
            case ["same", number]:
                return self._made[number]
            case ["new", number, "instance", module, name, state]:
                # It is known by its number before it is filled, since a part may refer back to it.
                self._made[number] = instance = object.__new__(_own_class(module, name))
                _fill(instance, self.build(state))
                return instance
            case ["new", number, *parts]:
                self._made[number] = self._from_parts(parts)
                return self._made[number]
            case [kind, values]:
                return _COLLECTIONS[kind](self._each(values))
        return description

    def _each(self, descriptions: list[Any]) -> list[Any]:
        return [self.build(each) if type(each) is list else each for each in descriptions]

    def _from_parts(self, parts: list[Any]) -> Any:
        match parts:
            case ["scalar", array]:
                return self.build(array)[()]
            case ["objects", shape, values]:
                return np.fromiter(self._each(values), object, len(values)).reshape(shape)
            # An array of objects would take its bytes for addresses in memory.
            case ["array", dtype, shape, offset, order] if not np.dtype(dtype).hasobject:
                flat = np.frombuffer(self._mapped, dtype, np.prod(shape, dtype=int), offset)
                return flat.reshape(shape, order=order)
            case ["frame", index, names, columns]:
                rows, labels = self._each([index, names])
                values = {place: self._column(column) for place, column in enumerate(columns)}
                frame = pd.DataFrame(values, index=pd.RangeIndex(len(rows)), copy=False)
                frame.index, frame.columns = rows, labels
                return frame
            case ["series", column, index, name]:
                return self._column(column).set_axis(self.build(index)).rename(self.build(name))
            case ["range index", start, stop, step, name]:
                return pd.RangeIndex(start, stop, step, name=name)
            case ["multi-index", frame, names]:
                return pd.MultiIndex.from_frame(self.build(frame), names=self.build(names))
            case ["index", column, name]:
                values = self._column(column)
                return pd.Index(values, dtype=values.dtype, name=self.build(name))
            case ["column", column]:
                return self._column(column).array
            case ["timestamp", text]:
                return pd.Timestamp(text)
            case ["datetime", text]:
                return datetime.fromisoformat(text)
            case ["date", text]:
                return date.fromisoformat(text)
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case ["slice", *limits]:
                return slice(*self._each(limits))
            case ["range", *limits]:
                return range(*self._each(limits))
            case ["missing"]:
                return pd.NA
            case ["member", module, name, member]:
                return _own_class(module, name).__members__[member]
            case ["named tuple", module, name, values]:
                return tuple.__new__(_own_class(module, name), self._each(values))
        raise TypeError(f"A stored value is of no known kind: {parts[0]!r}.")

    def _column(self, description: list[Any]) -> Any:
        match description:
            case ["category", codes, categories, ordered]:
                codes, categories = self._each([codes, categories])
                return pd.Series(pd.Categorical.from_codes(codes, categories, ordered))
            case ["numpy", array]:
                values = self.build(array)
                return pd.Series(values, dtype=values.dtype, copy=False)
        dtype, values = description
        return pd.Series(self._each(values), dtype=dtype)


def _fill(instance: Any, state: Any) -> None:
    """From what `__getstate__` gave, as the `copy` module would."""
    if hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
        return
    for attributes in state if isinstance(state, tuple) else [state]:
        for name, value in (attributes or {}).items():
            object.__setattr__(instance, name, value)
