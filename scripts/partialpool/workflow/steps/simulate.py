"""Rule simulate: data from the model, stored for the fit and written out with its true values."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from partialpool import api
from partialpool.arrays import Floats, Ints
from partialpool.config import Names
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.rows_table import as_frame
from partialpool.model.simulation import true_groups
from partialpool.workflow.csv_files import write_csv
from partialpool.workflow.fits import context_of
from partialpool.workflow.job import Job
from partialpool.workflow.steps.ingest import keep_datasets


def simulate(job: Job) -> None:
    drawn = api.simulate(context_of(job), **api.SETTINGS["simulate"](job.analysis))
    rows = truth = pd.DataFrame()
    if data := keep_datasets(job, drawn)[0].parts.get("data"):
        model = job.settings["model"]
        if data.table:
            rows = as_frame(data.table, model).apply(_as_saved)
        else:
            rows = rows_table(data, job.settings["names"], job.settings["has_sizes"])
        truth = truth_table(data, model)
    write_csv(rows, job.output("simulated/data.csv"))
    write_csv(truth, job.output("simulated/truth.csv"))


def rows_table(data: Design, names: Names, has_sizes: bool) -> pd.DataFrame:
    """The rows as a user's file would hold them."""
    columns: dict[str | None, object] = {}
    if data.parent is not None:
        columns[names.parent] = _labels(data.parent_labels, data.parent[data.group])
    columns[names.group] = _labels(data.labels, data.group)
    for predictor in filter(None, (data.varying, *data.covariates)):
        columns[predictor.name] = predictor.values
    columns[names.outcome] = _whole_if_possible(data.outcome)
    if has_sizes:
        columns[names.size] = _whole_if_possible(data.size)
    if data.se is not None:
        columns["se"] = data.se
    return pd.DataFrame(columns)


def truth_table(data: Design, model: Model) -> pd.DataFrame:
    """Labelled like groups.csv, after the hyperparameters, whose labels are empty."""
    assert data.truth is not None
    groups = true_groups(data, model)
    population = data.truth.population
    first = pd.DataFrame({"parameter": list(population), "value": list(population.values())})
    return pd.concat([first, groups], ignore_index=True)[groups.columns]


def _as_saved(column: pd.Series[Any]) -> pd.Series[Any]:
    return pd.Series(_whole_if_possible(column.to_numpy())) if column.dtype == float else column


def _labels(labels: tuple[str, ...], index: Ints) -> NDArray[np.object_]:
    return np.asarray(np.array(labels, dtype=object)[index])


def _whole_if_possible(values: Floats) -> Floats | Ints:
    is_whole = np.all(values == values.round()) and np.abs(values).max() < 2**53
    return values.astype(np.int64) if is_whole else values
