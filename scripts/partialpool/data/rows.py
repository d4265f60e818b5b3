"""Parsed rows that remember where they came from, so that every refusal can point there."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from partialpool.arrays import Bools, Floats, Ints
from partialpool.config.analysis import Reading
from partialpool.data.labels import Labels, by_first_appearance, recode
from partialpool.data.numbers import Numbers
from partialpool.data.table import Place, counted, folded, some
from partialpool.errors import UserError


@dataclass(frozen=True)
class Rows:
    reading: Reading
    place: Place
    texts: dict[str, Labels]
    numbers: dict[str, Numbers]
    origin: Ints | None = None  # each row's position in the file, once some are left out
    notes: tuple[str, ...] = ()
    marks: dict[str, Labels] = field(default_factory=dict)  # unnamed columns with words like Total
    incomplete: Rows | None = None  # those that `complete` left out

    def __len__(self) -> int:
        return len(self.missing(next(iter({**self.texts, **self.numbers}))))

    def missing(self, name: str) -> Bools:
        """A column may be read both as labels and as numbers."""
        if name in self.texts and name in self.numbers:
            return self.texts[name].missing | self.numbers[name].missing
        return (self.texts.get(name) or self.numbers[name]).missing

    def take(self, rows: Ints) -> Rows:
        return replace(
            self,
            texts={name: column.take(rows) for name, column in self.texts.items()},
            numbers={name: column.take(rows) for name, column in self.numbers.items()},
            marks={name: column.take(rows) for name, column in self.marks.items()},
            origin=rows if self.origin is None else self.origin[rows],
        )

    def without(self, unwanted: Bools) -> Rows:
        return self.take(np.flatnonzero(~unwanted)) if unwanted.any() else self

    def noting(self, note: str) -> Rows:
        return replace(self, notes=(*self.notes, note))

    def _in_file(self, row: int) -> int:
        return int(row if self.origin is None else self.origin[row])

    def lines(self, rows: Bools) -> str:
        first = [self.place.number(self._in_file(row)) for row in np.flatnonzero(rows)[:6].tolist()]
        return f"{self.place.word}{'s' * (len(first) > 1)} {some(first)}"

    def where(self, row: int, name: str) -> str:
        return self.place.of(self._in_file(row), name)

    def error(self, row: int, name: str, message: str) -> UserError:
        return UserError(f"{self.where(row, name)}: {message}")

    def refuse(self, faulty: Bools, name: str, fault: str) -> None:
        """Stop at the first faulty row, quoting its cell before `fault`."""
        if not (count := int(faulty.sum())):
            return
        row = int(faulty.argmax())
        if name not in self.numbers:
            labels = self.texts[name]
            cell = repr(labels.texts[labels.codes[row]] if labels.codes[row] >= 0 else "")
        elif (source := self.numbers[name].source) is not None:
            cell = repr(str(source[self._in_file(row)].as_py())[:80])
        else:
            cell = f"{self.numbers[name].values[row]:.12g}"
        where, details = self.where(row, name), ""
        if count > 1:
            fault += f" The same goes for {counted(count - 1, 'more row')}."
            found = np.flatnonzero(faulty) if self.origin is None else self.origin[faulty]
            details = f"All such rows of column {name!r}: {self.place.listing(found)}."
        raise UserError(f"{where}: {cell} {fault}", f"{where}: the value {fault}", details)

    def values(self, name: str) -> Floats:
        column = self.numbers[name]
        self.refuse(np.isinf(column.values), name, column.cure)
        return column.values

    def counts(self, name: str) -> Floats:
        values = self.values(name)
        self.refuse(values < 0, name, "is negative, and a count cannot be. Correct it.")
        whole = np.round(values)
        if (whole == values).all():
            return whole
        fault = "is not a whole number. Give counts, not rates or percentages."
        self.refuse(np.abs(values - whole) > 1e-6, name, fault)  # formulas leave 6.9999999999
        return whole

    def positive(self, name: str) -> Floats:
        values = self.values(name)
        self.refuse(values <= 0, name, "must be above 0. Correct it, or empty the cell.")
        return values

    def means(self, name: str, group: Ints) -> Floats:
        """By group, over the rows that have a value; NaN for a group with none."""
        values = self.values(name)
        with np.errstate(invalid="ignore"):
            return np.bincount(group, np.nan_to_num(values)) / np.bincount(group, ~np.isnan(values))

    def labels(self, name: str) -> Labels:
        """The labels that these rows use, in order of appearance, with letter case settled."""
        if name not in self._settled:
            self._settled[name] = self._settle(name)
        return self._settled[name]

    @cached_property
    def _settled(self) -> dict[str, Labels]:
        """Not a field, so that other rows made from these start without it."""
        return {}

    def _settle(self, name: str) -> Labels:
        column = self.texts[name]
        used, codes = by_first_appearance(column.codes)
        texts: list[str] = []
        numbers: dict[str, int] = {}
        recoded = np.full(len(used), -1, dtype=np.int32)
        for position, code in enumerate(used.tolist()):
            if code < 0:
                continue
            text = column.texts[code]
            key = text if self.reading.label_case == "distinct" else folded(text)
            if key not in numbers:
                numbers[key] = len(texts)
                texts.append(text)
            elif self.reading.label_case is None:
                where = self.where(int(np.argmax(codes == position)), name)
                raise case_clash(where, text, texts[numbers[key]])
            recoded[position] = numbers[key]
        return Labels(texts, recode(codes, recoded))

    def complete(self, needed: Collection[str]) -> Rows:
        """Without the rows that lack a needed value, and with a note that counts them."""
        gaps = {name: self.missing(name) for name in needed}
        incomplete = np.logical_or.reduce(list(gaps.values()))
        if not len(incomplete):
            raise UserError(f"{self.place.file}: there are no rows below the header.")
        if not incomplete.any():
            return self
        tally = ", ".join(f"{gap.sum():,} in {name!r}" for name, gap in gaps.items() if gap.any())
        if incomplete.all():
            raise UserError(
                f"{self.place.file}: every row lacks a value ({tally}). "
                "Fill them in, or leave the column out of the analysis."
            )
        left_out = self.take(np.flatnonzero(incomplete))
        return replace(self.without(incomplete), incomplete=left_out).noting(
            f"Left out {incomplete.sum():,} of {len(incomplete):,} rows for a missing value "
            f"({tally}): {self.lines(incomplete)}."
        )


def case_clash(where: str, text: str, other: str) -> UserError:
    how = "letter case" if text.casefold() == other.casefold() else "case or typography"
    fault = (
        f"differ only in {how}. Set `label_case: merge` if they are the same, or "
        "`label_case: distinct` if not."
    )
    return UserError(f"{where}: {text!r} and {other!r} {fault}", f"{where}: two labels {fault}")
