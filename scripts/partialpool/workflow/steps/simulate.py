"""Rule simulate: data from the model, stored for the fit and written out with its true values."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from partialpool import api
from partialpool.arrays import Floats, Ints
from partialpool.config import Names
from partialpool.model.design import Design
from partialpool.workflow.csv_files import write_csv
from partialpool.workflow.fits import context_of
from partialpool.workflow.job import Job
from partialpool.workflow.steps.ingest import keep_datasets


def simulate(job: Job) -> None:
    drawn = api.simulate(context_of(job), **api.SETTINGS["simulate"](job.analysis))
    rows = truth = pd.DataFrame()
    if data := keep_datasets(job, drawn)[0].parts.get("data"):
        rows = rows_table(data, job.settings["names"], job.settings["has_sizes"])
        truth = truth_table(data)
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


def truth_table(data: Design) -> pd.DataFrame:
    """Labelled like groups.csv, after the hyperparameters, whose labels are empty."""
    assert data.truth is not None
    units = pd.DataFrame({"group": data.parent_labels + data.labels})
    if data.parent is not None:
        units["parent"] = [""] * len(data.parent_labels) + [
            data.parent_labels[parent] for parent in data.parent
        ]
    population = data.truth.population
    parts = [pd.DataFrame({"parameter": list(population), "value": list(population.values())})]
    parts += [units.assign(parameter=name, value=true) for name, true in data.truth.groups.items()]
    return pd.concat(parts, ignore_index=True)[[*units.columns, "parameter", "value"]]


def _labels(labels: tuple[str, ...], index: Ints) -> NDArray[np.object_]:
    return np.array(labels, dtype=object)[index]


def _whole_if_possible(values: Floats) -> Floats | Ints:
    is_whole = np.all(values == values.round()) and np.abs(values).max() < 2**53
    return values.astype(np.int64) if is_whole else values
