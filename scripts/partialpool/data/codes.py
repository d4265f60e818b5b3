"""Numbers such as -999 that stand for a missing value, though the config does not say so."""

import re
from collections.abc import Iterable

import numpy as np

from partialpool.arrays import Floats
from partialpool.data.rows import Rows

_NINES = re.compile(r"-?9{2,}(\.9+)?")
# These are also met as honest values too often to be suspected when they occur only once.
_IF_REPEATED = re.compile(r"-?(9+[78]|7{2,}|8{2,})|-[1789]")


def refuse_codes(rows: Rows, names: Iterable[str]) -> None:
    for name in names:
        values = rows.numbers[name].values
        for extreme, sign in ((np.fmin.reduce(values), -1), (np.fmax.reduce(values), 1)):
            possible = sign * extreme > 0 and extreme not in rows.reading.not_missing
            if possible and _is_code(values, float(extreme)):
                rows.refuse(
                    values == extreme,
                    name,
                    "lies far from the other values, and looks like a code for a missing one. "
                    f"If it is, list it in `missing_values`, as in `{{{name}: [CODE]}}`. "
                    "If it is a real value, list it in `not_missing`.",
                )


def _is_code(values: Floats, extreme: float) -> bool:
    """Whether the extreme is spelt like a code, and is set apart from the other values."""
    spelling = f"{extreme:.7g}" if extreme % 1 else f"{extreme:.0f}"
    if not (_NINES.fullmatch(spelling) or _IF_REPEATED.fullmatch(spelling)):
        return False
    repeated = np.count_nonzero(values == extreme) > 1
    if not (repeated or _NINES.fullmatch(spelling)):
        return False
    # Mirrored, so that the code is the largest value. Codes come in families: 997, 998, 999.
    code, others = abs(extreme), np.sign(extreme) * values[np.isfinite(values)]
    others = others[others < (code - 2 if code > 10 else code)]
    if len(others) < 3:
        return False
    nearest, gap = others.max(), code - others.max()
    if code < 10:
        if others.min() == -code and len(np.unique(others)) < 5:  # contrasts, such as -1 and 1
            return False
        return bool(
            len(others) >= 20 and nearest < 0 and gap > np.quantile(-others, 0.25) + nearest
        )
    if extreme < 0 and nearest <= 0:  # nothing else is negative
        return True
    reach = nearest - np.median(others)  # of the honest tail
    return bool(code > 2 * nearest and gap > (2 if repeated or code > 100 else 10) * reach)
