"""Verified fits through the steps of api.py, made once in a process. Do not change what you get."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from partialpool import api
from partialpool.config import Analysis, load_config
from partialpool.record import FitRecord
from tests.support.formulas import keys_of, table_of

# Those of `FORMULAS` that take a few seconds each. Between them they have every kind of factor.
SMALL = (
    "Pastes",
    "Penicillin",
    "cake",
    "BodyWeight",
    "sleepstudy, logged",
    "cbpp",
    "wine",
    "Orange",
)


def analysis_of(**keys: Any) -> Analysis:
    return load_config({"analyses": {"a": {"data": "table", **keys}}}).analyses["a"]


@dataclass(frozen=True)
class Fitted:
    table: pd.DataFrame
    keys: dict[str, Any]
    record: FitRecord  # has the `engine`, `sample`, `solution` and, after `decide`, the `answer`

    @property
    def analysis(self) -> Analysis:
        return analysis_of(**self.keys)

    def after(self, *steps: api.Step, cases: pd.DataFrame | None = None, **keys: Any) -> Fitted:
        """With more steps, such as `api.pooling`. `keys` are further ones that only those read."""
        keys, record = self.keys | keys, self.record
        for step in steps:
            context = api.Context(data=self.table, cases=cases)
            record, result = api.advance(step, analysis_of(**keys), record, context)
            if result.error:
                raise result.error
            assert not result.reasons, result.reasons
        return Fitted(self.table, keys, record)


def fit_table(table: pd.DataFrame, **keys: Any) -> Fitted:
    """Up to the answer, and not cached."""
    ((record, result),) = api.start(analysis_of(**keys), api.Context(data=table))
    if result.error:
        raise result.error
    return Fitted(table, keys, record).after(*api.TO_THE_ANSWER)


@cache
def fitted(name: str) -> Fitted:
    """One of `FORMULAS`, up to the answer."""
    return fit_table(table_of(name), **keys_of(name))


@cache
def examined(name: str) -> Fitted:
    """The same, with the comparison of methods and the findings."""
    return fitted(name).after(*api.AFTER_THE_ANSWER)
